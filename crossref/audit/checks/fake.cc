#include <memory>
#include <string>
#include <vector>

#include "crossref/audit/checks/checks.h"
#include "crossref/audit/checks/culprit.h"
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

// Drops what follows from another finding on the same tensor.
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
}

}  // namespace

Report CheckFake(const Trial& trial, AuditContext& context) {
  const auto checker = std::make_shared<Checker>(
      OptionsFor(trial.op(), *context.side), context.side);
  RunUnder(checker, trial);
  Report report = checker->report();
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
