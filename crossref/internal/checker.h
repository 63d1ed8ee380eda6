// The mode behind CrossRefMode.

#ifndef FAUX_CROSSREF_INTERNAL_CHECKER_H_
#define FAUX_CROSSREF_INTERNAL_CHECKER_H_

#include <memory>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "crossref/crossref_mode.h"
#include "crossref/internal/compare.h"
#include "crossref/internal/fake_side.h"
#include "crossref/internal/shared_report.h"
#include "crossref/internal/trace.h"
#include "crossref/report.h"
#include "fake/dispatch/mode.h"
#include "fake/tensor/stack.h"

namespace faux::internal {

class Checker final : public Mode {
 public:
  // Nests in the current mode: an enclosing Checker sees the same calls. A
  // `side` takes the place of the options' subject.
  explicit Checker(CrossRefOptions options,
                   std::shared_ptr<const FakeSide> side = nullptr);

  void Handle(const Operator& op, c10::DispatchKeySet keys,
              Stack& stack) override;

  Report report() const { return report_.Copy(); }
  // Throws unless the options say to record.
  Trace trace() const;

 private:
  void Check(const Operator& op, c10::DispatchKeySet keys, Stack& stack);
  void RunReal(const Operator& op, c10::DispatchKeySet keys, Stack& stack);
  bool Ignores(const Operator& op);

  const CrossRefOptions options_;
  Checker* const outer_;
  const std::shared_ptr<const FakeSide> side_;
  SharedReport report_{options_.keep_going};

  // Backward passes call from other threads.
  mutable std::mutex mutex_;
  absl::flat_hash_map<const Operator*, bool> ignored_;
  Trace trace_;
};

// Whether a mode that watches real calls hands this one on, with the mode left
// on: it has no tensors, or its parts come back as if autograd had decomposed
// it.
bool IsTransparent(const Operator& op);

bool AnyFake(Values arguments);

// Whether any has a symbol, so that no real kernel is about to run.
bool IsTraced(Values arguments);

// Runs a call on fake tensors that a mode for real ones has been handed.
void RunOnFakeInputs(const Operator& op, c10::DispatchKeySet keys,
                     Stack& stack);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_INTERNAL_CHECKER_H_
