// The main() of the programs that take flags and files of samples.

#ifndef FAUX_TESTS_CONFORMANCE_PROGRAM_H_
#define FAUX_TESTS_CONFORMANCE_PROGRAM_H_

#include <exception>
#include <iostream>
#include <vector>

#include "absl/flags/parse.h"
#include "c10/util/ArrayRef.h"

namespace faux::internal {

inline int RunProgram(int argc, char** argv,
                      int (*run)(c10::ArrayRef<char*> paths)) {
  const std::vector<char*> paths = absl::ParseCommandLine(argc, argv);
  try {
    return run(c10::ArrayRef(paths).slice(1));
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 2;
  }
}

}  // namespace faux::internal

#endif  // FAUX_TESTS_CONFORMANCE_PROGRAM_H_
