// The faux command as a program of its own, with no Python.

#include <cstdlib>
#include <iostream>

#include "cli/command_line.h"

int main(int argc, char** argv) {
  const faux::internal::CommandLine line({argv + 1, argv + argc});
  const bool is_in_python = line.name() == "run" || line.name() == "calibrate";
  if (is_in_python || !line.imports().empty()) {
    std::cerr << "faux: " << (is_in_python ? line.name() : "--import")
              << " needs Python; run `python -m fauxtensor` with the same "
                 "arguments\n";
    return 2;
  }
  const int status = line.Execute();
  // Taking LibTorch's dispatcher apart would be a fifth of such a run.
  if (line.name() == "infer") std::_Exit(status);
  return status;
}
