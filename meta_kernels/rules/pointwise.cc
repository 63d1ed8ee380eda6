#include "meta_kernels/rules/pointwise.h"

#include <cstddef>

#include "meta_kernels/core/rule.h"

namespace faux::internal {
namespace {

Dtype CommonDtype(Operands operands, Promotion promotion) {
  if (promotion == Promotion::kNone) {
    for (const TensorMeta* operand : operands) {
      CheckSameDtype("an operand", *operand, "the first", *operands.front());
    }
    return operands.front()->dtype;
  }
  const Dtype common = ResultType(operands);
  return promotion == Promotion::kToFloat ? FloatIfIntegral(common) : common;
}

Dtype ResultDtype(Dtype common, Promotion promotion) {
  if (promotion == Promotion::kToBool) return kBool;
  return promotion == Promotion::kToReal ? c10::toRealValueType(common)
                                         : common;
}

void RunPointwise(const void* data, const Call& call, Results& results) {
  const auto& row = *static_cast<const Pointwise*>(data);
  c10::SmallVector<const TensorMeta*, 4> operands;
  c10::SmallVector<TensorMeta, 3> numbers;
  if (row.operands.empty()) {
    for (const Argument& argument : call.arguments) {
      for (const TensorMeta& tensor : argument.tensors()) {
        operands.push_back(&tensor);
      }
    }
  }
  for (const char digit : row.operands) {
    const size_t index = digit - '0';
    operands.push_back(call.arguments[index].kind == Argument::Kind::kScalar
                           ? &numbers.emplace_back(
                                 WrappedNumber(call.arguments[index].scalar()))
                           : &Parameter<TensorMeta>(call, index));
  }
  const Dtype common = CommonDtype(operands, row.promotion);
  if (row.check != nullptr) row.check(call, common);
  TensorMeta result =
      Elementwise(operands, common, ResultDtype(common, row.promotion));
  CheckKernelDtype(result.options(common), row.dtypes);
  AddResult(results, std::move(result));
}

}  // namespace

void AddPointwise(RuleRegistrar& rules, c10::ArrayRef<Pointwise> rows) {
  for (const Pointwise& row : rows) {
    Traits traits = kIteratorTraits;
    if (row.promotion == Promotion::kNone) traits.out_dtype = OutDtype::kSame;
    rules.Add({row.name, RunPointwise, &row, traits});
  }
}

}  // namespace faux::internal
