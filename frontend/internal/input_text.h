// Reads an input's sizes and dtype as people type them;
// docs/compilers/infer_command.md lists the spellings.

#ifndef FAUX_FRONTEND_INTERNAL_INPUT_TEXT_H_
#define FAUX_FRONTEND_INTERNAL_INPUT_TEXT_H_

#include <string_view>

#include "frontend/graph.h"
#include "frontend/internal/program.h"

namespace faux::internal {

// Throws c10::ValueError, which names the trouble.
InputSpec ParseInput(const Program& program, std::string_view text);

}  // namespace faux::internal

#endif  // FAUX_FRONTEND_INTERNAL_INPUT_TEXT_H_
