#include "fake/internal/layouts.h"

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "c10/core/DeviceGuard.h"
#include "fake/cuda/device_guard.h"
#include "fake/internal/call_text.h"
#include "fake/internal/operator.h"
#include "fake/internal/run_rule.h"
#include "fake/internal/tensor.h"
#include "fake/sparse/operators.h"
#include "fake/sparse/placeholders.h"
#include "fake/sparse/sparse_tensor.h"
#include "meta_kernels/core/check.h"

namespace faux::internal {
namespace {

using c10::DispatchKey;
using c10::DispatchKeySet;

constexpr std::string_view kSparse = "sparse";

void RefuseLayout(const void* layout, const Call& /*call*/,
                  Results& /*results*/) {
  const auto* name = static_cast<const char*>(layout);
  FAUX_CHECK_IMPLEMENTED(name != kSparse, "only sparse tensors have a kernel");
  ThrowUnsupported({name, " tensors are not supported"});
}

constexpr Rule Placeholder(std::string_view layout) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a literal.
  return {layout, RefuseLayout, layout.data(), {Devices::kCheckedByRule}};
}

constexpr Rule kSparseOnly = Placeholder(kSparse);
constexpr Rule kNestedOnly = Placeholder("nested");
constexpr Rule kQuantizedOnly = Placeholder("quantized");
constexpr Rule kMkldnnOnly = Placeholder("mkldnn");

DispatchKeySet KeysOfLayout(c10::Layout layout) {
  switch (layout) {
    case c10::kStrided:
      return {};
    case c10::kSparse:
      return DispatchKeySet(DispatchKey::Sparse);
    case c10::kMkldnn:
      return DispatchKeySet(DispatchKey::MkldnnCPU);
    case c10::kJagged:
      return DispatchKeySet(DispatchKey::NestedTensor);
    default:
      return DispatchKeySet(DispatchKey::SparseCsr);
  }
}

// The keys of the result that a call's arguments ask for.
DispatchKeySet RequestedKeys(const Plan& plan, Values arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (plan.arguments[i].type != Slot::Type::kLayout) continue;
    if (AsksForQuantized(arguments, i)) {
      return DispatchKeySet(DispatchKey::Quantized);
    }
    if (!arguments[i].isNone()) return KeysOfLayout(arguments[i].toLayout());
  }
  return {};
}

// CUDA has the same structural and composite kernels as the CPU, but LibTorch
// may have been built without it.
DispatchKey CpuKey(DispatchKeySet keys) {
  if (keys.has(DispatchKey::SparseCsr)) return DispatchKey::SparseCsrCPU;
  return IsSparse(keys) ? DispatchKey::SparseCPU : DispatchKey::CPU;
}

// Where a kernel that names no device index makes its tensors.
c10::Device DeviceOf(Values arguments) {
  c10::Device device = c10::kCPU;
  for (const c10::IValue& argument : arguments) {
    if (argument.isDevice()) return ResolveDevice(argument.toDevice());
    ForEachTensor(argument, [&](const at::Tensor& tensor) {
      if (device.is_cpu()) device = tensor.device();
    });
  }
  return device;
}

void RunSparse(const Operator& op, DispatchKey key, Values arguments,
               Stack& stack) {
  std::string_view name = op.name();
  const bool aten = absl::ConsumePrefix(&name, "aten::");
  const c10::DeviceGuard device(DeviceOf(arguments));
  const bool own_kernel = op.handle().hasKernelForDispatchKey(key);
  const SparseRule rule = aten && own_kernel ? FindSparseRule(name) : nullptr;
  if (rule != nullptr) {
    if (at::Tensor result = rule(arguments); result.defined()) {
      torch::jit::drop(stack, arguments.size());
      stack.emplace_back(std::move(result));
      return;
    }
  } else if (own_kernel ? !aten || !HasStructuralKernel(name)
                        : !op.handle().hasComputedKernelForDispatchKey(key)) {
    ThrowUnsupported({"Faux has no rule for this call on sparse tensors"});
  }
  op.handle().redispatchBoxed(DispatchKeySet(key), &stack);
}

}  // namespace

const Rule* FindLayoutPlaceholder(const c10::OperatorHandle& op,
                                  std::string_view name) {
  const auto has = [&](DispatchKey key) {
    return op.hasKernelForDispatchKey(key);
  };
  if (has(DispatchKey::CompositeImplicitAutograd)) return nullptr;
  const bool dense = has(DispatchKey::CPU) || has(DispatchKey::CUDA) ||
                     has(DispatchKey::CompositeExplicitAutograd) ||
                     has(DispatchKey::CompositeExplicitAutogradNonFunctional);
  const auto only = [&](DispatchKey key) { return !dense && has(key); };
  if ((only(DispatchKey::SparseCPU) || only(DispatchKey::SparseCsrCPU)) &&
      (HasStructuralKernel(name) || FindSparseRule(name) != nullptr)) {
    return &kSparseOnly;
  }
  if (absl::StrContains(name, "nested") || only(DispatchKey::NestedTensorCPU)) {
    return &kNestedOnly;
  }
  if (name.starts_with("quantize") || absl::StrContains(name, "_quantized") ||
      only(DispatchKey::QuantizedCPU)) {
    return &kQuantizedOnly;
  }
  if (name.starts_with("to_mkldnn") || only(DispatchKey::MkldnnCPU)) {
    return &kMkldnnOnly;
  }
  return nullptr;
}

bool IsLayoutPlaceholder(const Rule& rule) { return rule.run == RefuseLayout; }

std::string_view OtherLayoutName(DispatchKeySet keys) {
  if (keys.has(DispatchKey::NestedTensor)) return kNestedOnly.name;
  if (keys.has(DispatchKey::Quantized)) return kQuantizedOnly.name;
  if (keys.has(DispatchKey::MkldnnCPU)) return kMkldnnOnly.name;
  if (keys.has_any(release::kNamedTensorKeys)) return "named";
  return kSparse;
}

void RunOtherLayout(const Operator& op, DispatchKeySet keys, Stack& stack) {
  const Plan& plan = op.plan();
  const Stack arguments = torch::jit::last(stack, plan.arguments.size()).vec();
  const DispatchKeySet requested = RequestedKeys(plan, arguments);
  if (const auto layout = OtherLayoutName(keys | requested);
      layout != kSparse) {
    ThrowUnsupported(
        {layout, " tensors are not supported: ", DescribeCall(op, arguments)});
  }
  if (op.handle().hasKernelForDispatchKey(DispatchKey::BackendSelect)) {
    keys = keys | requested;
  }
  if (!IsSparse(keys) && plan.rule != nullptr && plan.rule->reads_data) {
    return RunPlannedRule(op, stack);
  }
  try {
    RunSparse(op, CpuKey(keys), arguments, stack);
  } catch (...) {
    RethrowWithCall(op, arguments);
  }
  ForEachTensor(torch::jit::last(stack, plan.returns_written.size()),
                AdoptSparse);
}

}  // namespace faux::internal
