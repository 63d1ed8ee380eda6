// What the hook knows of one operator, worked out once.

#ifndef FAUX_FAKE_DISPATCH_OPERATOR_H_
#define FAUX_FAKE_DISPATCH_OPERATOR_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ATen/core/dispatch/Dispatcher.h"
#include "fake/tensor/locks.h"
#include "fake/tensor/stack.h"
#include "infer/plan.h"

namespace faux::internal {

class Operator;

// A substitute's code takes a call's arguments to its results. It gives none if
// LibTorch's own kernel is to run.
using MaybeResults = std::optional<Stack>;
using SubstituteCode = MaybeResults (*)(const Operator& op, Values arguments);

struct Substitutes {
  SubstituteCode on_fakes = nullptr;
  // Asked only where there may be symbols.
  SubstituteCode on_symbols = nullptr;
};

class Operator {
 public:
  using UserRule = std::shared_ptr<const c10::KernelFunction>;

  Operator(const c10::OperatorHandle& handle, Substitutes substitutes);

  const c10::OperatorHandle& handle() const { return handle_; }
  const c10::FunctionSchema& schema() const { return handle_.schema(); }
  // Like "aten::add.Tensor".
  const std::string& name() const { return name_; }

  // Whether it has an autograd kernel, or is made of operators that do.
  bool HasDerivative() const;

  const Plan& plan() const {
    const Plan* plan = plan_.load(std::memory_order_acquire);
    return plan != nullptr ? *plan : MakePlan();
  }
  const Substitutes& substitutes() const { return substitutes_; }

  // For when the operator is unloaded; another schema may take its name.
  void ForgetPlan() { plan_ = nullptr; }

  bool has_user_rules() const {
    return has_user_rules_.load(std::memory_order_relaxed);
  }
  // Oldest first.
  std::vector<UserRule> user_rules() const;
  void AddUserRule(UserRule rule);
  void RemoveUserRule(const UserRule& rule);

 private:
  const Plan& MakePlan() const;

  c10::OperatorHandle handle_;
  std::string name_;
  const Substitutes substitutes_;
  mutable std::atomic<const Plan*> plan_ = nullptr;
  std::atomic<bool> has_user_rules_ = false;
  mutable Mutex mutex_;
  mutable std::unique_ptr<const Plan> owned_plan_;
  std::vector<UserRule> user_rules_;
};

// The stack holds just the arguments, and afterwards just the results.
void CallBoxed(const Operator& op, Stack& stack);

// False, with the stack as it was, if `code` is null or declines.
bool RunSubstitute(SubstituteCode code, const Operator& op, Stack& stack);

// Continues a call with the kernels below the hook.
void PassOn(const Operator& op, c10::DispatchKeySet keys, Stack& stack);

// The keys of the layout that a factory is asked for. Empty if that is strided.
c10::DispatchKeySet RequestedKeys(const Plan& plan, Values arguments);

// Whether a number, or one in a list, is a symbol.
bool IsSymbolic(const c10::IValue& value);

// Calls `visit` with each tensor among the arguments, and its Effect.
template <typename Visit>
void ForEachInput(const Operator& op, Values arguments, const Visit& visit) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    ForEachTensor(arguments[i], [&](const at::Tensor& tensor) {
      visit(tensor, op.plan().arguments[i].effect);
    });
  }
}

}  // namespace faux::internal

#endif  // FAUX_FAKE_DISPATCH_OPERATOR_H_
