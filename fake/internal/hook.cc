#include "fake/internal/hook.h"

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/core/dispatch/Dispatcher.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "c10/core/impl/PyInterpreterHooks.h"
#include "fake/cuda/device_guard.h"
#include "fake/internal/autograd_engine.h"
#include "fake/internal/data_access.h"
#include "fake/internal/fake_state.h"
#include "fake/internal/mode.h"
#include "fake/internal/operator.h"
#include "fake/internal/preconditions.h"
#include "fake/internal/pytorch_fakes.h"
#include "fake/internal/redirect.h"
#include "fake/internal/run_kernel.h"
#include "fake/internal/stack.h"
#include "fake/internal/tensor.h"
#include "fake/internal/typed_kernels.h"
#include "fake/symbolic/entry.h"
#include "fake/values/dynamic_sizes.h"
#include "meta_kernels/core/check.h"

namespace faux::internal {
namespace {

using c10::DispatchKey;
using c10::DispatchKeySet;

constexpr DispatchKeySet Below(DispatchKey key) {
  return {DispatchKeySet::FULL_AFTER, key};
}

// The mode of calls on fake tensors outside any mode. Backward formulas make
// real tensors there, which the user cannot help.
std::shared_ptr<Mode> ImplicitMode() {
  return std::make_shared<FakeState>(
      FakeModeOptions{.allow_real_inputs = IsInBackward()},
      FakeState::Owner::kCall);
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
  explicit HookKernel(const Operator& op) : op_(op), pytorch_(op) {}

  void operator()(const c10::OperatorHandle& handle, DispatchKeySet keys,
                  Stack* stack) {
    if (keys.has(DispatchKey::Python)) [[unlikely]] {
      CheckOneKindOfFake(op_, *stack);
      CallPython(handle, stack);
    } else if (Mode* mode = CurrentMode()) [[likely]] {
      mode->Handle(op_, keys, *stack);
    } else if (!pytorch_.TakeCall(keys, *stack)) {
      const ModeScope scope(ImplicitMode());
      CurrentMode()->Handle(op_, keys, *stack);
    }
  }

 private:
  const Operator& op_;
  const PyTorchFakeKernel pytorch_;
};

void EnterImplicitMode(const c10::OperatorHandle& op, DispatchKeySet keys,
                       Stack* stack) {
  const ModeScope scope(ImplicitMode());
  op.redispatchBoxed((keys & Below(kEntryKey)).add(DispatchKey::Fake), stack);
}

// Stands before a composite that trusts its input, or that may fail after it
// has written to one.
class ScreenKernel final : public c10::OperatorKernel {
 public:
  static bool IsNeeded(const c10::OperatorHandle& op) {
    return PreconditionOf(op.schema()) != nullptr ||
           (op.schema().name().starts_with("aten::") &&
            op.hasKernelForDispatchKey(
                DispatchKey::CompositeImplicitAutograd) &&
            op.schema().is_mutable());
  }

  ScreenKernel(const Operator& op, DispatchKey key) : op_(op), key_(key) {}

  void operator()(const c10::OperatorHandle& handle, DispatchKeySet keys,
                  Stack* stack) {
    const auto run = [&] {
      if (key_ == kEntryKey) return EnterImplicitMode(handle, keys, stack);
      handle.redispatchBoxed(keys & Below(key_), stack);
    };
    const bool is_real = key_ != kEntryKey && CurrentFakeCuda() == nullptr;
    is_real ? run() : RunScreened(op_, *stack, run);
  }

 private:
  const Operator& op_;
  const DispatchKey key_;
};

void HookAndContinue(const c10::OperatorHandle& op, DispatchKeySet keys,
                     Stack* stack) {
  InstallHook();
  op.redispatchBoxed(keys & Below(kUnhookedOperatorKey), stack);
}

// Never destroyed, since fake tensors may be in use until the process ends.
class OperatorTable {
 public:
  static OperatorTable& Get() {
    static auto* const table = new OperatorTable;
    return *table;
  }

  void HookNewOperators() {
    if (unhooked_count_.load(std::memory_order_acquire) == 0) return;
    const std::scoped_lock hooking(hooking_mutex_);
    std::vector<c10::OperatorName> names;
    {
      const std::scoped_lock lock(mutex_);
      names.swap(unhooked_);
    }
    for (const c10::OperatorName& name : names) Hook(name);
    unhooked_count_ -= names.size();
  }

  Operator* Find(std::string_view name) {
    const std::scoped_lock lock(mutex_);
    const auto found = operators_.find(name);
    return found == operators_.end() ? nullptr : found->second.get();
  }

  std::vector<const Operator*> StartingWith(std::string_view prefix) {
    const std::scoped_lock lock(mutex_);
    std::vector<const Operator*> found;
    for (auto entry = operators_.lower_bound(prefix);
         entry != operators_.end() && entry->first.starts_with(prefix);
         ++entry) {
      if (entry->second->handle().hasSchema()) {
        found.push_back(entry->second.get());
      }
    }
    return found;
  }

 private:
  // Runs with the dispatcher locked, so it only takes notes.
  class Listener final : public c10::OpRegistrationListener {
   public:
    explicit Listener(OperatorTable& table) : table_(table) {}

    void onOperatorRegistered(const c10::OperatorHandle& op) override {
      const std::scoped_lock lock(table_.mutex_);
      table_.unhooked_.push_back(op.operator_name());
      ++table_.unhooked_count_;
    }
    void onOperatorDeregistered(const c10::OperatorHandle& op) override {
      if (Operator* known = table_.Find(c10::toString(op.operator_name()))) {
        known->ForgetPlan();
      }
    }

   private:
    OperatorTable& table_;
  };

  OperatorTable() {
    InstallFakeCuda();
    RedirectDataAccess();
    InstallDynamicSizes();
    auto& dispatcher = c10::Dispatcher::singleton();
    registrations_.push_back(dispatcher.registerFallback(
        kEntryKey,
        c10::KernelFunction::makeFromBoxedFunction<EnterImplicitMode>(),
        "faux"));
    registrations_.push_back(dispatcher.registerFallback(
        kUnhookedOperatorKey,
        c10::KernelFunction::makeFromBoxedFunction<HookAndContinue>(), "faux"));
    registrations_.push_back(dispatcher.registerFallback(
        kSymbolicKey,
        c10::KernelFunction::makeFromBoxedFunction<EnterSymbolicCall>(),
        "faux"));
    registrations_.push_back(
        dispatcher.addRegistrationListener(std::make_unique<Listener>(*this)));
  }

  void Hook(const c10::OperatorName& name) {
    auto& dispatcher = c10::Dispatcher::singleton();
    const auto handle = dispatcher.findSchema(name);
    if (!handle || Find(c10::toString(name)) != nullptr) return;
    auto op = std::make_unique<Operator>(*handle);
    const auto add = [&](DispatchKey key, c10::KernelFunction kernel) {
      registrations_.push_back(dispatcher.registerImpl(
          name, key, std::move(kernel), std::nullopt, nullptr, "faux"));
    };
    add(DispatchKey::Fake,
        WithTypedKernel(*op, c10::BoxedKernel::makeFromFunctor(
                                 std::make_unique<HookKernel>(*op))));
    if (ScreenKernel::IsNeeded(*handle)) {
      for (const DispatchKey key : {kUnhookedOperatorKey, kEntryKey}) {
        add(key, c10::KernelFunction::makeFromBoxedKernel(
                     c10::BoxedKernel::makeFromFunctor(
                         std::make_unique<ScreenKernel>(*op, key))));
      }
    } else {
      add(kUnhookedOperatorKey, c10::KernelFunction::makeFallthrough());
    }
    const std::scoped_lock lock(mutex_);
    const std::string_view key = op->name();
    operators_.emplace(key, std::move(op));
  }

  // Held across calls into the dispatcher, which `mutex_` must never be.
  std::mutex hooking_mutex_;
  std::vector<c10::RegistrationHandleRAII> registrations_;
  std::mutex mutex_;
  std::vector<c10::OperatorName> unhooked_;
  std::atomic<size_t> unhooked_count_ = 0;
  std::map<std::string_view, std::unique_ptr<Operator>> operators_;
};

}  // namespace

void InstallHook() {
  OperatorTable::Get().HookNewOperators();
  ApplyRedirections();
}

Operator& FindOperator(std::string_view name) {
  InstallHook();
  Operator* op = OperatorTable::Get().Find(
      absl::StrCat(absl::StrContains(name, "::") ? "" : "aten::",
                   absl::StripSuffix(name, ".default")));
  FAUX_CHECK_VALUE(op != nullptr && op->handle().hasSchema(),
                   "there is no operator named '", name, "'");
  return *op;
}

std::vector<const Operator*> OverloadsOf(std::string_view name) {
  InstallHook();
  std::vector<const Operator*> found = OperatorTable::Get().StartingWith(name);
  std::erase_if(
      found, [&](const Operator* op) { return op->schema().name() != name; });
  return found;
}

std::vector<const Operator*> AllOperators() {
  InstallHook();
  return OperatorTable::Get().StartingWith("");
}

void PassOn(const Operator& op, DispatchKeySet keys, Stack& stack) {
  op.handle().redispatchBoxed(keys & Below(DispatchKey::Fake), &stack);
}

}  // namespace faux::internal
