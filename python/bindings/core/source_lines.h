// Finds the line of the user's program that is running.

#ifndef FAUX_PYTHON_BINDINGS_CORE_SOURCE_LINES_H_
#define FAUX_PYTHON_BINDINGS_CORE_SOURCE_LINES_H_

#include <string_view>

namespace faux::internal {

// Like "train.py:12": the innermost line of this thread that is not torch's,
// Faux's or the standard library's. Empty if there is none. The text lives as
// long as the process. It takes Python's lock.
std::string_view CurrentSourceLine();

}  // namespace faux::internal

#endif  // FAUX_PYTHON_BINDINGS_CORE_SOURCE_LINES_H_
