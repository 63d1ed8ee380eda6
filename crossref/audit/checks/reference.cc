// Values and gradients agree with those of a function that the user trusts.

#include <algorithm>
#include <utility>
#include <vector>

#include "crossref/audit/checks/checks.h"
#include "crossref/audit/checks/gradient_point.h"
#include "crossref/internal/copies.h"
#include "crossref/values/altered_copies.h"
#include "crossref/values/compare_values.h"
#include "crossref/values/repeatable.h"

namespace faux::internal {

namespace {

struct Passes {
  Run forward;
  Run backward;
  bool differentiates = false;
};

Passes RunPasses(const Operator& op, Callable call, Values arguments) {
  Stack copies = CopiesOf(arguments);
  const std::vector<at::Tensor> leaves = PrepareLeaves(op, copies);
  Passes passes = {Perform(call, std::move(copies))};
  if (passes.forward.raised() || leaves.empty()) return passes;
  passes.backward = Differentiate(passes.forward, leaves);
  passes.differentiates =
      !passes.backward.raised() &&
      (op.plan().writes || !LeavesOf(passes.forward.results).empty());
  return passes;
}

class ReferenceCheck {
 public:
  ReferenceCheck(const Operator& op, const AuditOptions& options)
      : op_(op), options_(options) {}

  Passes Reference(Values arguments) const {
    return RunPasses(
        op_, [&](Stack& stack) { stack = options_.reference(stack); },
        arguments);
  }

  std::vector<Finding> Differences(const Passes& expected,
                                   Values arguments) const {
    const Passes actual = RunPasses(
        op_, [&](Stack& stack) { op_.handle().callBoxed(stack); }, arguments);
    std::vector<Finding> findings =
        Compare(op_, expected.forward.outcome, actual.forward.outcome,
                {.check_strides = false, .check_aliasing = false})
            .findings;
    std::erase_if(findings, [](const Finding& finding) {
      return finding.field == "requires_grad" || finding.field == "conj" ||
             finding.field == "neg";
    });
    if (findings.empty())
      findings = CompareValues(op_, expected.forward, actual.forward);
    if (!findings.empty() || !expected.differentiates || !options_.gradients)
      return findings;
    return CompareGradients(op_, expected.forward, expected.backward,
                            actual.backward);
  }

 private:
  const Operator& op_;
  const AuditOptions& options_;
};

}  // namespace

Report CheckReference(const Trial& trial, AuditContext& context) {
  const Operator& op = trial.op();
  const auto skip = [&](const char* reason) {
    return Report{.skipped = {{op.name(), reason, 1}}};
  };
  if (IsUnclaimedDtype(trial, context.options)) return {};
  ParsedCall call = trial.call;
  for (TensorLiteral* tensor : TensorsOf(call)) tensor->storage.reset();
  SavedRandomState random(DeviceOf(call));
  const Stack arguments = Materialize(call);
  const ReferenceCheck check(op, context.options);
  const Passes expected = check.Reference(arguments);
  if (expected.forward.raised() && trial.other_values)
    return skip("the reference refuses other values");
  Report report = {.findings = check.Differences(expected, arguments),
                   .checked = 1};
  if (random.Advanced()) return skip("random values are not compared");
  if (!report.ok() && report.findings[0].field == "gradient") {
    const Stack nearby = NearbyCopies(arguments);
    if (check.Differences(check.Reference(nearby), nearby).empty())
      return skip("gradients are not compared at a kink or a tie");
    const Passes nudged = check.Reference(NudgedCopies(arguments));
    if (!CompareGradients(op, expected.forward, expected.backward,
                          nudged.backward)
             .empty())
      return skip("rounding errors change the values too much to compare");
  } else if (!report.ok()) {
    const Passes nudged = check.Reference(NudgedCopies(arguments));
    if (!CompareValues(op, expected.forward, nudged.forward).empty())
      return skip("rounding errors change the values too much to compare");
  }
  if (!expected.differentiates && !LeavesOf(arguments).empty())
    AddSummary(report, skip("the reference gives no gradients"));
  for (Finding& finding : report.findings) finding.check = "reference";
  return report;
}

}  // namespace faux::internal
