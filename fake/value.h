// Tensors and other arguments as plain metadata.
//
//   const faux::TensorInfo x = {.sizes = {8, 3}, .dtype = at::kHalf};

#ifndef FAUX_FAKE_VALUE_H_
#define FAUX_FAKE_VALUE_H_

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "ATen/core/ivalue.h"
#include "c10/util/DimVector.h"

namespace faux {
namespace internal {
uint64_t NewStorageId();
struct InfoMaker;
}  // namespace internal

struct TensorInfo {
  c10::SymDimVector sizes;
  // An argument may leave them out, and is then contiguous.
  c10::SymDimVector strides;
  c10::SymInt offset;
  c10::ScalarType dtype = c10::kFloat;
  c10::Device device = c10::kCPU;
  // Some operators choose their kernel by it.
  bool requires_grad = false;
  bool conj = false;
  bool neg = false;
  // Tensors alias just if these are equal. Each new TensorInfo has its own.
  uint64_t storage = internal::NewStorageId();
  // An argument may leave it out, and then has as much as it reaches.
  std::optional<c10::SymInt> storage_bytes;
};

// A tensor, a list that holds tensors, or anything else as an IValue. A
// default-made one is None.
class Value {
 public:
  using List = std::vector<Value>;

  Value() = default;
  // NOLINTBEGIN(google-explicit-constructor): arguments are written as a list.
  Value(TensorInfo tensor) : held_(std::move(tensor)) {}
  Value(List list) : held_(std::move(list)) {}
  template <typename T>
    requires(!std::is_same_v<T, Value> && !std::is_same_v<T, List> &&
             std::is_constructible_v<c10::IValue, T>)
  Value(T other) : held_(c10::IValue(std::move(other))) {}
  // NOLINTEND(google-explicit-constructor)

  template <std::same_as<internal::InfoMaker> Maker>
  explicit Value(Maker maker) : held_(std::in_place_type<TensorInfo>, maker) {}

  // One of these is not null.
  const TensorInfo* tensor() const { return std::get_if<TensorInfo>(&held_); }
  const List* list() const { return std::get_if<List>(&held_); }
  const c10::IValue* other() const { return std::get_if<c10::IValue>(&held_); }

 private:
  std::variant<c10::IValue, TensorInfo, List> held_;
};

// In the notation of docs/reference/formats.md: float32[2, 3]{strides=[1, 2]}.
std::ostream& operator<<(std::ostream& out, const TensorInfo& tensor);
std::ostream& operator<<(std::ostream& out, const Value& value);

}  // namespace faux

#endif  // FAUX_FAKE_VALUE_H_
