// Makes the calls that a composite's record lists, on tensors, so that autograd
// sees them.

#include <vector>

#include "base/errors.h"
#include "fake/dispatch/arguments.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/thread_caller.h"
#include "fake/substitutes/substitutes.h"
#include "fake/tensor/tensor.h"
#include "infer/branching_calls.h"
#include "infer/foreign_call.h"
#include "infer/symbolic_rule.h"

namespace faux::internal {
namespace {

class CallsOnTensors final : public BranchingCalls {
 public:
  using BranchingCalls::BranchingCalls;

  Stack Follow(const Plan& plan, Values values) const {
    const UnboxedArguments given(plan, values);
    const TranslatedArguments arguments(given.get(), translation_);
    table_ = TableOf(arguments.get());
    Results results;
    plan.composite->run(plan.composite->data, {arguments.get(), this}, results);
    translation_.Commit();
    Stack stack;
    for (const TensorMeta& result : results.tensors)
      stack.emplace_back(TensorOf(result));
    return stack;
  }

 private:
  static at::Tensor TensorOf(const TensorMeta& meta) {
    if (!meta.defined()) return {};
    auto* impl = static_cast<c10::TensorImpl*>(const_cast<void*>(meta.origin));
    return at::Tensor(
        c10::intrusive_ptr<c10::TensorImpl,
                           c10::UndefinedTensorImpl>::reclaim_copy(impl));
  }

  SymbolTable* table() const override { return table_; }

  void Run(InnerOperator& inner, c10::ArrayRef<Argument> arguments,
           Results& results) const override {
    // The call must find the guards so far in another solver.
    translation_.Commit();
    const Operator& op = FindOperator(inner.name);
    Stack stack =
        BoxedArguments(op.plan(), arguments, TensorOf,
                       [&](Size size) { return translation_.Out(size); });
    op.handle().callBoxed(stack);
    for (const c10::IValue& result : stack) {
      results.values.push_back({Results::Value::Kind::kTensor, 1});
      ForEachSize(results.tensors.emplace_back(
                      MetaOf(kept_.emplace_back(result.toTensor()))),
                  [&](Size& size) { size = translation_.In(size); });
      for (const Size size : results.tensors.back().sizes)
        translation_.NoteSize(size);
    }
  }

  mutable Translation translation_;
  mutable SymbolTable* table_ = nullptr;
  mutable std::vector<at::Tensor> kept_;
};

}  // namespace

MaybeResults MakeInnerCalls(const Operator& op, Values arguments) {
  if (op.plan().composite == nullptr) return std::nullopt;
  const Size::KeptSymbols kept;
  try {
    return CallsOnTensors(ThreadCaller()).Follow(op.plan(), arguments);
  } catch (const Declined&) {
    return std::nullopt;
  }
}

}  // namespace faux::internal
