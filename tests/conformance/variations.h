// Turns one sample into many calls.

#ifndef FAUX_TESTS_CONFORMANCE_VARIATIONS_H_
#define FAUX_TESTS_CONFORMANCE_VARIATIONS_H_

#include <vector>

#include "crossref/internal/literals.h"

namespace faux::internal {

// Each layout for all tensors at once, and for each on its own.
std::vector<ParsedCall> LayoutVariations(const ParsedCall& call);

// Each tensor on its own with another dtype, or on the CPU.
std::vector<ParsedCall> MixedVariations(const ParsedCall& call);

// Calls of the out= overload, with tensors that fit `results` and that do not.
std::vector<ParsedCall> OutForms(const ParsedCall& call, Values results);

}  // namespace faux::internal

#endif  // FAUX_TESTS_CONFORMANCE_VARIATIONS_H_
