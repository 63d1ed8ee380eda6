// Rules of your own. A rule has its operator's C++ signature, receives fake
// tensors, and returns fake tensors that it makes with ordinary operators.
//
//   const faux::RuleRegistration registration = faux::RegisterRule(
//       "mylib::double_rows", [](const at::Tensor& x) {
//         return x.new_empty({2 * x.size(0), x.size(1)});
//       });

#ifndef FAUX_FAKE_REGISTER_RULE_H_
#define FAUX_FAKE_REGISTER_RULE_H_

#include <cstdint>
#include <memory>
#include <optional>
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

void CheckSignature(std::string_view op, const c10::FunctionSchema& inferred);

// Throws c10::Error if there is no such operator, or if `function` does not
// fit.
template <typename Function>
c10::KernelFunction KernelFor(std::string_view op, Function function) {
  using Signature = typename c10::guts::infer_function_traits_t<
      std::remove_pointer_t<Function>>::func_type;
  CheckSignature(op, c10::inferFunctionSchemaFlattenedReturns<Signature>());
  if constexpr (std::is_pointer_v<Function>) {
    return c10::KernelFunction::makeFromUnboxedRuntimeFunction(function);
  } else {
    return c10::KernelFunction::makeFromUnboxedLambda(std::move(function));
  }
}

RuleRegistration RegisterKernel(std::string_view op,
                                c10::KernelFunction kernel);

}  // namespace internal

// `op` is like "mylib::name" or "aten::add.Tensor". The newest rule for an
// operator goes before older ones, Faux's own and its Meta kernel; by calling
// the operator, it reaches the next of these. Throws c10::Error if there is no
// such operator, or if the signature does not fit it.
template <typename Function>
RuleRegistration RegisterRule(std::string_view op, Function rule) {
  return internal::RegisterKernel(op, internal::KernelFor(op, std::move(rule)));
}

// For a rule or a Meta kernel: a size that depends on values. In FakeMode it
// raises DataDependentError. CrossRef and audits check all else of the result.
c10::SymInt NewDynamicSize(int64_t min = 0,
                           std::optional<int64_t> max = std::nullopt);

}  // namespace faux

#endif  // FAUX_FAKE_REGISTER_RULE_H_
