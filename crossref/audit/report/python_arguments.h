// Writes a call's arguments as Python.

#ifndef FAUX_CROSSREF_AUDIT_REPORT_PYTHON_ARGUMENTS_H_
#define FAUX_CROSSREF_AUDIT_REPORT_PYTHON_ARGUMENTS_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "crossref/internal/call_parser.h"

namespace faux::internal {

struct PythonArguments {
  // They make the tensors.
  std::vector<std::string> statements;
  std::vector<std::string> positional;
  // Like `"dim": 1`.
  std::vector<std::string> named;
  std::map<std::string, std::string> by_argument;
  std::vector<std::string> tensor_names;
};

PythonArguments WriteArguments(const ParsedCall& call);

std::string StringCode(std::string_view text);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_REPORT_PYTHON_ARGUMENTS_H_
