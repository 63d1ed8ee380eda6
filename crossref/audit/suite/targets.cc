#include "crossref/audit/suite/targets.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ATen/core/dispatch/Dispatcher.h"
#include "base/check.h"
#include "base/files.h"
#include "crossref/audit/checks/checks.h"
#include "crossref/audit/process/children.h"
#include "crossref/audit/variations/trial.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/libraries.h"
#include "fake/tensor/tensor.h"

namespace faux::internal {

namespace {

std::set<std::string> OperatorNames() {
  std::set<std::string> names;
  for (const c10::OperatorName& name :
       c10::Dispatcher::singleton().getAllOpNames()) {
    names.insert(c10::toString(name));
  }
  return names;
}

std::string NamespaceOf(const Operator& op) {
  return op.name().substr(0, op.name().find("::"));
}

std::vector<std::string> NamespacesOf(const Sources& sources) {
  const bool nothing = sources.libraries.empty() &&
                       sources.example_files.empty() &&
                       sources.namespaces.empty() && !sources.aten;
  const auto imported = CurrentHost().namespaces;
  return nothing && imported != nullptr ? imported() : sources.namespaces;
}

// Builds the arguments with no data, to check their types.
ParsedCall ReadExample(const std::string& path, const Line& line,
                       Device device) {
  ParsedCall call;
  const Outcome outcome = Attempt([&] {
    call = ParseExample(line.text, device);
    BuildArguments(call, [](const TensorLiteral& literal) {
      const TensorMeta meta = literal.Meta();
      return MakeFakeTensorLike(meta);
    });
  });
  FAUX_CHECK_VALUE(!outcome.raised(), path, ":", line.number, ": ",
                   outcome.error_message);
  return call;
}

}  // namespace

std::vector<Target> FindTargets(const Sources& sources) {
  // The backends' operators are not a library's.
  LoadBackends();
  const std::set<std::string> before = OperatorNames();
  for (const std::string& path : sources.libraries) LoadLibrary(path);
  std::map<const Operator*, std::vector<ParsedCall>> examples;
  std::set<std::string> namespaces;
  for (const std::string& name : NamespacesOf(sources)) {
    FAUX_CHECK_VALUE(std::ranges::any_of(AllOperators(),
                                         [&](const Operator* op) {
                                           return NamespaceOf(*op) == name;
                                         }),
                     "no operator is in the namespace '", name, "'");
    namespaces.insert(name);
  }
  for (const std::string& path : sources.example_files) {
    const std::string text = ReadText(path);
    for (const Line& line : LinesOf(text)) {
      if (line.text.starts_with("#")) continue;
      ParsedCall call = ReadExample(path, line, sources.device);
      if (!IsAten(*call.op)) namespaces.insert(NamespaceOf(*call.op));
      examples[call.op].push_back(std::move(call));
    }
  }
  std::vector<Target> targets;
  for (const Operator* op : AllOperators()) {
    const bool has_meta = IsAten(*op) && op->handle().hasKernelForDispatchKey(
                                             c10::DispatchKey::Meta);
    const bool implied = !before.contains(op->name()) ||
                         namespaces.contains(NamespaceOf(*op)) ||
                         (sources.aten && has_meta);
    if (examples.contains(op) ||
        (implied && op->plan().strategy != Strategy::kPassBy)) {
      targets.push_back({op, examples[op]});
    }
  }
  return targets;
}

}  // namespace faux::internal
