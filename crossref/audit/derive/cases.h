// Finds the cases of an operator: the choices of flags, strings, optionals,
// ranks and lengths of lists that its kernel accepts.

#ifndef FAUX_CROSSREF_AUDIT_DERIVE_CASES_H_
#define FAUX_CROSSREF_AUDIT_DERIVE_CASES_H_

#include <string>
#include <vector>

#include "crossref/audit/derive/draft.h"
#include "crossref/audit/derive/formula.h"
#include "crossref/audit/derive/lab.h"

namespace faux::internal::derivation {

// One thing that holds in a case.
struct Trait {
  enum class Kind : uint8_t { kFlag, kPresence, kRank, kLength, kValue };

  auto operator<=>(const Trait&) const = default;

  Kind kind;
  size_t argument;
  // Such as `x.dim()`. For a flag or a presence it is the condition itself.
  Code subject;
  // It orders the cases. A flag or a presence is 0 or 1.
  int64_t number;
  Code value;
};

// Two cases that agree on some first traits have the same subject next.
struct Case {
  std::vector<Trait> traits;
  Draft seed;
  // Those that have these traits.
  std::vector<Draft> examples = {};
};

// Whether the ranks and the lengths of lists agree, of the tensors that both
// have.
bool AreOfOneFamily(const Case& a, const Case& b);

// Those of the examples come first, and then one family after another. With
// `pins_numbers`, a small integer, a float and a dtype are traits too, and no
// amounts.
std::vector<Case> FindCases(Lab& lab, std::vector<Draft> examples,
                            bool pins_numbers, size_t& of_examples);

// A constant of that argument's type.
Code LiteralOf(const c10::Argument& argument, const c10::IValue& value);

}  // namespace faux::internal::derivation

#endif  // FAUX_CROSSREF_AUDIT_DERIVE_CASES_H_
