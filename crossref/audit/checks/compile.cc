// What a compiler needs besides the right sizes: results on the right device,
// and an operator that does the same after tracing.

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "crossref/audit/checks/checks.h"
#include "crossref/audit/checks/culprit.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/internal/fake_arguments.h"
#include "crossref/rewrites/compare_callables.h"

namespace faux::internal {
namespace {

Stack OnFakeGpu(ParsedCall call) {
  SetRequiresGrad(call, kAllTensors, false);
  for (TensorLiteral* tensor : TensorsOf(call)) {
    if (tensor->meta.dim() > 0) tensor->meta.device = Device(c10::kCUDA, 0);
  }
  return FakeArguments(call);
}

// A compiler traces the backward pass at once, even if it never runs.
bool BackwardWorks(const ParsedCall& call) {
  Stack arguments = Materialize(call);
  const std::vector<at::Tensor> leaves = PrepareLeaves(*call.op, arguments);
  const Run forward = RunOperator(*call.op, std::move(arguments));
  return !forward.raised() && !Differentiate(forward, leaves).raised();
}

}  // namespace

Report CheckOnFakeGpu(const Trial& trial, AuditContext& context) {
  const Operator& op = trial.op();
  const bool names_device = std::ranges::any_of(
      op.schema().arguments(), [](const c10::Argument& argument) {
        return argument.real_type()->str().starts_with("Device");
      });
  if (!DeviceOf(trial.call).is_cpu() || names_device ||
      HighestRank(trial.call) == 0)
    return {};
  const Outcome fake = context.side->Answer(op, OnFakeGpu(trial.call));
  if (fake.raised())
    return {
        .skipped = {{op.name(), "its fake kernel takes no CUDA tensors", 1}}};
  const auto* stray = std::ranges::find_if(fake.items, [](const Item& item) {
    return item.is_result && item.tensor.defined() && !item.tensor.is_cuda();
  });
  if (stray == fake.items.end()) return {.checked = 1};
  // A kernel that only calls operators shows its own devices on fake tensors.
  const bool has_kernel =
      op.handle().hasComputedKernelForDispatchKey(c10::DispatchKey::CUDA);
  const Outcome real =
      has_kernel ? DryRun(op, OnFakeGpu(trial.call), c10::kCUDA) : Outcome();
  const size_t index = stray - fake.items.begin();
  const bool is_shown = index < real.items.size();
  if (is_shown && !real.items[index].tensor.is_cuda()) return {.checked = 1};
  Finding finding =
      Breach(op, "gpu", Callee(op).NameOf(*stray), "device",
             "cuda:0, as its inputs are", stray->tensor.device.str());
  // Seeds and counts often stay on the CPU.
  const bool holds_data =
      stray->tensor.dim() > 0 && stray->tensor.is_floating();
  if (!is_shown && !(has_kernel && holds_data))
    finding.severity = Severity::kWarning;
  return {.findings = {std::move(finding)}, .checked = 1};
}

Report CheckCompiled(const Trial& trial, AuditContext& context) {
  const Operator& op = trial.op();
  if (context.compiler == nullptr)
    return {
        .skipped = {{op.name(), "only an audit from Python compiles it", 1}}};
  ParsedCall call = trial.call;
  if (!BackwardWorks(call)) SetRequiresGrad(call, kAllTensors, false);
  Stack arguments = Materialize(call);
  PrepareLeaves(op, arguments);
  std::vector<std::string> names;
  for (const c10::Argument& argument : op.schema().arguments())
    names.push_back(argument.name());
  Callee callee(op.name());
  callee.input_names = names;
  const auto eager = [&](Stack& stack) { op.handle().callBoxed(stack); };
  const auto compare = [&](Callable other) {
    Verdict verdict = CompareCallables(
        callee, eager, other, arguments,
        {.metadata = {.check_strides = false, .check_aliasing = false}});
    std::erase_if(verdict.findings, [](const Finding& finding) {
      return finding.field == "requires_grad";
    });
    verdict.findings.resize(std::min<size_t>(verdict.findings.size(), 1));
    return verdict;
  };
  Verdict verdict = compare(context.compiler->compiled(op));
  if (!verdict.findings.empty() && !compare(eager).findings.empty())
    verdict =
        NotCompared("two eager runs differ, so a compiled one is not compared");
  for (Finding& finding : verdict.findings) finding.check = "compile";
  Report report;
  AddToReport(callee, std::move(verdict), report);
  return report;
}

}  // namespace faux::internal
