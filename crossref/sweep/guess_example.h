// Finds a valid call of an operator from its schema alone.

#ifndef FAUX_CROSSREF_SWEEP_GUESS_EXAMPLE_H_
#define FAUX_CROSSREF_SWEEP_GUESS_EXAMPLE_H_

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "crossref/internal/call_parser.h"

namespace faux::internal {

// Tries common shapes and numbers on the real kernel, as far as `admit` allows.
std::optional<ParsedCall> GuessExample(
    const Operator& op, Device device,
    absl::FunctionRef<bool(const std::string& call)> admit);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_SWEEP_GUESS_EXAMPLE_H_
