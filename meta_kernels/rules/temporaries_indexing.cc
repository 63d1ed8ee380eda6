// The temporaries of CUDA's kernels that select, scatter and copy.

#include <algorithm>
#include <string_view>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/temporaries.h"

namespace faux::internal {
namespace {

// What the indices of a call come to, once masks are lists of positions.
struct Selection {
  // Of the indices, broadcast together.
  double count = 1;
  // The elements that each of them selects.
  double slice = 1;
  // Of the positions of masks, and of copies of the others.
  double bytes = 0;
};

// A mask is taken to select all, or `most`.
Selection SelectionOf(const TensorMeta& self, TensorList indices, double most) {
  Selection selection;
  c10::SmallVector<double, 6> sizes;
  c10::SmallVector<const TensorMeta*, 4> lists;
  int64_t dim = 0;
  for (const TensorMeta& index : indices) {
    if (!index.defined()) {
      selection.slice *= SizeOf(self, dim++);
    } else if (index.dtype == kBool || index.dtype == c10::kByte) {
      const double selected = std::min(Count(index.sizes), most);
      selection.bytes += 8 * selected * static_cast<double>(index.dim());
      sizes.resize(std::max<size_t>(sizes.size(), 1), 1);
      sizes[0] = std::max(sizes[0], selected);
      dim += index.dim();
    } else {
      lists.push_back(&index);
      sizes.resize(std::max(sizes.size(), index.sizes.size()), 1);
      for (int64_t i = 0; i < index.dim(); ++i)
        sizes[i] = std::max(sizes[i], SizeOf(index, -1 - i));
      ++dim;
    }
  }
  for (; dim < self.dim(); ++dim) selection.slice *= SizeOf(self, dim);
  for (const double size : sizes) selection.count *= size;
  // The kernel steps through all of them with one set of strides.
  const bool differ = std::ranges::any_of(lists, [&](const TensorMeta* list) {
    return list->sizes != lists[0]->sizes || list->strides != lists[0]->strides;
  });
  for (const TensorMeta* list : lists) {
    const bool is_ready =
        Count(list->sizes) == selection.count && list->is_contiguous();
    selection.bytes += BytesIfCast(*list, kLong) +
                       (differ && !is_ready ? 8 * selection.count : 0);
  }
  return selection;
}

Bytes IndexBytes(const FinishedCall& call) {
  return SelectionOf(call.tensor(0), call.get<TensorList>(1),
                     Count(call.results[0].sizes))
      .bytes;
}

// To add up, or to be repeatable, it sorts the positions.
Bytes IndexPutBytes(const FinishedCall& call) {
  const TensorMeta& self = call.tensor(0);
  const TensorMeta& values = call.tensor(2);
  const Selection selection =
      SelectionOf(self, call.get<TensorList>(1), HUGE_VAL);
  const bool accumulates = call.get<bool>(3);
  // A number is filled in under a mask, with no list of positions.
  if (!accumulates && !values.is_cuda()) return 0;
  if (!accumulates && !call.call.context->environment().deterministic)
    return selection.bytes;
  const double all_values = selection.count * selection.slice;
  const bool is_ready =
      values.is_contiguous() && Count(values.sizes) >= all_values;
  return BytesIfCopied(self) +
         (is_ready ? 0 : all_values * Count(Size(self.itemsize()))) +
         std::max(selection.bytes + 16 * selection.count,
                  24 * selection.count + SortBytes(selection.count, 8));
}

Bytes MaskedSelectBytes(const FinishedCall& call) {
  const auto rank =
      std::max<int64_t>({call.tensor(0).dim(), call.tensor(1).dim(), 1});
  return 8 * static_cast<double>(rank) * Count(call.results[0].sizes);
}

// It sums up the mask, for each element's place in the source.
Bytes MaskedScatterBytes(const FinishedCall& call) {
  const double count = Count(call.results[0].sizes);
  const TensorMeta& mask = call.tensor(1);
  const bool is_ready = mask.is_contiguous() && Count(mask.sizes) == count;
  return (is_ready ? 8 : 9) * count + BytesIfCopied(call.tensor(2));
}

// A mean counts what reaches each element, and then looks for zeros.
Bytes MeanOfScatteredBytes(const FinishedCall& call) {
  if (call.get<std::string_view>(4) != "mean") return 0;
  const TensorMeta& result = call.results[0];
  return BytesOf(result) + BytesOf(call.tensor(3)) + Count(result.sizes);
}

Bytes WhereBytes(const FinishedCall& call) {
  const TensorMeta* first = TensorAt(call, 1);
  const TensorMeta* second = TensorAt(call, 2);
  if (first == nullptr || second == nullptr) return 0;
  return BytesIfCast(*first, call.results[0].dtype) +
         BytesIfCast(*second, call.results[0].dtype);
}

// Between the host and a GPU, both sides must have one dense layout.
double TransferBytes(const TensorMeta& target, const TensorMeta& source) {
  const TensorMeta& on_gpu = target.is_cuda() ? target : source;
  const bool is_direct =
      on_gpu.is_non_overlapping_and_dense() &&
      (target.strides == source.strides || on_gpu.is_contiguous());
  return target.is_cuda() == source.is_cuda() || is_direct ? 0
                                                           : BytesOf(on_gpu);
}

Bytes CopyBytes(const FinishedCall& call) {
  return TransferBytes(call.tensor(0), call.tensor(1));
}

Bytes ConversionBytes(const FinishedCall& call) {
  return TransferBytes(call.results[0], call.tensor(0));
}

// It rolls one dimension at a time.
Bytes RollBytes(const FinishedCall& call) {
  const auto shifts = static_cast<double>(call.get<Sizes>(1).size());
  return std::max((shifts - 1) * BytesOf(call.tensor(0)),
                  BytesIfCopied(call.tensor(0)));
}

Bytes SearchBytes(const FinishedCall& call) {
  double bytes = 0;
  for (const size_t index : {0, 1}) {
    if (const TensorMeta* tensor = TensorAt(call, index))
      bytes += BytesIfCopied(*tensor);
  }
  return bytes;
}

// Weights are summed as float32 or float64.
Bytes WeightBytes(const FinishedCall& call) {
  const TensorMeta* weights = TensorAt(call, 1);
  return weights != nullptr && weights->dtype != kFloat
             ? BytesIfCast(*weights, kDouble)
             : 0;
}

// As for an embedding, the indices are sorted and their gradients summed in
// segments.
Bytes BagBackwardBytes(const FinishedCall& call) {
  const double indices = Count(call.tensor(1).sizes);
  const double segments =
      indices / 10 + std::min(indices, SizeOf(call.results[0], 0));
  const bool takes_maxima = call.get<int64_t>(8) == 2;
  return BytesIfCopied(call.tensor(0)) +
         (takes_maxima
              ? 0
              : 24 * indices + 4 * segments * SizeOf(call.tensor(0), -1));
}

FAUX_RULES(rules) {
  rules.Temporaries({"index"}, IndexBytes);
  rules.Temporaries({"index_put", "_index_put_impl"}, IndexPutBytes);
  rules.Temporaries({"masked_select", "masked_scatter_backward"},
                    MaskedSelectBytes);
  rules.Temporaries({"masked_scatter"}, MaskedScatterBytes);
  rules.Temporaries({"scatter_reduce", "index_reduce"}, MeanOfScatteredBytes);
  rules.Temporaries({"where"}, WhereBytes);
  rules.Temporaries({"copy"}, CopyBytes);
  rules.Temporaries({"_to_copy"}, ConversionBytes);
  rules.Temporaries({"bincount"}, WeightBytes);
  rules.Temporaries({"roll"}, RollBytes);
  rules.Temporaries({"bucketize", "searchsorted"}, SearchBytes);
  rules.Temporaries({"nonzero", "nonzero_static"}, ContiguousCopies<0>);
  rules.Temporaries({"_embedding_bag_backward"}, BagBackwardBytes);
}

}  // namespace
}  // namespace faux::internal
