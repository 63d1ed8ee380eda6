// Turns an example into the trials of an audit.

#ifndef FAUX_CROSSREF_AUDIT_VARIATIONS_VARIATIONS_H_
#define FAUX_CROSSREF_AUDIT_VARIATIONS_VARIATIONS_H_

#include <cstdint>
#include <vector>

#include "crossref/audit/variations/trial.h"

namespace faux::internal {

// The dtypes that take the place of the example's.
inline constexpr Dtype kTriedDtypes[] = {
    kFloat, kDouble, kHalf,  kBFloat16, kComplexFloat, kComplexDouble,
    kLong,  kInt,    kShort, kChar,     kByte,         kBool};

// One change at a time. Some give the same call.
std::vector<Trial> SingleVariations(const ParsedCall& example, uint64_t seed);

// Several changes at once, in dtypes that the real kernel implements.
std::vector<Trial> CombinedVariations(const ParsedCall& example,
                                      c10::ArrayRef<Dtype> dtypes,
                                      uint64_t seed);

// The values at which gradients are checked.
std::vector<Trial> GradientVariations(const ParsedCall& example, uint64_t seed);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_VARIATIONS_VARIATIONS_H_
