#include "fake/internal/fake_state.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "fake/internal/call_text.h"
#include "fake/internal/hook.h"
#include "fake/internal/layouts.h"
#include "fake/internal/operator.h"
#include "fake/internal/pytorch_fakes.h"
#include "fake/internal/run_kernel.h"
#include "fake/internal/run_rule.h"
#include "fake/internal/tensor.h"
#include "fake/profiling/recorder.h"
#include "fake/sparse/placeholders.h"
#include "fake/sparse/sparse_tensor.h"
#include "fake/symbols.h"
#include "fake/values/follow_call.h"
#include "fake/values/known_values.h"
#include "meta_kernels/core/check.h"

namespace faux::internal {
namespace {

bool NeedsTwin(const at::Tensor& tensor, const Slot& slot) {
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  if (IsFake(impl)) [[likely]] {
    return false;
  }
  if (HasOtherLayout(impl.key_set())) return !AdoptSparse(tensor);
  return slot.written || !IsNumber(impl);
}

at::Tensor TwinOfLiteral(const at::Tensor& literal) {
  at::Tensor twin = Twins().Of(literal);
  RememberLiteral(twin, literal);
  return twin;
}

struct Inputs {
  c10::DispatchKeySet keys;
  bool need_twins = false;
  bool ask_for_other_layout = false;
  bool any_contents = false;
};

Inputs Survey(const Plan& plan, Values arguments) {
  Inputs inputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Slot& slot = plan.arguments[i];
    if (slot.type == Slot::Type::kTensors) {
      ForEachTensor(arguments[i], [&](const at::Tensor& tensor) {
        inputs.need_twins |= NeedsTwin(tensor, slot);
        inputs.keys = inputs.keys | tensor.key_set();
        inputs.any_contents |= HasContents(*tensor.unsafeGetTensorImpl());
      });
    } else if (slot.type == Slot::Type::kLayout) {
      inputs.ask_for_other_layout |=
          AsksForQuantized(arguments, i) ||
          (!arguments[i].isNone() && arguments[i].toLayout() != c10::kStrided);
    } else if (slot.type == Slot::Type::kStorage) {
      inputs.need_twins |=
          !IsFake(*arguments[i].toStorage().unsafeGetStorageImpl());
    }
  }
  return inputs;
}

// The dispatcher refuses these before any kernel could look at an argument.
void CheckKernelExists(const Operator& op, c10::DispatchKeySet keys,
                       const Stack& stack) {
  FAUX_CHECK_IMPLEMENTED(op.plan().runs_without_tensors || !keys.empty(),
                         "no argument is a defined tensor in ",
                         DescribeCall(op, stack));
  FAUX_CHECK_IMPLEMENTED(
      op.plan().runs_on_cpu ||
          keys.highestBackendKey() != c10::BackendComponent::CPUBit,
      "the CPU has no kernel for ", DescribeCall(op, stack));
}

void Run(const Operator& op, c10::DispatchKeySet keys, const Inputs& inputs,
         bool keeps_values, Stack& stack) {
  if (op.has_user_rules()) [[unlikely]] {
    if (RunUserRule(op, keys, stack)) return;
  }
  if (inputs.ask_for_other_layout || HasOtherLayout(inputs.keys)) [[unlikely]] {
    return RunOpaque(op, stack,
                     [&] { RunOtherLayout(op, inputs.keys, stack); });
  }
  switch (op.plan().strategy) {
    case Strategy::kRule:
    case Strategy::kInPlaceForm:
    case Strategy::kOutForm:
      CheckKernelExists(op, inputs.keys, stack);
      return inputs.any_contents || (keeps_values && op.plan().starts_values)
                 ? RunRuleWithValues(op, keeps_values, stack)
                 : RunPlannedRule(op, stack);
    case Strategy::kDecompose:
    case Strategy::kDecomposeImplicitly:
      return RunComposite(op, stack);
    case Strategy::kForeign:
      return RunForeign(op, stack);
    case Strategy::kPassBy:
      return PassOn(op, keys, stack);
    case Strategy::kUnsupported:
      ThrowUnsupported({"Faux has no rule for ", DescribeCall(op, stack)});
  }
}

}  // namespace

FakeState::FakeState(const FakeModeOptions& options, Owner owner)
    : allow_real_inputs_(options.allow_real_inputs),
      keeps_values_(owner != Owner::kEngine && options.symbols == nullptr),
      cuda_(options.cuda),
      size_hint_(options.size_hint),
      symbols_(options.symbols != nullptr ? options.symbols->internal_table()
                                          : nullptr),
      storages_(owner == Owner::kUser ? StorageList::Make() : nullptr),
      converter_(keeps_values_) {}

void FakeState::Handle(const Operator& op, c10::DispatchKeySet keys,
                       Stack& stack) {
  const Plan& plan = op.plan();
  const Inputs inputs =
      Survey(plan, torch::jit::last(stack, plan.arguments.size()));
  const bool all_real = !inputs.keys.has(c10::DispatchKey::Fake);
  if (all_real && !plan.returns_tensors && !plan.writes) [[unlikely]] {
    // A question about real tensors, such as item(), has a real answer.
    const RealScope real;
    return PassOn(op, keys, stack);
  }
  if (inputs.need_twins || (all_real && plan.lifts_literal)) [[unlikely]] {
    return HandleRealInputs(op, keys, stack);
  }
  const auto run = [&] { Run(op, keys, inputs, keeps_values_, stack); };
  if (StorageWatcher::AnyActive()) [[unlikely]] {
    return RunRecorded(op, stack, run);
  }
  run();
}

void FakeState::HandleRealInputs(const Operator& op, c10::DispatchKeySet keys,
                                 Stack& stack) {
  const Plan& plan = op.plan();
  CheckOneKindOfFake(op, stack);
  const size_t first = stack.size() - plan.arguments.size();
  std::vector<std::pair<at::Tensor, at::Tensor>> written;
  for (size_t i = 0; i < plan.arguments.size(); ++i) {
    const auto admit = [&] {
      FAUX_CHECK(
          allow_real_inputs_, "argument '", op.schema().arguments()[i].name(),
          "' of ", op.name(),
          " is real, among fake tensors. Convert it with FromTensor ",
          "(from_tensor in Python), or set allow_real_inputs. The call: ",
          DescribeCall(op, stack));
    };
    c10::IValue& argument = stack[first + i];
    if (argument.isStorage()) {
      if (IsFake(*argument.toStorage().unsafeGetStorageImpl())) continue;
      admit();
      argument = converter_.TwinOf(argument.toStorage());
    }
    argument = MapTensors(argument, [&](const at::Tensor& tensor) {
      if (plan.lifts_literal) return TwinOfLiteral(tensor);
      if (!NeedsTwin(tensor, plan.arguments[i])) return tensor;
      admit();
      if (!plan.arguments[i].written) return FromTensor(tensor);
      converter_.ForgetValues(tensor);
      // A throwaway twin, since the real tensor cannot follow a change.
      return written.emplace_back(tensor, Twins().Of(tensor)).second;
    });
  }
  Handle(op, keys, stack);
  for (const auto& [real, twin] : written) {
    FAUX_CHECK(SameLayout(real, twin), op.name(), " would change the real ",
               MetaOf(real), " to ", MetaOf(twin),
               "; convert it with FromTensor first");
    for (size_t i = first; i < stack.size(); ++i) {
      if (stack[i].isTensor() && stack[i].toTensor().is_same(twin)) {
        stack[i] = real;
      }
    }
  }
}

at::Tensor FakeState::FromTensor(const at::Tensor& tensor) {
  if (!tensor.defined() || faux::IsFake(tensor)) return tensor;
  const ModeScope scope(shared_from_this());
  return converter_.Convert(tensor);
}

}  // namespace faux::internal
