#include "fake/dispatch/kernels.h"

#include <memory>
#include <optional>

#include "absl/strings/strip.h"
#include "c10/core/impl/PyInterpreterHooks.h"
#include "fake/dispatch/autograd_engine.h"
#include "fake/dispatch/fake_state.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/mode.h"
#include "fake/dispatch/plain_kernels.h"
#include "fake/dispatch/pytorch_fakes.h"
#include "fake/dispatch/real_inputs.h"
#include "fake/dispatch/run_kernel.h"
#include "fake/dispatch/typed_kernels.h"
#include "fake/dispatch/wiring.h"
#include "symbolic/operator_scope.h"
#include "torch_patches/keys.h"

namespace faux::internal {

namespace {

using c10::DispatchKey;
using c10::DispatchKeySet;

constexpr DispatchKeySet Below(DispatchKey key) {
  return {DispatchKeySet::FULL_AFTER, key};
}

// The mode of calls on fake tensors outside any mode. Backward formulas make
// real tensors there, which the user cannot help.
std::shared_ptr<Mode> ImplicitMode(Refresh refresh) {
  refresh();
  return Wiring::Get().make_mode(ModeOwner::kCall,
                                 /*allow_real_inputs=*/IsInBackward());
}

// Where the Python key is below ours, its own fallback would switch ours off
// for whatever a dispatch mode or a tensor subclass goes on to call.
void CallPython(const c10::OperatorHandle& op, Stack* stack) {
  constexpr DispatchKeySet kAbovePython =
      (DispatchKeySet(DispatchKeySet::FULL) ^
       Below(DispatchKey::Python).add(DispatchKey::Python)) -
      DispatchKeySet({DispatchKey::Fake, kUnhookedOperatorKey});
  const c10::impl::ExcludeDispatchKeyGuard guard(kAbovePython);
  (*c10::impl::getGlobalPyInterpreter())->dispatch(op, stack);
}

class HookKernel final : public c10::OperatorKernel {
 public:
  HookKernel(const Operator& op, Refresh refresh)
      : op_(op), refresh_(refresh), pytorch_(op) {}

  void operator()(const c10::OperatorHandle& handle, DispatchKeySet keys,
                  Stack* stack) {
    if (keys.has(DispatchKey::Python)) [[unlikely]] {
      CheckOneKindOfFake(op_, *stack);
      CallPython(handle, stack);
    } else if (Mode* mode = CurrentMode()) [[likely]] {
      mode->Handle(op_, keys, *stack);
    } else if (ThreadSettings::Repair() && !HasFakeArgument(op_, *stack)) {
      PassOn(op_, keys, *stack);
    } else if (!pytorch_.TakeCall(keys, *stack)) {
      const InnerModeScope scope(ImplicitMode(refresh_));
      CurrentMode()->Handle(op_, keys, *stack);
    }
  }

 private:
  const Operator& op_;
  const Refresh refresh_;
  const PyTorchFakeKernel pytorch_;
};

// Whether a composite trusts its input, or may fail after it has written to
// one.
bool NeedsScreening(const c10::OperatorHandle& op, const OperatorFacts& facts) {
  return facts.precondition != nullptr ||
         (op.schema().name().starts_with("aten::") &&
          op.hasKernelForDispatchKey(DispatchKey::CompositeImplicitAutograd) &&
          op.schema().is_mutable());
}

// Stands above autograd, where composites have not yet decomposed. On kEntryKey
// it starts the mode of a call outside any, or replaces real inputs.
class EntryKernel final : public c10::OperatorKernel {
 public:
  // `op` is null for a fallback.
  EntryKernel(DispatchKey key, Refresh refresh, const Operator* op,
              bool screens)
      : key_(key), refresh_(refresh), op_(op), screens_(screens) {}

  void operator()(const c10::OperatorHandle& handle, DispatchKeySet keys,
                  Stack* stack) {
    if (key_ == kEntryKey && c10::impl::tls_is_dispatch_key_included(key_))
      return RunInMode(handle, keys & Below(key_), *stack);
    const auto run = [&] { Run(handle, keys & Below(key_), *stack); };
    const bool is_fake = key_ == kEntryKey || CurrentDeviceProfile() != nullptr;
    screens_&& is_fake ? RunScreened(*op_, *stack, run) : run();
  }

 private:
  // Only a mode that replaces real inputs early includes kEntryKey.
  static void RunInMode(const c10::OperatorHandle& handle, DispatchKeySet keys,
                        Stack& stack) {
    if (ThreadSettings::Repair()) return handle.callBoxed(stack);
    const auto next = [&] { handle.redispatchBoxed(keys, &stack); };
    bool any_real = false;
    ForEachTensor(torch::jit::last(stack, handle.schema().arguments().size()),
                  [&](const at::Tensor& tensor) {
                    any_real |=
                        IsPlainReal(*tensor.unsafeGetTensorImpl()) &&
                        !tensor.unsafeGetTensorImpl()->is_wrapped_number();
                  });
    auto* mode = any_real ? dynamic_cast<FakeState*>(CurrentMode()) : nullptr;
    if (mode == nullptr) return next();
    mode->ReplaceRealInputs(FindOperator(c10::toString(handle.operator_name())),
                            stack, next);
  }

  void Run(const c10::OperatorHandle& handle, DispatchKeySet keys,
           Stack& stack) const {
    std::optional<InnerModeScope> scope;
    if (key_ == kEntryKey) {
      scope.emplace(ImplicitMode(refresh_));
      keys = keys.add(DispatchKey::Fake);
    } else if (op_ == nullptr) {
      refresh_();
    }
    if (op_ == nullptr ||
        !RunSubstitute(op_->substitutes().on_fakes, *op_, stack))
      handle.redispatchBoxed(keys, &stack);
  }

  const DispatchKey key_;
  const Refresh refresh_;
  const Operator* const op_;
  const bool screens_;
};

// Also above autograd. A call on symbols gets its name for guards here, and a
// composite that cannot take symbols gives way to one that can.
class SymbolsKernel final : public c10::OperatorKernel {
 public:
  // `op` is null for the fallback.
  explicit SymbolsKernel(const Operator* op) : op_(op) {}

  void operator()(const c10::OperatorHandle& handle, DispatchKeySet keys,
                  Stack* stack) {
    keys = keys & Below(kSymbolicKey);
    std::optional<OperatorScope> scope;
    if (op_ == nullptr || !op_->plan().facts->runs_backward)
      scope.emplace(handle.operator_name());
    // Autocast calls the operator again. The other composites have derivatives
    // of their own, and give way only at the hook.
    const bool decomposes_next =
        op_ != nullptr && op_->substitutes().on_symbols != nullptr &&
        !keys.has_any(c10::autocast_dispatch_keyset) &&
        handle.hasKernelForDispatchKey(DispatchKey::CompositeImplicitAutograd);
    if (decomposes_next &&
        RunSubstitute(op_->substitutes().on_symbols, *op_, *stack))
      return;
    SpecializeIfRefused(*stack, handle.schema().arguments().size(),
                        [&] { handle.redispatchBoxed(keys, stack); });
  }

 private:
  const Operator* const op_;
};

template <typename Kernel, typename... Arguments>
c10::KernelFunction Boxed(Arguments... arguments) {
  return c10::KernelFunction::makeFromBoxedFunctor(
      std::make_unique<Kernel>(arguments...));
}

}  // namespace

std::vector<KeyedKernel> KernelsFor(const Operator& op, Refresh refresh) {
  std::vector<KeyedKernel> kernels = {
      {DispatchKey::Fake,
       WithTypedKernel(op, c10::BoxedKernel::makeFromFunctor(
                               std::make_unique<HookKernel>(op, refresh)))}};
  // Its plan waits for the first call, since its kernels may be yet to come.
  const OperatorFacts& facts = FactsOf(absl::StripPrefix(op.name(), "aten::"));
  const bool screens = NeedsScreening(op.handle(), facts);
  if (screens || op.substitutes().on_fakes != nullptr) {
    for (const DispatchKey key : {kUnhookedOperatorKey, kEntryKey}) {
      kernels.push_back({key, Boxed<EntryKernel>(key, refresh, &op, screens)});
    }
  } else {
    kernels.push_back(
        {kUnhookedOperatorKey,
         ShortcutKernel(op).value_or(c10::KernelFunction::makeFallthrough())});
  }
  if (op.substitutes().on_symbols != nullptr || facts.runs_backward) {
    kernels.push_back({kSymbolicKey, Boxed<SymbolsKernel>(&op)});
  }
  return kernels;
}

std::vector<KeyedKernel> Fallbacks(Refresh refresh) {
  std::vector<KeyedKernel> kernels = {
      {kSymbolicKey, Boxed<SymbolsKernel>(nullptr)}};
  for (const DispatchKey key : {kUnhookedOperatorKey, kEntryKey}) {
    kernels.push_back(
        {key, Boxed<EntryKernel>(key, refresh, nullptr, /*screens=*/false)});
  }
  return kernels;
}

}  // namespace faux::internal
