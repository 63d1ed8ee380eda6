#include "crossref/audit/suite/live_check.h"

#include <algorithm>
#include <utility>

#include "ATen/PythonTorchFunctionTLS.h"
#include "ATen/autocast_mode.h"
#include "ATen/record_function.h"
#include "absl/cleanup/cleanup.h"
#include "c10/core/InferenceMode.h"
#include "crossref/audit/checks/checks.h"
#include "crossref/internal/copies.h"
#include "fake/tensor/call_text.h"

namespace faux::internal {

bool CanCheckLive(const Operator& op) {
  // Autocast calls it again with the dtypes that its kernel sees.
  const auto casts = [&](c10::DeviceType device, c10::DispatchKey key) {
    return at::autocast::is_autocast_enabled(device) &&
           op.handle().hasKernelForDispatchKey(key);
  };
  return !IsComposite(op) && !casts(c10::kCPU, c10::DispatchKey::AutocastCPU) &&
         !casts(c10::kCUDA, c10::DispatchKey::AutocastCUDA);
}

std::string SignatureOf(const Operator& op, Values arguments, Values results) {
  std::string signature = DescribeCall(op.schema(), arguments);
  for (const c10::IValue& result : results) signature += DescribeValue(result);
  return signature;
}

Verdict CheckLive(const Operator& op, const FakeSide& side, Values before,
                  Values arguments, Values results) {
  // The program's modes and transforms must not see it.
  const at::RecordFunctionGuard unseen(false);
  const c10::InferenceMode inference(false);
  const c10::impl::ForceDispatchKeyGuard plain(c10::default_included_set,
                                               c10::default_excluded_set);
  using TorchFunctions = at::impl::PythonTorchFunctionTLS;
  const absl::Cleanup restore = [state = TorchFunctions::get_disabled_state()] {
    TorchFunctions::set_disabled_state(state);
  };
  TorchFunctions::set_disabled_state(
      at::impl::TorchFunctionDisabledState::ALL_DISABLED);
  const c10::NoGradGuard no_grad;
  const BelowAutograd below;

  Stack stack = arguments.vec();
  const Outcome real =
      Observe(stack, stack.size(), [&] { stack = results.vec(); });
  const Outcome fake = side.Answer(op, before);
  Verdict verdict = Compare(op, real, fake, {});
  if (verdict.findings.empty() && fake.depends_on_values)
    verdict = CompareUnknownSizes(op, before, real);
  // The results have passed through autograd, which may wrap them anew.
  std::erase_if(verdict.findings, [](const Finding& finding) {
    return finding.field == "requires_grad" || finding.field == "identity";
  });
  for (Finding& finding : verdict.findings) {
    finding.call = DescribeCall(op.schema(), before);
    finding.variations = {"a call of the tests"};
  }
  DropConsequences(verdict.findings);
  return verdict;
}

}  // namespace faux::internal
