// Sorting, and the selections by rank or frequency that rest on it.

#include <limits>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/reductions.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

// CUDA's kernels describe a tensor in arrays of a fixed length.
constexpr int64_t kMostCudaDims = 24;

// A 0-dim tensor is one slice of one element.
Size SliceLength(const TensorMeta& self, int64_t dim) {
  dim = WrapDim(dim, self.dim());
  return self.dim() == 0 ? 1 : self.sizes[dim];
}

void CheckCudaRank(const TensorMeta& self) {
  if (self.is_cuda()) CheckRank("self", self, 0, kMostCudaDims);
}

// Only the CPU looks at the dtype of an empty tensor.
void CheckSelectable(const TensorMeta& self) {
  CheckCudaRank(self);
  if (!self.is_cuda() || !self.empty()) CheckKernelDtype(self, kReal);
}

void CheckOutDtypes(const TensorMeta& self, const TensorMeta& values,
                    const TensorMeta& indices) {
  CheckSameDtype("values", values, "self", self);
  CheckDtype("indices", indices, kLong);
}

TensorPair Sort(const TensorMeta& self, Unused /*stable*/, int64_t dim) {
  const Size length = SliceLength(self, dim);
  CheckReal("self", self.dtype);
  FAUX_CHECK(!self.is_cuda() || length <= std::numeric_limits<int>::max(),
             "CUDA cannot sort slices of ", length, " elements");
  if (self.is_cuda() ? length > 1 && !self.empty() : self.dim() > 0) {
    CheckKernelDtype(self, {/*cpu=*/kReal | kBool | kWideUnsigned,
                            /*cuda=*/kReal | kBool});
  }
  return WithIndices(EmptyLike(self));
}

TensorPair Topk(const TensorMeta& self, Size k, int64_t dim) {
  const Size length = SliceLength(self, dim);
  FAUX_CHECK(k >= 0 && k <= length, "k ", k, " must be between 0 and ", length);
  CheckRealNumbers("self", self.dtype);
  SizeVector sizes = self.sizes;
  if (self.dim() > 0) sizes[WrapDim(dim, self.dim())] = k;
  if (self.is_cuda() ? k > 0 : self.dim() > 0) CheckSelectable(self);
  return WithIndices(Empty(sizes, self.options()));
}

// These kernels write results that keep the dimension, and squeeze them after.
TensorMeta ResizedAlong(const TensorMeta& out, const TensorMeta& self,
                        int64_t dim, bool keepdim) {
  const TensorMeta kept = Reduced(self, dim, true, self.dtype);
  if (keepdim || self.dim() == 0) return Resized(out, kept.sizes);
  const bool lacks_dim = out.dim() == self.dim() - 1;
  return Squeeze(Resized(lacks_dim ? Unsqueeze(out, dim) : out, kept.sizes),
                 dim);
}

TensorPair KthvalueOut(const TensorMeta& self, Size k, int64_t dim,
                       bool keepdim, const TensorMeta& values,
                       const TensorMeta& indices) {
  const Size length = SliceLength(self, dim);
  CheckReducesSomething(self, dim);
  FAUX_CHECK(k >= 1 && k <= length, "k ", k, " must be between 1 and ", length);
  if (!self.is_cuda() || self.is_contiguous()) CheckNoOverlap(values, self);
  CheckOutDtypes(self, values, indices);
  if (self.dim() > 0) CheckSelectable(self);
  TensorPair results = {ResizedAlong(values, self, dim, keepdim),
                        ResizedAlong(indices, self, dim, keepdim)};
  if (!self.is_cuda()) {
    CheckNoInternalOverlap(std::get<0>(results));
    CheckNoInternalOverlap(std::get<1>(results));
  }
  return results;
}

TensorPair MedianOut(const TensorMeta& self, int64_t dim, bool keepdim,
                     const TensorMeta& values, const TensorMeta& indices,
                     const Environment& environment) {
  FAUX_CHECK(!self.is_cuda() || !environment.deterministic,
             "CUDA has no deterministic kernel for the index of a median");
  CheckReducesSomething(self, dim);
  const TensorMeta result = Reduced(self, dim, keepdim, self.dtype);
  CheckOutDtypes(self, values, indices);
  CheckSelectable(self);
  return {Resized(values, result.sizes), Resized(indices, result.sizes)};
}

TensorMeta MedianOfAll(const TensorMeta& self) {
  // CUDA sorts the tensor, and the CPU selects from it.
  if (self.empty()) return Empty({}, self.options());
  if (self.is_cuda()) {
    Sort(Reshape(self, {-1}), {}, 0);
    // It then picks the middle with `index` or `where`.
    CheckKernelDtype(self, kAnyDtype - kWideUnsigned);
  } else {
    CheckKernelDtype(self, kReal);
  }
  return Empty({}, self.options());
}

TensorPair ModeOut(const TensorMeta& self, int64_t dim, bool keepdim,
                   const TensorMeta& values, const TensorMeta& indices) {
  CheckOutDtypes(self, values, indices);
  const Size length = SliceLength(self, dim);
  CheckReducesSomething(self, dim);
  if (self.dim() > 0 && !self.empty() && (!self.is_cuda() || length > 1)) {
    CheckKernelDtype(self, kReal | kBool);
  }
  const TensorMeta result = Reduced(self, dim, keepdim, self.dtype);
  return {Resized(values, result.sizes), Resized(indices, result.sizes)};
}

TensorPair Mode(const TensorMeta& self, int64_t dim, bool keepdim) {
  return ModeOut(self, dim, keepdim, Empty({0}, self.options()),
                 Empty({0}, self.options(kLong)));
}

FAUX_RULES(rules) {
  rules.Add("sort.stable", Sort, {.overlap = Overlap::kWithItself});
  rules.Add("topk", Topk);
  rules.Add("kthvalue.values", KthvalueOut);
  rules.Add({"median", "nanmedian"}, MedianOfAll);
  rules.Add({"median.dim_values", "nanmedian.dim_values"}, MedianOut);
  rules.Add("mode", Mode);
  rules.Add("mode.values", ModeOut);

  rules.Replace(
      {"quantile", "quantile.scalar", "nanquantile", "nanquantile.scalar"},
      Substitute::kQuantile);
}

}  // namespace
}  // namespace faux::internal
