// The gated linear unit, which is pointwise in the two halves of its input.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/pointwise.h"

namespace faux::internal {
namespace {

using enum Promotion;

// Half number `index`, where halves have `length` along `dim`. Its offset does
// not bear on any result.
TensorMeta HalfOf(TensorMeta tensor, int64_t dim, Size length, int index) {
  CheckMinRank("the tensor to halve", tensor, 1);
  dim = WrapDim(dim, tensor.dim());
  FAUX_CHECK_INDEX(length * index <= tensor.sizes[dim], "dimension ", dim,
                   " of size ", tensor.sizes[dim], " has no index ", length);
  FAUX_CHECK(length * (index + 1) <= tensor.sizes[dim], "dimension ", dim,
             " of size ", tensor.sizes[dim], " is too short for halves of ",
             length);
  tensor.sizes[dim] = length;
  return tensor;
}

TensorMeta EitherHalf(const TensorMeta& self, int64_t dim) {
  CheckMinRank("self", self, 1);
  const Size size = self.size(dim);
  FAUX_CHECK(size % 2 == 0, "dimension ", dim, " must have an even size, not ",
             size);
  return HalfOf(self, dim, size / 2, 0);
}

TensorMeta Glu(const TensorMeta& self, int64_t dim) {
  const TensorMeta half = EitherHalf(self, dim);
  return Iterate({&half}, kCommon, kFloating);
}

TensorMeta GluBackward(const TensorMeta& grad_output, const TensorMeta& self,
                       int64_t dim) {
  const TensorMeta half = EitherHalf(self, dim);
  if (self.is_cuda()) CheckSizes("grad_output", grad_output, half.sizes);
  CheckExpandsTo("grad_output", grad_output, half.sizes);
  CheckSameDtype("grad_output", grad_output, "self", self);
  FAUX_CHECK(self.is_cuda() || !IsIntegralOrBool(self.dtype),
             "self must be floating-point, not ", DtypeName(self.dtype));
  if (!self.is_cuda() || !self.empty()) CheckKernelDtype(self, kFloating);
  return Empty(self.sizes, self.options());
}

TensorMeta GluJvp(const TensorMeta& glu, const TensorMeta& x,
                  const TensorMeta& dx, int64_t dim) {
  dim = WrapDim(dim, x.dim());
  const TensorMeta gate = HalfOf(x, dim, glu.size(dim), 1);
  const TensorMeta d_half = HalfOf(dx, dim, glu.size(dim), 1);
  return IterateIntoNew(EmptyLike(glu), Iterate({&glu, &gate, &d_half}, kNone,
                                                {kFullFloats, kFloating}));
}

// Any arithmetic operator of two tensors.
TensorMeta Combine(const TensorMeta& a, const TensorMeta& b) {
  return Iterate({&a, &b}, kCommon, kArithmetic);
}

// The kernel is a formula of tensor operators, whose order decides the layout.
TensorMeta GluBackwardJvp(const TensorMeta& grad_x, const TensorMeta& grad_glu,
                          const TensorMeta& x, const TensorMeta& dgrad_glu,
                          const TensorMeta& dx, int64_t dim) {
  dim = WrapDim(dim, x.dim());
  const Size length = grad_glu.size(dim);
  const TensorMeta half = HalfOf(x, dim, length, 1);
  const TensorMeta d_half = HalfOf(dx, dim, length, 1);
  const TensorMeta grad_half = HalfOf(grad_x, dim, length, 1);
  const TensorMeta gate = Iterate({&half}, kToFloat, kAnalytic);
  FAUX_CHECK_WITH(release::kBoolArithmeticError,
                  x.dtype != kBool && dx.dtype != kBool,
                  "x and dx must not be bool");
  const TensorMeta glu = Combine(half, gate);
  const TensorMeta d_gated = Combine(d_half, Combine(d_half, gate));
  const TensorMeta first =
      Combine(Combine(dgrad_glu, gate), Combine(grad_half, d_gated));
  const TensorMeta second =
      Combine(Combine(first, Combine(half, glu)),
              Combine(grad_half, Combine(d_gated, Combine(glu, d_gated))));
  SizeVector sizes = second.sizes;
  sizes[dim] += first.sizes[dim];
  const MemoryFormat format = first.suggest_memory_format();
  return Empty(sizes, second.options(),
               format == second.suggest_memory_format()
                   ? format
                   : MemoryFormat::Contiguous);
}

FAUX_RULES(rules) {
  rules.Add("glu", Glu, kIteratorTraits);
  rules.Add("glu_backward", GluBackward, {.overlap = Overlap::kWithItself});
  rules.Add("glu_jvp", GluJvp);
  rules.Add("glu_backward_jvp", GluBackwardJvp);
}

}  // namespace
}  // namespace faux::internal
