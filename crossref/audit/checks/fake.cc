#include <memory>
#include <set>
#include <string>
#include <vector>

#include "crossref/audit/checks/checks.h"
#include "crossref/audit/checks/culprit.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/internal/checker.h"
#include "fake/dispatch/mode.h"
#include "torch_patches/error_texts.h"

namespace faux::internal {

namespace {

CrossRefOptions OptionsFor(const Operator& op, const FakeSide& side) {
  CrossRefOptions options = {.keep_going = true, .check_storage = true};
  // An author is not to blame for PyTorch's kernels in the backward pass.
  if (!IsAten(op) && !IsComposite(op) && side.name() != "faux") {
    options.ignore_op = [](const c10::OperatorHandle& other) {
      return other.schema().name().starts_with("aten::");
    };
  }
  return options;
}

// A stand-in for a size shows neither its bounds nor the strides.
void CheckUnknownSizes(const Trial& trial, Report& report) {
  const Operator& op = trial.op();
  const auto skipped =
      std::ranges::find_if(report.skipped, [&](const Skipped& each) {
        return each.op == op.name() && each.reason == "depends on values";
      });
  if (skipped == report.skipped.end() || IsAten(op) || !report.findings.empty())
    return;
  ParsedCall call = trial.call;
  SetRequiresGrad(call, kAllTensors, false);
  const TrialScope modes(trial);
  const Run real = RunPlainly(call);
  if (real.raised()) return;
  Verdict verdict = CompareUnknownSizes(op, Materialize(call), real.outcome);
  if (verdict.compared) report.skipped.erase(skipped);
  report.findings = std::move(verdict.findings);
}

}  // namespace

void DropConsequences(std::vector<Finding>& findings) {
  const std::vector<Finding> all = findings;
  std::erase_if(findings, [&](const Finding& finding) {
    const auto has = [&](const char* field) {
      return std::ranges::any_of(all, [&](const Finding& other) {
        return other.field == field && other.call == finding.call &&
               other.subject == finding.subject;
      });
    };
    const std::string& field = finding.field;
    if (field == "storage_bytes")
      return has("aliasing") || has("strides") || has("offset");
    return (field == "strides" || field == "offset" || field == "conj" ||
            field == "neg" || field == "requires_grad") &&
           (has("aliasing") || has("identity"));
  });
  // One slip, such as a wrong dtype, tends to show in all results.
  std::set<std::string> seen;
  std::erase_if(findings, [&](const Finding& finding) {
    return !seen.insert(finding.call + finding.field).second;
  });
}

Report CheckFake(const Trial& trial, AuditContext& context) {
  const auto checker = std::make_shared<Checker>(
      OptionsFor(trial.op(), *context.side), context.side);
  RunUnder(checker, trial);
  Report report = checker->report();
  CheckUnknownSizes(trial, report);
  DropConsequences(report.findings);
  std::erase_if(report.findings, [&](const Finding& finding) {
    if (!AcceptsInvalid(finding) ||
        !(trial.other_dtype || SaysDtypeIsMissing(finding.real))) {
      return false;
    }
    AddNote(report,
            {finding.op,
             "the fake kernel accepts dtypes that the real one refuses"});
    return true;
  });
  std::erase_if(report.skipped, [&](const Skipped& skipped) {
    if (skipped.reason != "unsupported" || skipped.op.starts_with("aten::"))
      return false;
    report.findings.push_back({.op = skipped.op,
                               .subject = "call",
                               .field = "kernel",
                               .real = "has a kernel",
                               .fake = "has no fake or Meta kernel"});
    return true;
  });
  return report;
}

}  // namespace faux::internal
