// Says which calls one of LibTorch's composite kernels makes, so that they can
// be followed on metadata. Each is answered by its operator's one rule. On
// tensors LibTorch's own kernel runs, unless the operator's substitute is to
// make these calls.
//
//   TensorMeta ViewAs(const InnerCalls& inner, const TensorMeta& self,
//                     const TensorMeta& other) {
//     return inner.Call<"view">(self, Sizes(other.sizes));
//   }
//
// A composite need not cover every input. Where it declines, LibTorch's kernel
// runs on fake tensors, and also words the error for an invalid call.

#ifndef FAUX_META_KERNELS_CORE_INNER_CALLS_H_
#define FAUX_META_KERNELS_CORE_INNER_CALLS_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <string_view>

#include "c10/util/FunctionRef.h"
#include "meta_kernels/core/call.h"

namespace faux::internal {

// An operator that a composite calls, and where the caller remembers its
// lookup.
struct InnerOperator {
  std::string_view name;
  std::atomic<const void*> found = nullptr;
};

template <size_t kLength>
struct OperatorLiteral {
  // NOLINTNEXTLINE(google-explicit-constructor): it stands for a literal.
  constexpr OperatorLiteral(const char (&name)[kLength]) {
    std::copy_n(name, kLength, text);
  }

  char text[kLength];
};

class InnerCalls : public Context {
 public:
  // Each of these takes all the arguments of the schema.
  template <OperatorLiteral kName, typename... Values>
  void CallForAll(Results& results, const Values&... values) const {
    static constinit InnerOperator op = {kName.text};
    Run(op, std::array{ArgumentOf(values)...}, results);
  }

  // Returns the first result.
  template <OperatorLiteral kName, typename... Values>
  TensorMeta Call(const Values&... values) const {
    Results results;
    CallForAll<kName>(results, values...);
    // Its views would be taken for the input too.
    results.tensors[0].same_tensor = false;
    return results.tensors[0];
  }

  // For a family of composites that pass their arguments on.
  virtual void Run(InnerOperator& op, c10::ArrayRef<Argument> arguments,
                   Results& results) const = 0;

  // For a branch on sizes. With symbols, it guards the answer and not the way
  // to it; with no hints, it assumes no.
  virtual bool Holds(c10::function_ref<bool()> question) const = 0;

  // For what a valid call satisfies, and so is asserted of symbols. It declines
  // if the answer is no, or is an error.
  virtual void Expect(c10::function_ref<bool()> question) const = 0;

  void DeclineUnless(bool covered) const {
    if (!covered) Decline();
  }
  [[noreturn]] virtual void Decline() const = 0;

 protected:
  ~InnerCalls() = default;

 private:
  template <typename T>
  static Argument ArgumentOf(const T& value) {
    using enum Argument::Kind;
    if constexpr (std::is_same_v<T, std::nullopt_t>) {
      return {};
    } else if constexpr (requires { *value; }) {
      return value ? ArgumentOf(*value) : Argument();
    } else if constexpr (std::is_same_v<T, TensorMeta>) {
      return {.kind = kTensor, .length = 1, .data = &value};
    } else if constexpr (std::is_same_v<T, TensorList>) {
      return {.kind = kTensorList,
              .length = static_cast<uint32_t>(value.size()),
              .data = value.data()};
    } else if constexpr (std::is_same_v<T, Scalar>) {
      return {.kind = kScalar, .data = &value};
    } else if constexpr (std::is_same_v<T, Device>) {
      return {.kind = kDevice, .device = value};
    } else if constexpr (std::is_same_v<T, double>) {
      return {.kind = kDouble, .real = value};
    } else if constexpr (std::is_same_v<T, Size>) {
      return {.kind = kInteger, .integer = value};
    } else if constexpr (std::is_convertible_v<T, Sizes>) {
      return {.kind = kIntegerList,
              .length = static_cast<uint32_t>(value.size()),
              .data = value.data()};
    } else {
      return {.kind = kInteger, .integer = static_cast<int64_t>(value)};
    }
  }
};

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_CORE_INNER_CALLS_H_
