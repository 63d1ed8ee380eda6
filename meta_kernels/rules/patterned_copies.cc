// Copies of a tensor that flip, roll, repeat or crop its elements.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/joins.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

constexpr DtypeSet kMovable = kNumbers | kBool | kComplexHalf;

TensorMeta Flip(const TensorMeta& self, Dims dims) {
  const DimSet flipped = WrapDims(dims, self.dim());
  constexpr DtypeSet kCpuDtypes = kNumbers | kBool | release::kUnsignedToMove;
  if (self.is_cuda() || kCpuDtypes.has(self.dtype) || self.empty()) {
    return EmptyLike(self);
  }
  // A flip that changes nothing is a copy, which takes any dtype.
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    if (flipped[dim] && self.sizes[dim] > 1 && self.strides[dim] != 0) {
      CheckKernelDtype(self, kCpuDtypes);
    }
  }
  return EmptyLike(self);
}

TensorMeta RollAlong(const TensorMeta& self, Size shift, int64_t dim) {
  if (self.empty()) {
    return self.is_cuda() ? Empty(self.sizes, self.options()) : EmptyLike(self);
  }
  const Size length = self.size(dim);
  TensorMeta plain = Empty(self.sizes, self.options());
  if (self.is_cuda()) {
    CheckKernelDtype(self, kMovable);
    return plain;
  }
  // The CPU joins two slices, which only matters if they are channels-last.
  // The stride of a dimension of size 1 can make them so.
  if (ChannelsLastFormat(self.dim()) == MemoryFormat::Contiguous ||
      (self.is_contiguous() && self.strides == plain.strides)) {
    return plain;
  }
  const Size cut = (length - shift % length) % length;
  return Cat({Slice(self, dim, cut, length, 1), Slice(self, dim, 0, cut, 1)},
             dim);
}

TensorMeta Roll(const TensorMeta& self, Sizes shifts, Dims dims) {
  if (dims.empty() && shifts.size() == 1) {
    const TensorMeta flat = View(Contiguous(self), {self.numel()});
    return View(RollAlong(flat, shifts[0], 0), self.sizes);
  }
  FAUX_CHECK(!shifts.empty() && shifts.size() == dims.size(), "shifts ", shifts,
             " must have one entry, or one for each of dims ", dims);
  TensorMeta result = self;
  for (size_t i = 0; i < dims.size(); ++i) {
    result = RollAlong(result, shifts[i], dims[i]);
  }
  return result;
}

TensorMeta Repeat(const TensorMeta& self, Sizes repeats) {
  const int64_t added = std::ssize(repeats) - self.dim();
  FAUX_CHECK(added >= 0, "repeats ", repeats,
             " has fewer dimensions than self");
  SizeVector sizes(repeats);
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    sizes[added + dim] *= self.sizes[dim];
  }
  return Empty(sizes, self.options());
}

TensorMeta Triangle(const TensorMeta& self) {
  CheckMinRank("self", self, 2);
  if (!self.empty()) CheckKernelDtype(self, kMovable);
  return Empty(self.sizes, self.options());
}

SizeVector NarrowedSizes(const TensorMeta& self, int64_t dim, Size start,
                         Size length) {
  CheckMinRank("self", self, 1);
  FAUX_CHECK(self.is_cuda() ? length >= 0 : dim < self.dim(), "dim ", dim,
             " or length ", length, " is out of range for sizes ",
             Sizes(self.sizes));
  const Size size = self.size(dim);
  FAUX_CHECK_INDEX(start >= -size && start <= size, "start ", start,
                   " is out of range for size ", size);
  FAUX_CHECK(length >= 0 && length <= (start < 0 ? -start : size - start),
             "length ", length, " from start ", start, " does not fit size ",
             size);
  SizeVector sizes = self.sizes;
  sizes[WrapDim(dim, self.dim())] = length;
  return sizes;
}

TensorMeta NarrowCopyOut(const TensorMeta& self, int64_t dim, Size start,
                         Size length, const TensorMeta& out) {
  CheckKernelDevice(self.device, c10::kCPU);
  CheckSameDtype("out", out, "self", self);
  return Resized(out, NarrowedSizes(self, dim, start, length));
}

TensorMeta NarrowCopy(const TensorMeta& self, int64_t dim, Size start,
                      Size length) {
  return Empty(NarrowedSizes(self, dim, start, length), self.options());
}

FAUX_RULES(rules) {
  rules.Add("flip", Flip);
  rules.Add("roll", Roll);
  rules.Add("repeat", Repeat);
  rules.Add({"tril", "triu"}, Triangle);
  rules.Add("narrow_copy", NarrowCopy);
  rules.Add("narrow_copy.out", NarrowCopyOut);

  rules.Describe({"flip", "roll", "tril", "triu"}, {.flops = NoFlops});
  rules.Replace({"flip"}, Substitute::kFlip);
}

}  // namespace
}  // namespace faux::internal
