// Calls a typed rule with untyped arguments. Parameters follow the schema in
// order, and those at the end may be left out.
//
//   Schema                       Parameter
//   Tensor                       const TensorMeta&
//   Tensor?                      OptionalTensor
//   Tensor[], Tensor?[]          TensorList
//   SymInt, int                  Size, or int64_t for a dimension or an enum
//   SymInt[], int[]              Sizes, or Dims for dimensions
//   bool[N]                      Mask
//   bool, float, Scalar, str     bool, double, const Scalar&, std::string_view
//   float[], Scalar[]            c10::ArrayRef<double>, c10::ArrayRef<Scalar>
//   ScalarType, MemoryFormat     Dtype, MemoryFormat
//   Device                       Device
//   dtype, layout, device, pin   const FactoryOptions&
//   T?                           std::optional<T>
//   anything                     Unused
//   nothing                      const Environment&, const Context&,
//   DynamicSizes,
//                                or, for a composite, const InnerCalls&
//
// A rule returns TensorMeta, std::vector<TensorMeta>, Size, bool, a std::tuple
// of these, or nothing.

#ifndef FAUX_META_KERNELS_CORE_SIGNATURE_H_
#define FAUX_META_KERNELS_CORE_SIGNATURE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/emplace.h"
#include "c10/core/Layout.h"
#include "meta_kernels/core/call.h"
#include "meta_kernels/core/environment.h"
#include "meta_kernels/core/tensor_meta.h"

namespace faux::internal {

struct Unused {};

// Which gradients a backward operator is asked for.
class Mask {
 public:
  explicit Mask(Sizes flags) : flags_(flags) {}
  bool operator[](size_t index) const { return flags_.at(index) != 0; }

 private:
  Sizes flags_;
};

struct FactoryOptions {
  // The options asked for, with `fallback` where they are silent.
  Options Or(Options fallback) const {
    return {dtype.value_or(fallback.dtype), device.value_or(fallback.device)};
  }
  Options OrDefault() const { return Or({DefaultDtype(), c10::kCPU}); }

  std::optional<Dtype> dtype;
  std::optional<Device> device;
  bool pin_memory = false;
};

[[noreturn]] void ThrowUnexpectedArgument(const Call& call, size_t index);

// Argument `index`, which must be of `kind`.
inline const Argument& ExpectArgument(const Call& call, size_t index,
                                      Argument::Kind kind) {
  if (index >= call.arguments.size() || call.arguments[index].kind != kind) {
    ThrowUnexpectedArgument(call, index);
  }
  return call.arguments[index];
}

inline bool IsNone(const Call& call, size_t index) {
  return index < call.arguments.size() && call.arguments[index].is_none();
}

Dims ExpectDims(const Call& call, size_t index);
Dtype ExpectDtype(const Call& call, size_t index);
MemoryFormat ExpectMemoryFormat(const Call& call, size_t index);
FactoryOptions ExpectFactoryOptions(const Call& call, size_t index);

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

// How many of the schema's arguments a parameter takes.
template <typename T>
inline constexpr size_t kWidth = std::is_base_of_v<Context, T> ? 0 : 1;
template <>
inline constexpr size_t kWidth<FactoryOptions> = 4;
template <>
inline constexpr size_t kWidth<Environment> = 0;
template <>
inline constexpr size_t kWidth<DynamicSizes> = 0;

template <typename T>
[[gnu::always_inline]] inline decltype(auto) Parameter(const Call& call,
                                                       size_t index) {
  using enum Argument::Kind;
  const auto expect = [&](Argument::Kind kind) -> const Argument& {
    return ExpectArgument(call, index, kind);
  };
  if constexpr (std::is_same_v<T, TensorMeta>) {
    return expect(kTensor).tensor();
  } else if constexpr (std::is_same_v<T, OptionalTensor>) {
    return IsNone(call, index) ? nullptr : &expect(kTensor).tensor();
  } else if constexpr (kIsOptional<T>) {
    if (IsNone(call, index)) return T();
    return T(Parameter<typename T::value_type>(call, index));
  } else if constexpr (std::is_same_v<T, TensorList>) {
    return expect(kTensorList).tensors();
  } else if constexpr (std::is_same_v<T, Size>) {
    return Size(expect(kInteger).integer);
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return expect(kInteger).integer.value();
  } else if constexpr (std::is_same_v<T, bool>) {
    return expect(kInteger).integer != 0;
  } else if constexpr (std::is_same_v<T, double>) {
    return double{expect(kDouble).real};
  } else if constexpr (std::is_same_v<T, Scalar>) {
    return expect(kScalar).scalar();
  } else if constexpr (std::is_same_v<T, Sizes> || std::is_same_v<T, Mask>) {
    return T(expect(kIntegerList).template list<Size>());
  } else if constexpr (std::is_same_v<T, Dims>) {
    return ExpectDims(call, index);
  } else if constexpr (std::is_same_v<T, c10::ArrayRef<double>>) {
    return expect(kDoubleList).template list<double>();
  } else if constexpr (std::is_same_v<T, c10::ArrayRef<Scalar>>) {
    return expect(kScalarList).template list<Scalar>();
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    const auto text = expect(kString).template list<char>();
    return std::string_view(text.data(), text.size());
  } else if constexpr (std::is_same_v<T, Device>) {
    return Device(expect(kDevice).device);
  } else if constexpr (std::is_same_v<T, Dtype>) {
    return ExpectDtype(call, index);
  } else if constexpr (std::is_same_v<T, MemoryFormat>) {
    return ExpectMemoryFormat(call, index);
  } else if constexpr (std::is_same_v<T, FactoryOptions>) {
    return ExpectFactoryOptions(call, index);
  } else if constexpr (std::is_same_v<T, Environment>) {
    return call.context->environment();
  } else if constexpr (std::is_same_v<T, DynamicSizes>) {
    return DynamicSizes(*call.context);
  } else if constexpr (std::is_base_of_v<Context, T>) {
    return static_cast<const T&>(*call.context);
  } else {
    static_assert(std::is_same_v<T, Unused>, "not a parameter type of rules");
    return Unused();
  }
}

void AddResult(Results& results, TensorMeta&& tensor);
void AddResult(Results& results, std::vector<TensorMeta>&& tensors);
void AddResult(Results& results, Size number);
void AddResult(Results& results, bool flag);

template <typename... Ts>
void AddResult(Results& results, std::tuple<Ts...>&& values) {
  std::apply([&](Ts&... value) { (AddResult(results, std::move(value)), ...); },
             values);
}

// Has `make` build its tensor among the results, which spares a copy.
template <typename Make>
void EmplaceResult(Results& results, const Make& make) {
  Emplace(results.tensors, make);
  Emplace(results.values,
          [] { return Results::Value{Results::Value::Kind::kTensor, 1}; });
}

template <typename Result, typename... Parameters>
void CallTyped(Result (*rule)(Parameters...), const Call& call,
               Results& results) {
  constexpr auto kStarts = [] {
    std::array<size_t, sizeof...(Parameters) + 1> starts{};
    size_t next = 0;
    ((starts[next + 1] = starts[next] + kWidth<std::decay_t<Parameters>>,
      ++next),
     ...);
    return starts;
  }();
  [&]<size_t... kIndices>(std::index_sequence<kIndices...>) {
    const auto run = [&] {
      return rule(
          Parameter<std::decay_t<Parameters>>(call, kStarts[kIndices])...);
    };
    if constexpr (std::is_void_v<Result>) {
      run();
    } else if constexpr (std::is_same_v<Result, TensorMeta>) {
      EmplaceResult(results, run);
    } else {
      AddResult(results, run());
    }
  }(std::index_sequence_for<Parameters...>());
}

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_CORE_SIGNATURE_H_
