#include <algorithm>
#include <cstdint>
#include <iostream>
#include <map>
#include <string>

#include "ATen/core/dispatch/Dispatcher.h"
#include "absl/strings/match.h"
#include "cli/commands.h"
#include "crossref/internal/trace.h"

namespace faux::internal {

int ReplayTraces(const ReplayFlags& flags) {
  CrossRefOptions options = {.exact = flags.exact};
  options.ignore_op = [&](const c10::OperatorHandle& op) {
    return !absl::StrContains(c10::toString(op.operator_name()), flags.op);
  };
  Report report;
  for (const std::string& path : flags.traces)
    ReplayFile(path, options, report);
  std::map<std::string, int64_t> shown;
  for (const Finding& finding : report.findings) {
    if (++shown[finding.op + " " + finding.field] <= flags.show)
      std::cout << finding << "\n";
  }
  PrintSummary(std::cout, report) << "\n";
  const bool unsupported = std::ranges::any_of(
      report.skipped, [](const auto& s) { return s.reason == "unsupported"; });
  return report.ok() && !(flags.strict && unsupported) ? 0 : 1;
}

}  // namespace faux::internal
