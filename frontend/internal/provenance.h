// Where a node comes from in the model, and errors that say so.

#ifndef FAUX_FRONTEND_INTERNAL_PROVENANCE_H_
#define FAUX_FRONTEND_INTERNAL_PROVENANCE_H_

#include <string>
#include <string_view>

#include "frontend/internal/program.h"

namespace faux::internal {

// From a node's nn_module_stack. Empty for the model itself.
std::string InnermostModule(std::string_view stack);

// From its stack_trace. Frames inside torch count only if there is no other.
std::string InnermostSource(std::string_view trace);

// Throws the exception that is being handled, of the same kind, with the node's
// name, module and source and with `details` after it.
[[noreturn]] void RethrowAt(const Node& node, std::string_view details);

}  // namespace faux::internal

#endif  // FAUX_FRONTEND_INTERNAL_PROVENANCE_H_
