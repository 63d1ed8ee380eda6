#include "fake/internal/known_values.h"

#include <algorithm>
#include <cstdint>
#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "c10/core/CPUAllocator.h"
#include "fake/internal/mode.h"
#include "fake/internal/operator.h"
#include "fake/internal/run_rule.h"
#include "fake/internal/tensor.h"
#include "fake/symbolic/plain_kernels.h"

namespace faux::internal {
namespace {

constexpr int64_t kMostBytes = 1024;
constexpr int64_t kMostElements = 1024;

// Real CPU calls that autograd, autocast and dispatch modes do not see.
class Backstage {
  RealScope real_;
  c10::impl::ExcludeDispatchKeyGuard hidden_{
      (c10::autograd_dispatch_keyset_with_ADInplaceOrView |
       c10::autocast_dispatch_keyset)
          .add(c10::DispatchKey::Python)};
};

// The data pointer stays null, and its context holds the values.
c10::DataPtr& Pocket(const at::Tensor& fake) {
  return fake.storage().unsafeGetStorageImpl()->_mutable_data_ptr_no_checks();
}

bool IsKnown(const at::Tensor& tensor) {
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  return !IsFake(impl) ||
         (HasKnownValues(impl) && !impl.has_symbolic_sizes_strides() &&
          tensor.numel() <= kMostElements);
}

// A real CPU tensor over the values of a known one.
at::Tensor Shadow(const at::Tensor& tensor) {
  if (!IsFake(*tensor.unsafeGetTensorImpl())) return tensor;
  at::Tensor real = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(*static_cast<c10::Storage*>(Pocket(tensor).get_context())),
      c10::DispatchKey::CPU, tensor.dtype());
  SetLayout(*real.unsafeGetTensorImpl(), MetaOf(tensor));
  real._set_conj(tensor.is_conj());
  real._set_neg(tensor.is_neg());
  return real;
}

// Whether the inputs' values decide those of the results.
bool IsReproducible(const Operator& op) {
  return !op.handle().hasTag(at::Tag::nondeterministic_seeded) &&
         !op.handle().hasTag(at::Tag::inplace_view) &&
         op.plan().out_count == 0 && !absl::StrContains(op.name(), "empty");
}

Stack Shadows(Values arguments) {
  Stack real;
  for (const c10::IValue& argument : arguments) {
    real.push_back(argument.isDevice() ? c10::Device(c10::kCPU)
                                       : MapTensors(argument, Shadow));
  }
  return real;
}

bool IsSmall(const at::Tensor& fake) {
  const c10::SymInt nbytes = fake.storage().sym_nbytes();
  return !fake.unsafeGetTensorImpl()->has_symbolic_sizes_strides() &&
         !nbytes.is_heap_allocated() && nbytes <= kMostBytes &&
         !fake.is_meta() && !fake._is_zerotensor();
}

// Runs the real kernel for the values of a call whose rule has succeeded.
bool Evaluate(const Operator& op, Values arguments, Values results) {
  std::vector<at::Tensor> fakes;
  bool all_small = true;
  bool any_new = op.plan().writes;
  ForEachTensor(results, [&](const at::Tensor& fake) {
    fakes.push_back(fake);
    all_small &= IsSmall(fake);
    any_new |= !IsKnown(fake);
  });
  if (!all_small) return false;
  if (!any_new) return true;
  Stack real = Shadows(arguments);
  try {
    const Backstage backstage;
    op.handle().callBoxed(real);
    size_t next = 0;
    ForEachTensor(Values(real), [&](const at::Tensor& result) {
      const at::Tensor& fake = fakes.at(next++);
      if (!IsKnown(fake)) RememberValues(fake, result);
    });
    return true;
  } catch (const std::exception&) {
    // The CPU may lack what the fake device has; the values are then unknown.
    return false;
  }
}

}  // namespace

void RememberValues(const at::Tensor& fake, const at::Tensor& real) {
  if (!IsSmall(fake) || !real.is_cpu() ||
      !fake.is_non_overlapping_and_dense() ||
      fake.nbytes() != fake.storage().nbytes()) {
    return;
  }
  auto* bytes = new c10::Storage(c10::Storage::use_byte_size_t(), fake.nbytes(),
                                 c10::GetCPUAllocator());
  Pocket(fake) = c10::DataPtr(
      nullptr, bytes,
      [](void* held) { delete static_cast<c10::Storage*>(held); },
      fake.device());
  try {
    const Backstage backstage;
    Shadow(fake).copy_(real);
  } catch (...) {
    Pocket(fake).clear();
    throw;
  }
}

void ForgetWrittenValues(const Operator& op, Values arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!op.plan().arguments[i].written) continue;
    ForEachTensor(arguments[i], [](const at::Tensor& tensor) {
      if (tensor.has_storage()) Pocket(tensor).clear();
    });
  }
}

void RunRuleOnKnownValues(const Operator& op, Stack& stack) {
  const Plan& plan = op.plan();
  const size_t first = stack.size() - plan.arguments.size();
  const Stack arguments = torch::jit::last(stack, plan.arguments.size()).vec();
  bool known =
      IsReproducible(op) && std::ranges::none_of(arguments, IsSymbolic);
  ForEachTensor(Values(arguments),
                [&](const at::Tensor& tensor) { known &= IsKnown(tensor); });
  if (known && !plan.returns_tensors && !plan.writes && plan.rule->reads_data) {
    Stack real = Shadows(arguments);
    const Backstage backstage;
    op.handle().callBoxed(real);
    stack.resize(first);
    stack.insert(stack.end(), real.begin(), real.end());
    return;
  }
  RunPlannedRule(op, stack);
  if (!known || !Evaluate(op, arguments, Values(stack).slice(first))) {
    ForgetWrittenValues(op, arguments);
  }
}

}  // namespace faux::internal
