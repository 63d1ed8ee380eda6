#include "meta_kernels/core/strides.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "meta_kernels/core/dims.h"
#include "meta_kernels/core/tensor_meta.h"
#include "symbolic/size.h"

namespace faux::internal {
namespace {

using Operands = c10::ArrayRef<const TensorMeta*>;

// An operand's stride along a dimension of the result; 0 where it broadcasts.
Size BroadcastStride(const TensorMeta& operand, Sizes sizes, int64_t dim) {
  const int64_t own = dim - (std::ssize(sizes) - operand.dim());
  if (own < 0 || operand.sizes[own] != sizes[dim]) return 0;
  return operand.strides[own];
}

// Positive if `inner` belongs outside `outer`, and 0 if no operand can tell.
int CompareDims(Sizes sizes, Operands operands, int64_t inner, int64_t outer) {
  for (const TensorMeta* operand : operands) {
    const Size first = BroadcastStride(*operand, sizes, inner);
    const Size second = BroadcastStride(*operand, sizes, outer);
    if (first == 0 || second == 0) continue;
    if (first != second) return first < second ? -1 : 1;
    if (sizes[inner] > sizes[outer]) return 1;
  }
  return 0;
}

// The dimensions from the innermost on. The comparison is not transitive, so
// only an insertion sort that passes over ties gives ATen's order.
DimVector MemoryOrder(Sizes sizes, Operands operands) {
  const int64_t rank = std::ssize(sizes);
  DimVector order;
  for (int64_t next = 0; next < rank; ++next) {
    order.push_back(rank - 1 - next);
    int64_t place = next;
    for (int64_t before = next - 1; before >= 0; --before) {
      const int verdict =
          CompareDims(sizes, operands, order[before], order[place]);
      if (verdict < 0) break;
      if (verdict == 0) continue;
      std::swap(order[before], order[place]);
      place = before;
    }
  }
  return order;
}

// Whether the tensor has elements, and the very strides of a new one.
bool IsPlainlyContiguous(const TensorMeta* tensor) {
  Size expected = 1;
  for (int64_t dim = tensor->dim() - 1; dim >= 0; --dim) {
    if (tensor->strides[dim] != expected) return false;
    expected *= tensor->sizes[dim];
  }
  return expected != 0;
}

// The layout that equally shaped operands have in common, if any.
std::optional<SizeVector> SharedStrides(Sizes sizes, Operands operands) {
  const auto all = [&](auto predicate) {
    return std::all_of(operands.begin(), operands.end(),
                       [&](const TensorMeta* t) { return predicate(*t); });
  };
  if (!all([&](const TensorMeta& t) { return sizes.equals(t.sizes); })) {
    return std::nullopt;
  }
  for (const auto format :
       {MemoryFormat::Contiguous, MemoryFormat::ChannelsLast}) {
    if (all([&](const TensorMeta& t) { return t.is_contiguous(format); })) {
      return FormatStrides(sizes, format);
    }
  }
  const TensorMeta& first = *operands.front();
  if (all([&](const TensorMeta& t) { return t.strides == first.strides; }) &&
      first.is_non_overlapping_and_dense()) {
    return first.strides;
  }
  return std::nullopt;
}

}  // namespace

SizeVector FormatStrides(Sizes sizes, MemoryFormat format) {
  SizeVector strides;
  SetFormatStrides(sizes, format, strides);
  return strides;
}

SizeVector PreservedStrides(const TensorMeta& tensor) {
  SizeVector strides = tensor.strides;
  if (tensor.is_non_overlapping_and_dense()) return strides;
  Size stride = 1;
  for (const int64_t dim : MemoryOrder(tensor.sizes, {&tensor})) {
    strides[dim] = stride;
    stride *= tensor.sizes[dim];
  }
  return strides;
}

[[gnu::flatten]] SizeVector IteratorStrides(Sizes sizes, Operands operands) {
  if (std::all_of(operands.begin(), operands.end(), IsPlainlyContiguous)) {
    return FormatStrides(sizes);
  }
  if (auto shared = SharedStrides(sizes, operands)) return *std::move(shared);
  const DimVector order = MemoryOrder(sizes, operands);
  if (std::is_sorted(order.rbegin(), order.rend())) return FormatStrides(sizes);
  SizeVector strides(sizes);
  Size stride = 1;
  for (const int64_t dim : order) {
    strides[dim] = stride;
    stride *= sizes[dim];
  }
  return strides;
}

[[gnu::flatten]] std::optional<SizeVector> ViewStrides(const TensorMeta& tensor,
                                                       Sizes sizes) {
  if (tensor.dim() == 0) return SizeVector(sizes.size(), 1);
  if (tensor.empty()) {
    return sizes.equals(tensor.sizes) ? tensor.strides : FormatStrides(sizes);
  }
  // Each run of dimensions that is contiguous within itself must be covered by
  // whole dimensions of the view.
  SizeVector strides(sizes);
  int64_t unplaced = std::ssize(sizes);
  for (int64_t end = tensor.dim(); end > 0;) {
    const Size step = tensor.strides[end - 1];
    Size run = tensor.sizes[--end];
    while (end > 0 && (tensor.sizes[end - 1] == 1 ||
                       tensor.strides[end - 1] == run * step)) {
      run *= tensor.sizes[--end];
    }
    Size covered = 1;
    while (unplaced > 0 && (covered < run || sizes[unplaced - 1] == 1)) {
      strides[--unplaced] = covered * step;
      covered *= sizes[unplaced];
      // The next stride might overflow.
      if (covered.is_plain() && run.is_plain() && covered > run)
        return std::nullopt;
    }
    if (covered != run) return std::nullopt;
  }
  if (unplaced != 0) return std::nullopt;
  return strides;
}

Size SpannedBytes(const TensorMeta& tensor) {
  if (tensor.empty()) return 0;
  Size elements = tensor.offset + 1;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    elements += (tensor.sizes[dim] - 1) * tensor.strides[dim];
  }
  return elements * tensor.itemsize();
}

}  // namespace faux::internal
