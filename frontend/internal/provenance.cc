#include "frontend/internal/provenance.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/check.h"
#include "base/printable.h"
#include "fake/internal/embedding.h"

namespace faux::internal {

// Entries are "key,path,type", with semicolons between them.
std::string InnermostModule(std::string_view stack) {
  const std::vector<std::string_view> fields =
      absl::StrSplit(stack.substr(stack.rfind(';') + 1), ',');
  // The exporter marks the nodes that it adds with a path of its own.
  if (absl::StrContains(stack, "_empty_nn_module_stack")) return "";
  return fields.size() < 3 ? "" : std::string(fields[1]);
}

// A frame is `File "name", line 12, in forward`, with its code on the next
// line.
std::string InnermostSource(std::string_view trace) {
  constexpr std::string_view kStart = "File \"";
  std::string_view chosen;
  for (size_t start = trace.rfind(kStart); start != std::string_view::npos;
       start = trace.rfind(kStart)) {
    const std::string_view frame = trace.substr(start + kStart.size());
    trace = trace.substr(0, start);
    const bool is_own =
        !absl::StrContains(frame.substr(0, frame.find('"')), "/torch/");
    if (is_own || chosen.empty()) chosen = frame;
    if (is_own) break;
  }
  if (chosen.empty()) return "";
  const std::vector<std::string_view> lines = absl::StrSplit(chosen, '\n');
  const std::vector<std::string_view> place =
      absl::StrSplit(lines.front(), absl::MaxSplits("\", line ", 1));
  if (place.size() < 2) return "";
  return absl::StrCat(
      place[0], ":", place[1].substr(0, place[1].find(',')),
      lines.size() > 1 ? ": " : "",
      lines.size() > 1 ? absl::StripAsciiWhitespace(lines[1]) : "");
}

void RethrowAt(const Node& node, std::string_view details) {
  const Error error = CurrentError();
  std::string message = absl::StrCat(
      absl::StripTrailingAsciiWhitespace(error.message),
      "\n  node: ", Printable(node.name), " = ", Printable(node.target),
      "\n  module: ",
      node.module.empty() ? "(the model itself)" : Printable(node.module));
  if (!node.source.empty())
    absl::StrAppend(&message, "\n  source: ", Printable(node.source));
  absl::StrAppend(&message, details);
  if (error.kind == Error::Kind::kUnsupported) ThrowUnsupported({message});
  if (error.kind == Error::Kind::kDataDependent)
    Throw({ErrorKind::kDataDependent, message, error.condition});
  ThrowRuntimeError({message});
}

}  // namespace faux::internal
