// Running sums, products and extrema along one dimension.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/reductions.h"

namespace faux::internal {
namespace {

// A 0-dim or empty tensor is only copied.
bool NeedsKernel(const TensorMeta& self) {
  return self.dim() > 0 && !self.empty();
}

// CUDA checks only by copying to a result that is not contiguous.
void CheckScanOverlap(const TensorMeta& written, const TensorMeta& self) {
  if (!NeedsKernel(self)) return;
  CheckNoInternalOverlap(written);
  if (!self.is_cuda()) CheckNoPartialOverlap(written, self);
}

TensorMeta Cumsum(const TensorMeta& self, int64_t dim, OptionalDtype dtype) {
  WrapDim(dim, self.dim());
  TensorMeta result =
      Empty(self.sizes, self.options(AccumulatedDtype(self, dtype)));
  if (NeedsKernel(self)) CheckKernelDtype(result, kNumbers);
  return result;
}

TensorMeta CumsumOut(const TensorMeta& self, int64_t dim, OptionalDtype dtype,
                     const TensorMeta& out) {
  TensorMeta result =
      WriteOut(out, Cumsum(self, dim, dtype.value_or(out.dtype)));
  CheckScanOverlap(result, self);
  return result;
}

TensorMeta CumsumInPlace(const TensorMeta& self, int64_t dim,
                         OptionalDtype dtype) {
  return CumsumOut(self, dim, dtype, self);
}

TensorMeta LogcumsumexpOut(const TensorMeta& self, int64_t dim,
                           const TensorMeta& out) {
  WrapDim(dim, self.dim());
  if (!self.is_cuda() || NeedsKernel(self)) {
    CheckKernelDtype(self, kFloating | kComplex);
  }
  if (self.is_cuda() && NeedsKernel(self)) {
    CheckSameDtype("out", out, "self", self);
  }
  TensorMeta result = Resized(out, self.sizes);
  CheckScanOverlap(result, self);
  return result;
}

TensorMeta Logcumsumexp(const TensorMeta& self, int64_t dim) {
  return LogcumsumexpOut(self, dim, Empty(self.sizes, self.options()));
}

// The composites cummax and cummin have sized the results already.
void FillCummax(const TensorMeta& self, const TensorMeta& values,
                const TensorMeta& indices, int64_t dim) {
  CheckKernelDtype(self, kReal | kBool);
  CheckSameDtype("values", values, "self", self);
  CheckDtype("indices", indices, kLong);
  CheckMinRank("self", self, 1, ThrowIndexError);
  WrapDim(dim, self.dim());
  CheckSizes("values", values, self.sizes);
  CheckSizes("indices", indices, self.sizes);
  if (self.is_cuda()) {
    CheckNoInternalOverlap(values);
    CheckNoInternalOverlap(indices);
  }
}

FAUX_RULES(rules) {
  rules.Add({"cumsum", "cumprod"}, Cumsum);
  rules.Add({"cumsum.out", "cumprod.out"}, CumsumOut);
  rules.Add({"cumsum_", "cumprod_"}, CumsumInPlace);
  rules.Add("_logcumsumexp", Logcumsumexp);
  rules.Add("_logcumsumexp.out", LogcumsumexpOut);
  rules.Add({"_cummax_helper", "_cummin_helper"}, FillCummax);
  rules.Replace({"cummax", "cummin"}, Substitute::kCumulativeExtreme);
}

}  // namespace
}  // namespace faux::internal
