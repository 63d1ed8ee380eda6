#include "fake/dispatch/fake_state.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>

#include "base/check.h"
#include "c10/core/GradMode.h"
#include "fake/dispatch/mode_scope.h"
#include "fake/dispatch/operator.h"
#include "fake/dispatch/pytorch_fakes.h"
#include "fake/dispatch/run_kernel.h"
#include "fake/dispatch/run_rule.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"
#include "symbolic/node.h"

namespace faux::internal {
namespace {

bool NeedsTwin(const at::Tensor& tensor, const Slot& slot) {
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  if (IsFake(impl)) [[likely]] {
    return false;
  }
  if (HasOtherLayout(impl.key_set())) return !AdoptByMembers(tensor);
  return slot.written || !IsNumber(impl);
}

struct Inputs {
  c10::DispatchKeySet keys;
  bool need_twins = false;
  bool ask_for_other_layout = false;
  bool any_attachment = false;
};

Inputs Survey(const Plan& plan, Values arguments) {
  Inputs inputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Slot& slot = plan.arguments[i];
    if (slot.type == Slot::Type::kTensors) {
      ForEachTensor(arguments[i], [&](const at::Tensor& tensor) {
        inputs.need_twins |= NeedsTwin(tensor, slot);
        inputs.keys = inputs.keys | tensor.key_set();
        inputs.any_attachment |=
            AttachmentOf(*tensor.unsafeGetTensorImpl()) != nullptr;
      });
    } else if (slot.type == Slot::Type::kLayout) {
      inputs.ask_for_other_layout |= !RequestedKeys(plan, arguments).empty();
    } else if (slot.type == Slot::Type::kStorage) {
      inputs.need_twins |=
          !IsFake(*arguments[i].toStorage().unsafeGetStorageImpl());
    }
  }
  return inputs;
}

// PyTorch's Meta kernels take only PyTorch's own symbols.
bool HasOwnSymbol(const c10::IValue& value) {
  if (value.isList())
    return std::ranges::any_of(value.toListRef(), HasOwnSymbol);
  if (!value.isSymInt()) return IsSymbolic(value);
  return SymbolicNode::Find(*value.toSymInt().toSymNode()) != nullptr;
}

// Of a call with no fake tensor.
bool IsOnMetaDevice(const Operator& op, Values arguments) {
  std::optional<bool> asked;
  for (const c10::IValue& argument : arguments) {
    if (argument.isDevice()) asked = argument.toDevice().is_meta();
  }
  bool any = false;
  bool writes_data = false;
  for (size_t i = 0; !asked && i < arguments.size(); ++i) {
    ForEachTensor(arguments[i], [&](const at::Tensor& tensor) {
      any |= tensor.is_meta();
      writes_data |= !tensor.is_meta() && op.plan().arguments[i].written;
    });
  }
  return asked.value_or(any && !writes_data) &&
         std::ranges::none_of(arguments, HasOwnSymbol);
}

// The dispatcher refuses these before any kernel could look at an argument.
void CheckKernelExists(const Operator& op, c10::DispatchKeySet keys,
                       const Stack& stack) {
  FAUX_CHECK_IMPLEMENTED(op.plan().runs_without_tensors || !keys.empty(),
                         "no argument is a defined tensor in ",
                         DescribeCall(op.schema(), stack));
  FAUX_CHECK_IMPLEMENTED(
      op.plan().runs_on_cpu ||
          keys.highestBackendKey() != c10::BackendComponent::CPUBit,
      "the CPU has no kernel for ", DescribeCall(op.schema(), stack));
}

// A call on inference tensors alone passes autograd by. The calls that its
// composite kernel makes do not, and may give the result a history.
bool ShowsInnerCalls(const Operator& op, const Inputs& inputs,
                     const Stack& stack) {
  if (inputs.keys.has(c10::DispatchKey::ADInplaceOrView) ||
      !c10::GradMode::is_enabled() ||
      c10::impl::tls_is_dispatch_key_excluded(
          c10::DispatchKey::AutogradFunctionality) ||
      op.plan().returns_views || op.plan().writes) [[likely]] {
    return false;
  }
  bool requires_grad = false;
  ForEachTensor(torch::jit::last(stack, op.plan().arguments.size()),
                [&](const at::Tensor& tensor) {
                  requires_grad |= tensor.requires_grad();
                });
  return requires_grad && op.handle().hasKernelForDispatchKey(
                              c10::DispatchKey::CompositeExplicitAutograd);
}

FakeCall::Route RouteOf(const Operator& op, const Inputs& inputs,
                        const Stack& stack) {
  using enum FakeCall::Route;
  const Plan& plan = op.plan();
  if (inputs.ask_for_other_layout || HasOtherLayout(inputs.keys))
    return kOtherLayout;
  if (plan.follows_rule())
    return ShowsInnerCalls(op, inputs, stack) ? kComposite : kRule;
  if (plan.strategy == Strategy::kThirdParty) return kStandIn;
  return plan.strategy == Strategy::kPassBy ||
                 plan.strategy == Strategy::kUnsupported
             ? kElsewhere
             : kComposite;
}

void RunRoute(const FakeCall& call, c10::DispatchKeySet keys, Stack& stack) {
  const Operator& op = call.op;
  switch (call.route) {
    case FakeCall::Route::kRule:
      return RunPlannedRule(op, stack);
    case FakeCall::Route::kComposite:
      return RunComposite(op, stack);
    case FakeCall::Route::kStandIn:
      return RunThirdParty(op, stack);
    case FakeCall::Route::kOtherLayout:
      keys = call.keys |
             RequestedKeys(op.plan(),
                           torch::jit::last(stack, op.plan().arguments.size()));
      ThrowUnsupported({OtherLayoutName(keys), " tensors are not supported: ",
                        DescribeCall(op.schema(), stack)});
    case FakeCall::Route::kElsewhere:
      if (op.plan().strategy == Strategy::kPassBy)
        return PassOn(op, keys, stack);
      ThrowUnsupported(
          {"Faux has no rule for ", DescribeCall(op.schema(), stack)});
  }
}

void Offer(std::span<const std::shared_ptr<const Answerer>> answerers,
           const FakeCall& call, Stack& stack, absl::FunctionRef<void()> core) {
  if (answerers.empty()) return core();
  answerers.front()->Answer(
      call, stack, [&] { Offer(answerers.subspan(1), call, stack, core); });
}

void Run(const Mode& mode, const Operator& op, c10::DispatchKeySet keys,
         const Inputs& inputs, Stack& stack) {
  const Operator::UserRule own =
      op.has_user_rules() ? NextUserRule(op) : nullptr;
  const FakeCall call = {
      op,
      own != nullptr ? FakeCall::Route::kStandIn : RouteOf(op, inputs, stack),
      inputs.keys, inputs.any_attachment};
  if (call.route == FakeCall::Route::kRule)
    CheckKernelExists(op, inputs.keys, stack);
  Offer(mode.answerers(), call, stack, [&] {
    own != nullptr ? RunUserRule(op, *own, keys, stack)
                   : RunRoute(call, keys, stack);
  });
}

void RunObserved(std::span<StorageWatcher* const> observers, const Operator& op,
                 Stack& stack, absl::FunctionRef<void()> run) {
  if (observers.empty()) return run();
  static_cast<Observer*>(observers.front())->Observe(op, stack, [&] {
    RunObserved(observers.subspan(1), op, stack, run);
  });
}

}  // namespace

FakeState::FakeState(Options options)
    : inputs_(options.real_inputs, [this](const at::Tensor& real) {
        return AttachmentFor(real, /*literal=*/false);
      }) {
  real_inputs_ = &inputs_;
  device_profile_ = options.device_profile;
  symbols_ = std::move(options.symbols);
  answerers_ = std::move(options.answerers);
  if (options.observable) storages_ = StorageList::Make();
}

std::shared_ptr<const Attachment> FakeState::AttachmentFor(
    const at::Tensor& real, bool literal) const {
  for (const auto& answerer : answerers()) {
    if (auto attachment = answerer->AttachmentFor(real, literal))
      return attachment;
  }
  return nullptr;
}

at::Tensor FakeState::TwinOfLiteral(const at::Tensor& literal) const {
  at::Tensor twin = Twins().Of(literal);
  if (FakeStorage* storage = StorageOf(twin))
    storage->Attach(AttachmentFor(literal, /*literal=*/true));
  return twin;
}

bool FakeState::StaysReal(const Operator& op, Values arguments) const {
  // A question about real tensors, such as item(), has a real answer.
  if (!op.plan().returns_tensors && !op.plan().writes) {
    bool stale = false;
    ForEachTensor(arguments, [&](const at::Tensor& tensor) {
      stale |= real_inputs_->IsOverwritten(tensor);
    });
    return !stale;
  }
  // A kernel's work on the meta device stands for work on another.
  return is_users() && IsOnMetaDevice(op, arguments) && !IsInStandIn();
}

void FakeState::Handle(const Operator& op, c10::DispatchKeySet keys,
                       Stack& stack) {
  const Plan& plan = op.plan();
  const Values arguments = torch::jit::last(stack, plan.arguments.size());
  const Inputs inputs = Survey(plan, arguments);
  const bool all_real = !inputs.keys.has(c10::DispatchKey::Fake);
  if (all_real && StaysReal(op, arguments)) [[unlikely]] {
    const RealScope real;
    return PassOn(op, keys, stack);
  }
  if (all_real && plan.lifts_literal) [[unlikely]] {
    CheckOneKindOfFake(op, stack);
    stack.back() = TwinOfLiteral(stack.back().toTensor());
    return Handle(op, keys, stack);
  }
  if (inputs.need_twins) [[unlikely]] {
    CheckOneKindOfFake(op, stack);
    return inputs_.Replace(op, stack, NeedsTwin,
                           [&] { Handle(op, keys, stack); });
  }

  const auto run = [&] { Run(*this, op, keys, inputs, stack); };
  if (IsObserved()) [[unlikely]] {
    return RunObserved(StorageWatcher::OfThisThread(), op, stack, run);
  }
  run();
}

void FakeState::ReplaceRealInputs(const Operator& op, Stack& stack,
                                  absl::FunctionRef<void()> next) {
  const Values arguments = torch::jit::last(stack, op.plan().arguments.size());
  bool all_real = true;
  ForEachTensor(arguments, [&](const at::Tensor& tensor) {
    all_real &= !tensor.key_set().has(c10::DispatchKey::Fake);
  });
  if (all_real && (op.plan().lifts_literal || StaysReal(op, arguments)))
    return next();
  const auto wanted = [&](const at::Tensor& tensor, const Slot& slot) {
    const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
    return IsPlainReal(impl) &&
           (NeedsTwin(tensor, slot) || op.plan().returns_views ||
            inputs_.IsOverwritten(tensor));
  };
  inputs_.Replace(op, stack, wanted, next);
}

at::Tensor FakeState::FromTensor(const at::Tensor& tensor) {
  if (!tensor.defined() || IsFake(*tensor.unsafeGetTensorImpl())) return tensor;
  const ModeScope scope(shared_from_this());
  return inputs_.converter().Convert(tensor);
}

}  // namespace faux::internal
