// The mode behind DecompositionMode.

#ifndef FAUX_CROSSREF_REWRITES_DECOMPOSITION_CHECKER_H_
#define FAUX_CROSSREF_REWRITES_DECOMPOSITION_CHECKER_H_

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "crossref/decomposition_mode.h"
#include "crossref/internal/compare.h"
#include "crossref/rewrites/decompositions.h"
#include "crossref/values/tap.h"

namespace faux::internal {

class DecompositionChecker final : public Tap {
 public:
  DecompositionChecker(Decompositions table, DecompositionOptions options);

  Report report() const;
  std::vector<std::string> missing() const;

 private:
  void Around(const Operator& op, Stack& stack,
              absl::FunctionRef<void(Stack&)> real) override;
  Verdict Judge(const Operator& op, const Decomposition& decomposition,
                Values arguments) const;
  void Record(const Operator& op, Verdict verdict);

  const Decompositions table_;
  const DecompositionOptions options_;
  std::map<const Operator*, Tolerance> tolerances_;

  // Backward passes call from other threads.
  mutable std::mutex mutex_;
  Report report_;
};

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_REWRITES_DECOMPOSITION_CHECKER_H_
