// Turns an example into the trials of an audit.

#ifndef FAUX_CROSSREF_AUDIT_VARIATIONS_VARIATIONS_H_
#define FAUX_CROSSREF_AUDIT_VARIATIONS_VARIATIONS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "crossref/audit/variations/trial.h"

namespace faux::internal {

// The dtypes that take the place of the example's.
inline constexpr Dtype kTriedDtypes[] = {
    kFloat, kDouble, kHalf,  kBFloat16, kComplexFloat, kComplexDouble,
    kLong,  kInt,    kShort, kChar,     kByte,         kBool};

// One change at a time. Some give the same call.
std::vector<Trial> SingleVariations(const ParsedCall& example, uint64_t seed);

// A string that no kernel knows. Its error for that may list those that it
// does.
inline constexpr const char* kUnknownWord = "faux_other";

// Other values of the arguments that are no tensors, and other lengths of
// lists. `words` are strings that the operator's kernels may know.
std::vector<Trial> ArgumentVariations(const ParsedCall& example,
                                      c10::ArrayRef<std::string> words);

// For an example that is too large for all the others.
std::vector<Trial> LayoutVariationsOfLarge(const ParsedCall& example);

// Several changes at once, in dtypes that the real kernel implements.
std::vector<Trial> CombinedVariations(const ParsedCall& example,
                                      c10::ArrayRef<Dtype> dtypes,
                                      uint64_t seed);

// The values at which gradients are checked.
std::vector<Trial> GradientVariations(const ParsedCall& example, uint64_t seed);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_VARIATIONS_VARIATIONS_H_
