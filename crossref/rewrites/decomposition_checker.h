// The mode behind DecompositionMode.

#ifndef FAUX_CROSSREF_REWRITES_DECOMPOSITION_CHECKER_H_
#define FAUX_CROSSREF_REWRITES_DECOMPOSITION_CHECKER_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "crossref/decomposition_mode.h"
#include "crossref/internal/compare.h"
#include "crossref/internal/shared_report.h"
#include "crossref/rewrites/decompositions.h"
#include "crossref/values/real_call_mode.h"

namespace faux::internal {

class DecompositionChecker final : public RealCallMode {
 public:
  DecompositionChecker(Decompositions table, DecompositionOptions options);

  Report report() const { return report_.Copy(); }
  std::vector<std::string> missing() const;

 private:
  void Around(const Operator& op, Stack& stack,
              absl::FunctionRef<void(Stack&)> real) override;
  Verdict Judge(const Operator& op, const Decomposition& decomposition,
                Values arguments) const;

  const Decompositions table_;
  const DecompositionOptions options_;
  std::map<const Operator*, Tolerance> tolerances_;
  SharedReport report_{options_.keep_going};
};

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_REWRITES_DECOMPOSITION_CHECKER_H_
