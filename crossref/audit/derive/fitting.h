// Finds a short formula that gives some numbers exactly.

#ifndef FAUX_CROSSREF_AUDIT_DERIVE_FITTING_H_
#define FAUX_CROSSREF_AUDIT_DERIVE_FITTING_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "crossref/audit/derive/formula.h"

namespace faux::internal::derivation {

// One number for each sample.
using Column = std::vector<int64_t>;

// In a wanted column, for a sample that says nothing.
inline constexpr int64_t kAnyValue = kFirstDynamic;

struct Term {
  SizeFormula formula;
  Column values;
};

// It is made of `atoms`, of which the first are preferred. `spend` is told of
// the effort, and may throw.
std::optional<SizeFormula> Fit(const Column& wanted,
                               const std::vector<Term>& atoms,
                               const std::function<void(double)>& spend);

}  // namespace faux::internal::derivation

#endif  // FAUX_CROSSREF_AUDIT_DERIVE_FITTING_H_
