#include "fake/sparse/sparse_calls.h"

#include <string_view>
#include <utility>

#include "ATen/ops/_embedding_bag_sparse_backward.h"
#include "ATen/ops/empty_like.h"
#include "absl/strings/strip.h"
#include "base/check.h"
#include "c10/core/DeviceGuard.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/operator.h"
#include "fake/dispatch/run_rule.h"
#include "fake/sparse/operators.h"
#include "fake/sparse/sparse_tensor.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/device.h"
#include "fake/tensor/tensor.h"

namespace faux::internal {
namespace {

using c10::DispatchKey;
using c10::DispatchKeySet;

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

void RunSparseCall(const Operator& op, DispatchKeySet keys, Stack& stack) {
  const Plan& plan = op.plan();
  const Stack arguments = torch::jit::last(stack, plan.arguments.size()).vec();
  const DispatchKeySet requested = RequestedKeys(plan, arguments);
  if (op.handle().hasKernelForDispatchKey(DispatchKey::BackendSelect)) {
    keys = keys | requested;
  }
  if (!IsSparse(keys) && plan.rule != nullptr && plan.rule->reads_data) {
    return RunPlannedRule(op, stack);
  }
  try {
    RunSparse(op, CpuKey(keys), arguments, stack);
  } catch (...) {
    RethrowWithCall(op.schema(), arguments);
  }
  ForEachTensor(torch::jit::last(stack, plan.returns_written.size()),
                AdoptByMembers);
}

// A rule has no way to give a sparse result.
bool AnswerSparseBagGradient(const Operator& op, Stack& stack) {
  static const Operator& kBackward =
      FindOperator("aten::_embedding_bag_backward");
  if (&op != &kBackward) return false;
  const Values given = torch::jit::last(stack, op.plan().arguments.size());
  if (!given[9].toBool()) return false;
  const at::Tensor& indices = given[1].toTensor();
  const at::Tensor& bags = given[3].toTensor();
  at::Tensor gradient = at::_embedding_bag_sparse_backward_symint(
      given[0].toTensor(), indices, given[2].toTensor(),
      bags.sym_numel() == 0 ? at::empty_like(indices) : bags,
      given[4].toTensor(), given[6].toSymInt(), given[7].toBool(),
      given[8].toInt(), given[10].toOptional<at::Tensor>(), given[11].toInt());
  torch::jit::drop(stack, given.size());
  stack.emplace_back(std::move(gradient));
  return true;
}

class SparseCalls final : public Answerer {
 public:
  void Answer(const FakeCall& call, Stack& stack,
              absl::FunctionRef<void()> next) const override {
    if (AnswerSparseBagGradient(call.op, stack)) return;
    if (call.route != FakeCall::Route::kOtherLayout) return next();
    const Plan& plan = call.op.plan();
    const DispatchKeySet keys =
        call.keys |
        RequestedKeys(plan, torch::jit::last(stack, plan.arguments.size()));
    const bool only_sparse = !HasOtherLayout(
        keys - DispatchKeySet({DispatchKey::Sparse, DispatchKey::SparseCsr}));
    only_sparse ? RunSparseCall(call.op, call.keys, stack) : next();
  }
};

}  // namespace

const Answerer& SparseAnswerer() {
  static const auto* const answerer = new SparseCalls;
  return *answerer;
}

}  // namespace faux::internal
