// Rules of your own. A rule has its operator's C++ signature, receives fake
// tensors, and returns fake tensors that it makes with ordinary operators.
//
//   const faux::RuleRegistration registration = faux::RegisterRule(
//       "mylib::double_rows", [](const at::Tensor& x) {
//         return x.new_empty({2 * x.size(0), x.size(1)});
//       });

#ifndef FAUX_FAKE_REGISTER_RULE_H_
#define FAUX_FAKE_REGISTER_RULE_H_

#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "ATen/core/boxing/KernelFunction.h"
#include "ATen/core/function_schema.h"
#include "ATen/core/op_registration/infer_schema.h"

namespace faux {

// The rule holds, on all threads, until the last copy of this is destroyed.
class [[nodiscard]] RuleRegistration {
 public:
  explicit RuleRegistration(std::shared_ptr<void> remover)
      : remover_(std::move(remover)) {}

 private:
  std::shared_ptr<void> remover_;
};

namespace internal {

// `inferred` is the rule's signature, or null for a boxed rule.
RuleRegistration RegisterKernel(std::string_view op, c10::KernelFunction kernel,
                                const c10::FunctionSchema* inferred);

}  // namespace internal

// `op` is like "mylib::name" or "aten::add.Tensor". The newest rule for an
// operator goes before older ones, Faux's own and its Meta kernel; by calling
// the operator, it reaches the next of these. Throws c10::Error if there is no
// such operator, or if the signature does not fit it.
template <typename Function>
RuleRegistration RegisterRule(std::string_view op, Function rule) {
  using Signature = typename c10::guts::infer_function_traits_t<
      std::remove_pointer_t<Function>>::func_type;
  const c10::FunctionSchema inferred =
      c10::inferFunctionSchemaFlattenedReturns<Signature>();
  if constexpr (std::is_pointer_v<Function>) {
    return internal::RegisterKernel(
        op, c10::KernelFunction::makeFromUnboxedRuntimeFunction(rule),
        &inferred);
  } else {
    return internal::RegisterKernel(
        op, c10::KernelFunction::makeFromUnboxedLambda(std::move(rule)),
        &inferred);
  }
}

}  // namespace faux

#endif  // FAUX_FAKE_REGISTER_RULE_H_
