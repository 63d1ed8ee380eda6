#include "meta_kernels/core/signature.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "base/check.h"
#include "meta_kernels/core/call.h"

namespace faux::internal {
namespace {

template <typename Enum>
Enum ExpectEnum(const Call& call, size_t index, const char* name, Enum end) {
  const int64_t number = Parameter<int64_t>(call, index);
  FAUX_CHECK(number >= 0 && number < static_cast<int64_t>(end), "argument ",
             index, " is ", number, ", which is not a ", name);
  return static_cast<Enum>(number);
}

}  // namespace

void ThrowUnexpectedArgument(const Call& call, size_t index) {
  FAUX_CHECK(!IsNone(call, index), "argument ", index,
             " must not be None or an undefined tensor");
  ThrowUnsupported({"the rule does not fit the schema at argument ", index});
}

[[gnu::flatten]] Dims ExpectDims(const Call& call, size_t index) {
  const Sizes dims = Parameter<Sizes>(call, index);
  for (const Size dim : dims) {
    FAUX_CHECK_INDEX(dim.is_plain(), dim, " is not a dimension");
  }
  return {reinterpret_cast<const int64_t*>(dims.data()), dims.size()};
}

Dtype ExpectDtype(const Call& call, size_t index) {
  return ExpectEnum(call, index, "dtype", Dtype::Undefined);
}

MemoryFormat ExpectMemoryFormat(const Call& call, size_t index) {
  return ExpectEnum(call, index, "memory format", MemoryFormat::NumOptions);
}

[[gnu::flatten]] FactoryOptions ExpectFactoryOptions(const Call& call,
                                                     size_t index) {
  // The hook has dealt with the layout, which follows the dtype.
  FactoryOptions options{
      .dtype = Parameter<std::optional<Dtype>>(call, index),
      .pin_memory =
          Parameter<std::optional<bool>>(call, index + 3).value_or(false)};
  if (!call.arguments[index + 2].is_none()) {
    options.device =
        ExpectArgument(call, index + 2, Argument::Kind::kDevice).device;
  }
  if (options.dtype && c10::isQIntType(*options.dtype)) {
    ThrowUnsupported({"quantized tensors are not supported"});
  }
  return options;
}

void AddResult(Results& results, TensorMeta&& tensor) {
  results.values.push_back({Results::Value::Kind::kTensor, 1});
  results.tensors.emplace_back(std::move(tensor));
}

void AddResult(Results& results, std::vector<TensorMeta>&& tensors) {
  results.values.push_back(
      {Results::Value::Kind::kTensorList, std::ssize(tensors)});
  for (TensorMeta& tensor : tensors) {
    results.tensors.push_back(std::move(tensor));
  }
}

void AddResult(Results& results, Size number) {
  results.values.push_back({Results::Value::Kind::kInteger, number});
}

void AddResult(Results& results, bool flag) {
  results.values.push_back({Results::Value::Kind::kBool, flag ? 1 : 0});
}

}  // namespace faux::internal
