// What the formulas of CUDA kernels' temporaries share.

#ifndef FAUX_META_KERNELS_RULES_TEMPORARIES_H_
#define FAUX_META_KERNELS_RULES_TEMPORARIES_H_

#include <algorithm>
#include <cmath>
#include <optional>

#include "meta_kernels/core/cost.h"

namespace faux::internal {

using Bytes = std::optional<double>;

inline double SizeOf(const TensorMeta& tensor, int64_t dim) {
  return tensor.dim() == 0 ? 1 : Count(tensor.size(dim));
}

inline double RoundedUp(double number, double step) {
  return std::ceil(number / step) * step;
}

// Null unless that argument is a tensor.
inline const TensorMeta* TensorAt(const FinishedCall& call, size_t index) {
  const auto arguments = call.call.arguments;
  const bool is_tensor = index < arguments.size() &&
                         arguments[index].kind == Argument::Kind::kTensor;
  return is_tensor && arguments[index].tensor().defined()
             ? &arguments[index].tensor()
             : nullptr;
}

// Of a tensor of these sizes in another dtype, if it needs a cast.
inline double BytesIfCast(const TensorMeta& tensor, Dtype dtype) {
  return tensor.dtype == dtype
             ? 0
             : Count(tensor.sizes) * Count(Size(ItemSize(dtype)));
}

// A radix sort has a second buffer for keys and positions, and its counters.
inline double RadixBytes(double count, double key_bytes) {
  return 1.016 * count * (key_bytes + 8);
}

// With the positions that it starts from.
inline double SortBytes(double count, double key_bytes) {
  return 8 * count + RadixBytes(count, key_bytes);
}

// For a kernel that has its peak before it makes its results.
inline double BeyondResults(const FinishedCall& call, double peak) {
  for (const TensorMeta& result : call.results)
    peak -= result.defined() ? BytesOf(result) : 0;
  return std::max(peak, 0.0);
}

template <size_t kArgument, int kCount = 1>
Bytes CopiesOf(const FinishedCall& call) {
  return kCount * BytesOf(call.tensor(kArgument));
}

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_TEMPORARIES_H_
