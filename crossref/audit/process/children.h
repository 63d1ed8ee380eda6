// The two kinds of process that an audit runs in: a fork, which has all that
// this process has, and a new start of the program, which can use a GPU.

#ifndef FAUX_CROSSREF_AUDIT_PROCESS_CHILDREN_H_
#define FAUX_CROSSREF_AUDIT_PROCESS_CHILDREN_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "crossref/audit/process/supervisor.h"

namespace faux::internal {

class Operator;
struct Compiler;

// What an interpreter around the engine does in its place.
struct Host {
  // Forks, and runs `child` in the new process.
  ProcessId (*fork)(const Operator& op,
                    absl::FunctionRef<void()> child) = nullptr;
  // The Python statements that load the operator.
  std::string (*imports)(const Operator& op) = nullptr;
  // Those of the operators that imported modules other than torch define.
  std::vector<std::string> (*namespaces)() = nullptr;
  // The strings in the code of the operator's kernels.
  std::vector<std::string> (*words)(const Operator& op) = nullptr;
  // Whether the operator's fake kernel is only a stub that raises an error.
  bool (*has_stub)(const Operator& op) = nullptr;
  const Compiler* compiler = nullptr;
};

Host& CurrentHost();

// `job` finishes the journal, and must outlive the launcher.
Launcher Forking(const Operator& op, bool show_output,
                 absl::FunctionRef<void(Journal&)> job);

// Starts this program again, where AskedOfThisProcess gives `request`.
Launcher Respawning(std::string request, bool show_output);

struct Request {
  std::string journal_path;
  std::string text;
};

std::optional<Request> AskedOfThisProcess();

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_PROCESS_CHILDREN_H_
