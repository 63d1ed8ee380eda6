#include "fake/values/selective_writes.h"

#include <cstddef>
#include <cstring>
#include <utility>

#include "fake/dispatch/operator.h"
#include "fake/values/known_values.h"
#include "fake/values/recipe.h"

namespace faux::internal {
namespace {

// The call is computed at once, and twice.
constexpr size_t kMostBytes = size_t{1} << 20;

c10::Storage RunOver(int byte, const Operator& op, Values arguments) {
  const TensorMeta target = MetaOf(arguments.front().toTensor());
  c10::Storage bytes = CopyOfBytes(nullptr, target.storage.nbytes.value());
  std::memset(bytes.mutable_data(), byte, bytes.nbytes());
  Stack real = {TensorOver(bytes, target)};
  for (const c10::IValue& argument : arguments.slice(1)) {
    real.push_back(MapTensors(argument, ValuesOf));
  }
  CallOnCpu(op, std::move(real));
  return bytes;
}

}  // namespace

bool FillsSelectively(const Operator& op, Values arguments) {
  if (!op.plan().writes || !arguments.front().isTensor()) return false;
  const at::Tensor& self = arguments.front().toTensor();
  const FakeStorage* storage = StorageOf(self);
  return storage != nullptr &&
         storage->origin().reason == Origin::Reason::kUninitialized &&
         op.plan().facts->values == ValueEffect::kWritesSelectively &&
         CanHaveValues(*self.unsafeGetTensorImpl()) && !self.requires_grad() &&
         storage->nbytes() > 0 && storage->nbytes() <= kMostBytes;
}

// They are the elements that come out alike over zeros and over ones.
ByteRanges SelectedBytes(const Operator& op, Values arguments) {
  const c10::Storage over_zeros = RunOver(0, op, arguments);
  const c10::Storage over_ones = RunOver(0xff, op, arguments);
  const auto* first = static_cast<const std::byte*>(over_zeros.data());
  const auto* second = static_cast<const std::byte*>(over_ones.data());
  const size_t itemsize = arguments.front().toTensor().itemsize();
  ByteRanges selected;
  for (size_t i = 0; i + itemsize <= over_zeros.nbytes(); i += itemsize) {
    if (std::memcmp(first + i, second + i, itemsize) == 0)
      selected.Append(i, i + itemsize);
  }
  return selected;
}

}  // namespace faux::internal
