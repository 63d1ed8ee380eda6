// Finds the in-place and out= forms of a functional call.

#ifndef FAUX_CROSSREF_INTERNAL_FORMS_H_
#define FAUX_CROSSREF_INTERNAL_FORMS_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "crossref/internal/call_parser.h"

namespace faux::internal {

// The same arguments for the in-place overload, if there is one.
std::optional<ParsedCall> InPlaceForm(const ParsedCall& call);

// Of an in-place or out= call, if there is such an overload.
std::optional<ParsedCall> FunctionalForm(const ParsedCall& call);

// The same for each overload with `count` out tensors, which are left to add.
std::vector<ParsedCall> OutOverloads(const ParsedCall& call, size_t count);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_INTERNAL_FORMS_H_
