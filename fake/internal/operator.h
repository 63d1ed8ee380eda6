// What the hook knows of one operator, worked out once.

#ifndef FAUX_FAKE_INTERNAL_OPERATOR_H_
#define FAUX_FAKE_INTERNAL_OPERATOR_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "ATen/core/dispatch/Dispatcher.h"
#include "fake/internal/preconditions.h"
#include "fake/internal/stack.h"
#include "fake/values/effects.h"
#include "meta_kernels/core/registry.h"

namespace faux::internal {

// How a call on fake tensors gets its answer.
enum class Strategy : uint8_t {
  kRule,
  // Derived from the rule of the functional form.
  kInPlaceForm,
  kOutForm,
  // LibTorch's own composite kernel, whose calls come back to the hook.
  kDecompose,
  // The same for a kernel that autograd would decompose before the hook.
  kDecomposeImplicitly,
  // Outside ATen: the operator's own fake or Meta kernel.
  kForeign,
  // It neither takes nor returns a tensor.
  kPassBy,
  kUnsupported,
};

// What the schema says of one argument.
struct Slot {
  enum class Type : uint8_t {
    kTensors,
    kScalar,
    kScalars,
    kIntegers,
    kDoubles,
    kLayout,
    kStorage,
    kOther,
  };
  Type type = Type::kOther;
  bool written = false;
  Effect effect = Effect::kRead;
  // The N of bool[N].
  uint8_t flag_count = 0;
};

struct Plan {
  Strategy strategy = Strategy::kUnsupported;
  const Rule* rule = nullptr;
  Precondition precondition = nullptr;
  std::vector<Slot> arguments;
  // For each return, whether it is an argument that was written to.
  std::vector<uint8_t> returns_written;
  size_t out_count = 0;
  bool writes = false;
  bool returns_tensors = false;
  // lift_fresh: its real argument is a literal, such as torch.tensor([1, 2]).
  bool lifts_literal = false;
  Source source = Source::kInputs;
  // It needs the values of no tensor, or overwrites one.
  bool starts_values = false;
  // Such as t_, set_ and resize_.
  bool changes_layout_only = false;
  // Its rule may ask for a DynamicSize.
  bool dynamic_sizes = false;
  // Whether the dispatcher finds a real kernel if all tensors are on the CPU,
  // and if none is defined.
  bool runs_on_cpu = true;
  bool runs_without_tensors = true;
};

// One word for the user: "rule", "derived", "composite", "data-dependent",
// "no-tensors", "foreign" or "unsupported".
std::string_view StatusOf(const Plan& plan);

class Operator {
 public:
  using UserRule = std::shared_ptr<const c10::KernelFunction>;

  explicit Operator(const c10::OperatorHandle& handle);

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
  void CheckPrecondition(Values arguments) const {
    if (plan().precondition) plan().precondition({schema(), arguments});
  }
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
  mutable std::atomic<const Plan*> plan_ = nullptr;
  std::atomic<bool> has_user_rules_ = false;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<const Plan> owned_plan_;
  std::vector<UserRule> user_rules_;
};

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

#endif  // FAUX_FAKE_INTERNAL_OPERATOR_H_
