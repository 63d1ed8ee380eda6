#include "crossref/audit/suite/sweep.h"

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"
#include "crossref/audit/derive/suggestion.h"
#include "crossref/audit/process/isolation.h"
#include "crossref/audit/variations/trial.h"
#include "crossref/internal/compare.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {

std::vector<std::string> PinsFor(const Operator& op,
                                 const std::vector<std::string>& pins) {
  std::vector<std::string> names;
  for (const std::string_view pin : pins) {
    const std::string_view name = absl::StripPrefix(pin, op.name() + ":");
    if (op.schema().argumentIndexWithName(name)) names.emplace_back(name);
  }
  return names;
}

Report FailedAudit(const std::string& op, const char* field,
                   std::string expected, std::string actual) {
  return {.findings = {{.op = op,
                        .call = op,
                        .subject = "call",
                        .field = field,
                        .real = std::move(expected),
                        .fake = std::move(actual),
                        .check = "sweep"}},
          .op = op};
}

Report AuditTarget(const Target& target, AuditSetup setup, Device device) {
  const Operator& op = *target.op;
  setup.options.pin = PinsFor(op, setup.options.pin);
  setup.options.pin_values = PinsFor(op, setup.options.pin_values);
  std::vector<Example> examples;
  for (ParsedCall call : target.examples) {
    Pin(call, setup.options);
    examples.push_back(GivenExample(std::move(call)));
  }
  if (examples.empty()) examples.push_back({{&op}, device, /*guess=*/true});
  Report report = {.op = op.name()};
  for (const Example& example : examples) {
    const Outcome outcome =
        Attempt([&] { AddAudit(report, AuditAndSuggest(example, setup)); });
    if (!outcome.raised()) continue;
    AddAudit(report, FailedAudit(op.name(), "example", "a valid example",
                                 DescribeEnding(outcome)));
  }
  return report;
}

}  // namespace faux::internal
