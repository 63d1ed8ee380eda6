#include "crossref/audit/derive/suggestion.h"

#include <algorithm>
#include <optional>

#include "crossref/audit/checks/checks.h"
#include "crossref/audit/derive/derive.h"

namespace faux::internal {
namespace {

constexpr double kSecondsOfSuggestion = 5;

bool MayDerive(const Example& example, const AuditOptions& options) {
  // A derivation makes invalid calls, which only a fork survives.
  return options.isolation == Isolation::kAuto && example.device.is_cpu() &&
         options.vary && options.pin.empty() && options.pin_values.empty() &&
         !example.guess && !IsAten(*example.call.op);
}

bool IsAboutFakeKernel(const Finding& finding) {
  return IsError(finding) &&
         (finding.check == "fake" || finding.check == "symbols") &&
         finding.field != "crash" && finding.field != "hang";
}

}  // namespace

Report AuditAndSuggest(const Example& example, const AuditSetup& setup,
                       const std::optional<Launcher>& spawner) {
  Report report = RunAudit(example, setup, spawner);
  const auto finding = std::ranges::find_if(report.findings, IsAboutFakeKernel);
  if (finding == report.findings.end() || !MayDerive(example, setup.options))
    return report;
  try {
    finding->suggested_fix =
        Derive(*example.call.op, {Materialize(example.call)},
               kSecondsOfSuggestion, setup.poll)
            .python;
  } catch (const c10::ValueError&) {  // NOLINT(bugprone-empty-catch): an audit
                                      // takes more kinds of example.
  }
  return report;
}

}  // namespace faux::internal
