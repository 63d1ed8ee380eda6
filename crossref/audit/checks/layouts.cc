// Values and gradients do not depend on strides, offsets or lazy bits.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "crossref/audit/checks/checks.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/internal/copies.h"
#include "crossref/values/altered_copies.h"
#include "crossref/values/compare_values.h"
#include "crossref/values/repeatable.h"
#include "fake/tensor/tensor.h"
#include "torch_patches/error_texts.h"

namespace faux::internal {

namespace {

Stack DenseCopies(Values arguments) {
  Stack copies;
  for (const c10::IValue& argument : arguments) {
    copies.push_back(MapTensors(argument, [](const at::Tensor& tensor) {
      if (MetaOf(tensor).wrapped_number) return tensor;
      return tensor.detach()
          .resolve_conj()
          .resolve_neg()
          .clone(MemoryFormat::Contiguous)
          .requires_grad_(tensor.requires_grad());
    }));
  }
  return copies;
}

struct Passes {
  Run forward;
  std::vector<at::Tensor> leaves;
  std::optional<Run> backward;
};

Passes RunPasses(const Operator& op, Stack arguments) {
  Passes passes = {.leaves = PrepareLeaves(op, arguments)};
  passes.forward = RunOperator(op, std::move(arguments));
  if (!passes.forward.raised() && !passes.leaves.empty() &&
      op.HasDerivative()) {
    passes.backward = Differentiate(passes.forward, passes.leaves);
  }
  return passes;
}

std::vector<Finding> ComparePasses(const Operator& op, const Passes& expected,
                                   const Passes& actual) {
  std::vector<Finding> findings =
      CompareValues(op, expected.forward, actual.forward);
  // An undeclared mutation is the schema check's to report.
  if (!op.plan().writes) {
    std::erase_if(findings, [](const Finding& finding) {
      return finding.field == "mutation";
    });
  }
  if (!findings.empty() || !expected.backward || !actual.backward ||
      expected.backward->raised()) {
    return findings;
  }
  if (actual.backward->raised()) {
    findings.push_back(Breach(op, "", "call", "error", "returned",
                              DescribeEnding(actual.backward->outcome)));
    findings.back().phase = Phase::kBackward;
    return findings;
  }
  return CompareGradients(op, expected.forward, *expected.backward,
                          *actual.backward);
}

// Incoming gradients come in every layout, whatever the inputs have.
std::vector<Finding> VaryIncomingGradients(const Operator& op,
                                           const Passes& dense) {
  for (const Layout layout : {Layout::kTransposed, Layout::kGapped,
                              Layout::kOffset, Layout::kBroadcast}) {
    Passes varied = dense;
    varied.backward = Differentiate(dense.forward, dense.leaves, layout);
    // A broadcast gradient has other values, so it need only work.
    if (layout == Layout::kBroadcast && !varied.backward->raised()) continue;
    std::vector<Finding> findings = ComparePasses(op, dense, varied);
    if (!findings.empty()) return findings;
  }
  return {};
}

void ReportBackwardError(const Trial& trial, const Outcome& outcome,
                         bool is_demanded, Report& report) {
  const Operator& op = trial.op();
  if (LacksDerivative(outcome)) {
    AddSkipped(report, {op.name(), "the backward pass is not implemented", 1});
  } else if (trial.other_dtype || trial.other_sizes || trial.other_values) {
    AddSkipped(report,
               {op.name(),
                "the backward pass refuses other dtypes, sizes or values", 1});
  } else {
    report.findings.push_back(Breach(op, "backward", "call", "error",
                                     "returned", DescribeEnding(outcome)));
    report.findings.back().phase = Phase::kBackward;
    // As the operator of a backward pass refuses a second one.
    if (!is_demanded && SaysItIsUnsupported(outcome.error_message))
      report.findings.back().severity = Severity::kWarning;
  }
}

}  // namespace

Report CheckLayouts(const Trial& trial, AuditContext& context) {
  const Operator& op = trial.op();
  const std::vector<const TensorLiteral*> tensors = TensorsOf(trial.call);
  const auto any = [&](const auto& holds) {
    return std::ranges::any_of(tensors, holds);
  };
  const bool varied = any([](const auto* tensor) { return !IsDense(*tensor); });
  if ((!varied && !trial.thorough) || op.plan().facts->addresses_storage ||
      any([](const auto* tensor) { return tensor->storage.has_value(); })) {
    return {};
  }
  Report report;
  SavedRandomState random(DeviceOf(trial.call));
  const Stack arguments = Materialize(trial.call);
  const Stack dense_arguments = DenseCopies(arguments);
  const Passes dense = RunPasses(op, CopiesOf(dense_arguments));
  if (dense.forward.raised()) return report;
  const bool differentiates = dense.backward && !dense.backward->raised();
  if (dense.backward && !differentiates)
    ReportBackwardError(trial, dense.backward->outcome,
                        !context.demanded_gradients.empty(), report);
  if (random.Advanced()) {
    AddSkipped(report, {op.name(), "random values are not compared", 1});
    return report;
  }
  std::vector<Finding> findings;
  if (varied) findings = ComparePasses(op, dense, RunPasses(op, arguments));
  if (findings.empty() && differentiates && trial.thorough)
    findings = VaryIncomingGradients(op, dense);
  if (!findings.empty() && findings[0].field != "error" &&
      !ComparePasses(op, dense, RunPasses(op, NudgedCopies(dense_arguments)))
           .empty()) {
    AddSkipped(report,
               {op.name(),
                "rounding errors change the values too much to compare", 1});
    return report;
  }
  ++report.checked;
  const bool lazy = any(
      [](const auto* tensor) { return tensor->meta.conj || tensor->meta.neg; });
  for (Finding& finding : findings) {
    finding.check = lazy ? "lazy" : "layout";
    report.findings.push_back(std::move(finding));
  }
  return report;
}

}  // namespace faux::internal
