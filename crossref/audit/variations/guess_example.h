// Finds a valid call of an operator from its schema alone.

#ifndef FAUX_CROSSREF_AUDIT_VARIATIONS_GUESS_EXAMPLE_H_
#define FAUX_CROSSREF_AUDIT_VARIATIONS_GUESS_EXAMPLE_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "crossref/internal/call_parser.h"

namespace faux::internal {

// Tries common shapes and numbers until one `works`.
std::optional<ParsedCall> GuessExample(
    const Operator& op, Device device,
    absl::FunctionRef<bool(ParsedCall&)> works);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_VARIATIONS_GUESS_EXAMPLE_H_
