// The mode behind CrossRefMode.

#ifndef FAUX_CROSSREF_INTERNAL_CHECKER_H_
#define FAUX_CROSSREF_INTERNAL_CHECKER_H_

#include <memory>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "crossref/crossref_mode.h"
#include "crossref/internal/compare.h"
#include "crossref/internal/outcome.h"
#include "crossref/internal/trace.h"
#include "crossref/report.h"
#include "fake/internal/fake_state.h"
#include "fake/internal/mode.h"
#include "fake/internal/stack.h"

namespace faux::internal {

// Drops LibTorch's warnings on this thread while it lives.
class SilencedWarnings final : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}

  c10::WarningUtils::WarningHandlerGuard guard_{this};
};

// Runs a call on fake tensors in `mode`, without its warnings.
Outcome ObserveFake(const std::shared_ptr<FakeState>& mode, const Operator& op,
                    Stack arguments);

class Checker final : public Mode {
 public:
  // Nests in the current mode: an enclosing Checker sees the same calls.
  explicit Checker(CrossRefOptions options);

  void Handle(const Operator& op, c10::DispatchKeySet keys,
              Stack& stack) override;

  const DeviceProfile* fake_cuda() const override { return nullptr; }

  Report report() const;
  // Throws unless the options say to record.
  Trace trace() const;

 private:
  void Check(const Operator& op, c10::DispatchKeySet keys, Stack& stack);
  void RunReal(const Operator& op, c10::DispatchKeySet keys, Stack& stack);
  bool Ignores(const Operator& op);
  void Record(const Operator& op, Verdict verdict);

  const CrossRefOptions options_;
  Checker* const outer_;
  const std::shared_ptr<FakeState> fake_;

  // Backward passes call from other threads.
  mutable std::mutex mutex_;
  absl::flat_hash_map<const Operator*, bool> ignored_;
  Report report_;
  Trace trace_;
};

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_INTERNAL_CHECKER_H_
