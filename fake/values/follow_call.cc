#include "fake/values/follow_call.h"

#include <algorithm>
#include <cstddef>
#include <optional>

#include "ATen/core/Generator.h"
#include "fake/internal/operator.h"
#include "fake/internal/run_rule.h"
#include "fake/internal/tensor.h"
#include "fake/sparse/sparse_tensor.h"
#include "fake/symbolic/plain_kernels.h"
#include "fake/values/dynamic_sizes.h"
#include "fake/values/known_values.h"
#include "fake/values/write_recipe.h"
#include "meta_kernels/errors.h"

namespace faux::internal {
namespace {

using Reason = Origin::Reason;

// Of the storages that a call wrote to or made.
void Forget(const Operator& op, Values arguments, Values results,
            Origin origin) {
  c10::SmallVector<const FakeStorage*, 8> old;
  const auto forget = [&](const at::Tensor& tensor) {
    if (FakeStorage* storage = StorageOf(tensor)) storage->Forget(origin);
  };
  ForEachInput(op, arguments, [&](const at::Tensor& tensor, Effect effect) {
    const bool written =
        effect == Effect::kUpdated || effect == Effect::kOverwritten;
    for (const at::Tensor& member : MembersOf(tensor)) {
      old.push_back(StorageOf(member));
      if (written) forget(member);
    }
    old.push_back(StorageOf(tensor));
    if (written) forget(tensor);
  });
  for (const c10::IValue& argument : arguments) {
    if (argument.isStorage()) {
      old.push_back(FakeStorage::Find(argument.toStorage()));
    }
  }
  std::ranges::sort(old);
  const auto forget_new = [&](const at::Tensor& tensor) {
    if (!std::ranges::binary_search(old, StorageOf(tensor))) forget(tensor);
  };
  ForEachTensor(results, [&](const at::Tensor& tensor) {
    std::ranges::for_each(MembersOf(tensor), forget_new);
    forget_new(tensor);
  });
}

// Empty if all that the call reads is known.
std::optional<Origin> UnknownInput(const Operator& op, Values arguments,
                                   bool from_constants) {
  std::optional<Origin> origin;
  if (std::ranges::any_of(arguments, IsSymbolic)) origin = Origin();
  ForEachInput(op, arguments, [&](const at::Tensor& tensor, Effect effect) {
    const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
    if (origin || (effect == Effect::kOverwritten && from_constants)) return;
    if (IsFake(impl) ? !HasKnownValues(impl) : !CanHaveValues(impl)) {
      origin = OriginOf(tensor);
    }
  });
  return origin;
}

bool IsSingleDraw(const Operator& op, Values arguments, Values results) {
  bool single = std::ranges::none_of(arguments, [](const c10::IValue& value) {
    return value.isGenerator() && !value.toGenerator().device().is_cpu();
  });
  ForEachTensor(results, [&](const at::Tensor& result) {
    single &=
        CanHaveValues(*result.unsafeGetTensorImpl()) && result.numel() == 1;
  });
  return single && op.plan().returns_tensors;
}

// For an operator such as item() or equal(), which returns no tensor.
void AnswerFromValues(const Operator& op, Values arguments, Stack& stack) {
  // Optimizers call item() at every step, and an exception is slow.
  if (!op.plan().rule->reads_data) {
    try {
      return RunPlannedRule(op, stack);
    } catch (const OwnError& error) {
      if (error.kind() != ErrorKind::kDataDependent) throw;
    }
  }
  const Stack results = CallOnValues(op, arguments);
  torch::jit::drop(stack, arguments.size());
  stack.insert(stack.end(), results.begin(), results.end());
}

// Why the results of a call on known inputs are unknown, if they are.
std::optional<Reason> Follow(const Operator& op, bool from_constants,
                             Values arguments, Values results) {
  if (op.plan().source == Source::kRandom &&
      !(from_constants && IsSingleDraw(op, arguments, results))) {
    return Reason::kRandom;
  }
  return WriteRecipe(op, arguments, results);
}

}  // namespace

void RunRuleWithValues(const Operator& op, bool from_constants, Stack& stack) {
  const Plan& plan = op.plan();
  const size_t first = stack.size() - plan.arguments.size();
  const c10::SmallVector<c10::IValue, 8> arguments(Values(stack).slice(first));
  std::optional<Origin> unknown =
      plan.source == Source::kNowhere
          ? OriginHere(op, Reason::kUninitialized)
          : UnknownInput(op, arguments, from_constants);
  if (!unknown && !plan.returns_tensors && !plan.writes) {
    return AnswerFromValues(op, arguments, stack);
  }
  {
    const KnownCall known(unknown || plan.writes ? nullptr : &op, arguments);
    RunPlannedRule(op, stack);
  }
  // Any storage that these take keeps its contents.
  if (plan.changes_layout_only) return;
  const Values results = Values(stack).slice(first);
  if (!unknown) {
    const auto reason = Follow(op, from_constants, arguments, results);
    if (reason) unknown = OriginHere(op, *reason);
  }
  if (unknown) Forget(op, arguments, results, *unknown);
}

void RunOpaque(const Operator& op, Stack& stack,
               absl::FunctionRef<void()> run) {
  const size_t first = stack.size() - op.plan().arguments.size();
  const c10::SmallVector<c10::IValue, 8> arguments(Values(stack).slice(first));
  run();
  Forget(op, arguments, Values(stack).slice(first),
         OriginHere(op, Reason::kOpaque));
}

}  // namespace faux::internal
