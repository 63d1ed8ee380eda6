#include "fake/dispatch/operator.h"

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "torch_patches/keys.h"

namespace faux::internal {
namespace {

using c10::DispatchKey;
using c10::DispatchKeySet;

class DispatcherRegistration final : public Registration {
 public:
  explicit DispatcherRegistration(const c10::OperatorHandle& op) : op_(op) {}

  const c10::FunctionSchema& schema() const override { return op_.schema(); }
  bool HasTag(at::Tag tag) const override { return op_.hasTag(tag); }
  bool HasKernel(DispatchKey key) const override {
    return op_.hasKernelForDispatchKey(key);
  }
  bool ReachesKernel(DispatchKey key) const override {
    return op_.hasComputedKernelForDispatchKey(key);
  }
  const c10::FunctionSchema* FindSchema(
      const c10::OperatorName& name) const override {
    const auto other = c10::Dispatcher::singleton().findSchema(name);
    return other ? &other->schema() : nullptr;
  }

 private:
  const c10::OperatorHandle& op_;
};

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

}  // namespace

Operator::Operator(const c10::OperatorHandle& handle, Substitutes substitutes)
    : handle_(handle),
      name_(c10::toString(handle.operator_name())),
      substitutes_(substitutes) {}

bool Operator::HasDerivative() const {
  using enum DispatchKey;
  return std::ranges::any_of(
      std::array{Autograd, AutogradCPU, AutogradCUDA,
                 CompositeImplicitAutograd},
      [&](DispatchKey key) { return handle_.hasKernelForDispatchKey(key); });
}

const Plan& Operator::MakePlan() const {
  const std::scoped_lock lock(mutex_);
  if (plan_ == nullptr) {
    owned_plan_ =
        std::make_unique<const Plan>(PlanFor(DispatcherRegistration(handle_)));
    plan_ = owned_plan_.get();
  }
  return *owned_plan_;
}

std::vector<Operator::UserRule> Operator::user_rules() const {
  const std::scoped_lock lock(mutex_);
  return user_rules_;
}

void Operator::AddUserRule(UserRule rule) {
  const std::scoped_lock lock(mutex_);
  user_rules_.push_back(std::move(rule));
  has_user_rules_ = true;
}

void Operator::RemoveUserRule(const UserRule& rule) {
  const std::scoped_lock lock(mutex_);
  std::erase(user_rules_, rule);
  has_user_rules_ = !user_rules_.empty();
}

void CallBoxed(const Operator& op, Stack& stack) {
  std::optional<c10::impl::IncludeDispatchKeyGuard> symbolic;
  if (std::ranges::any_of(stack, IsSymbolic)) symbolic.emplace(kSymbolicKey);
  if (op.plan().out_count == 0) return op.handle().callBoxed(stack);
  // A boxed kernel with several outs drops them before it returns them.
  const Stack alive = stack;
  op.handle().callBoxed(stack);
}

bool RunSubstitute(SubstituteCode code, const Operator& op, Stack& stack) {
  if (code == nullptr) return false;
  const size_t count = op.schema().arguments().size();
  const MaybeResults results = code(op, torch::jit::last(stack, count));
  if (!results) return false;
  torch::jit::drop(stack, count);
  stack.insert(stack.end(), results->begin(), results->end());
  return true;
}

void PassOn(const Operator& op, c10::DispatchKeySet keys, Stack& stack) {
  constexpr c10::DispatchKeySet kBelowHook(c10::DispatchKeySet::FULL_AFTER,
                                           DispatchKey::Fake);
  op.handle().redispatchBoxed(keys & kBelowHook, &stack);
}

DispatchKeySet RequestedKeys(const Plan& plan, Values arguments) {
  if (plan.layout_index < 0) return {};
  const c10::IValue& layout = arguments[plan.layout_index];
  const c10::IValue& dtype = arguments[std::max(plan.layout_index - 1, 0)];
  if (dtype.isInt() && c10::isQIntType(dtype.toScalarType()))
    return DispatchKeySet(DispatchKey::Quantized);
  return layout.isNone() ? DispatchKeySet() : KeysOfLayout(layout.toLayout());
}

bool IsSymbolic(const c10::IValue& value) {
  if (value.isList()) return std::ranges::any_of(value.toListRef(), IsSymbolic);
  return value.isSymInt() || value.isSymFloat() || value.isSymBool();
}

}  // namespace faux::internal
