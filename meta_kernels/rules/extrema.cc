// The least and the greatest elements, and where they are.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/reductions.h"

namespace faux::internal {
namespace {

constexpr DtypeSet kOrdered = kReal | kBool;

OptionalDims AsDims(const std::optional<int64_t>& dim) {
  return dim ? OptionalDims(*dim) : std::nullopt;
}

TensorMeta Amax(const TensorMeta& self, Dims dim, bool keepdim) {
  CheckReducesSomething(self, dim);
  TensorMeta result = Reduced(self, dim, keepdim, self.dtype);
  if (!self.empty()) CheckKernelDtype(self, kOrdered);
  return result;
}

TensorMeta MaxOfAll(const TensorMeta& self) { return Amax(self, {}, false); }

TensorMeta MaxOfAllOut(const TensorMeta& self, const TensorMeta& out) {
  return WriteOut(
      out, MaxOfAll(self),
      {.out_dtype = self.is_cuda() ? OutDtype::kSame : OutDtype::kCastable});
}

TensorPair MaxOverDim(const TensorMeta& self, int64_t dim, bool keepdim) {
  CheckReducesSomething(self, dim);
  const TensorMeta values = Reduced(self, dim, keepdim, self.dtype);
  CheckReal("self", self.dtype);
  if (!self.empty() && self.dim() > 0) CheckKernelDtype(self, kOrdered);
  return WithIndices(values);
}

// CUDA fills both results through one set of strides.
TensorPair WriteBoth(bool shared_strides, const TensorPair& results,
                     const TensorMeta& first, const TensorMeta& second) {
  const Traits traits = {.overlap = first.is_cuda() ? Overlap::kUnchecked
                                                    : Overlap::kWithItself};
  TensorPair written = {WriteOut(first, std::get<0>(results), traits),
                        WriteOut(second, std::get<1>(results), traits)};
  const auto& [one, other] = written;
  FAUX_CHECK(!shared_strides || one.strides == other.strides,
             "the out tensors must have equal strides, not ",
             Sizes(one.strides), " and ", Sizes(other.strides));
  return written;
}

TensorPair MaxOverDimOut(const TensorMeta& self, int64_t dim, bool keepdim,
                         const TensorMeta& values, const TensorMeta& indices) {
  return WriteBoth(self.is_cuda() && !self.empty(),
                   MaxOverDim(self, dim, keepdim), values, indices);
}

TensorPair Aminmax(const TensorMeta& self, std::optional<int64_t> dim,
                   bool keepdim) {
  if (release::kAminmaxChecksFirst) CheckReal("self", self.dtype);
  CheckReducesSomething(self, AsDims(dim));
  // Without a dim, CUDA ignores keepdim.
  const TensorMeta result = Reduced(
      self, AsDims(dim), keepdim && (dim || !self.is_cuda()), self.dtype);
  if (!self.is_cuda() && dim && self.dim() == 0) {
    CheckReal("self", self.dtype);
  } else if (!self.is_cuda() || !self.empty()) {
    CheckKernelDtype(self, kOrdered);
  }
  return {result, result};
}

TensorPair AminmaxOut(const TensorMeta& self, std::optional<int64_t> dim,
                      bool keepdim, const TensorMeta& min,
                      const TensorMeta& max) {
  if (release::kAminmaxChecksFirst) CheckReal("self", self.dtype);
  CheckSameDtype("min", min, "self", self);
  CheckSameDtype("max", max, "self", self);
  FAUX_CHECK_VALUE(!release::kAminmaxChecksFirst || !ProvablyOverlap(min, max),
                   "min ", min, " and max ", max, " must not overlap");
  return WriteBoth(self.is_cuda(), Aminmax(self, dim, keepdim), min, max);
}

TensorPair AminmaxOfAll(const TensorMeta& self) {
  return Aminmax(self, std::nullopt, false);
}

TensorMeta Argmax(const TensorMeta& self, std::optional<int64_t> dim,
                  bool keepdim) {
  CheckRealNumbers("self", self.dtype);
  FAUX_CHECK_INDEX(dim || !self.empty(),
                   "self has no elements, so dim must be given");
  CheckReducesSomething(self, AsDims(dim));
  TensorMeta result = Reduced(self, AsDims(dim), keepdim, kLong);
  const bool trivial =
      self.empty() || (dim && self.dim() > 0 && self.size(*dim) == 1);
  if (!trivial) CheckKernelDtype(self, kReal);
  return result;
}

FAUX_RULES(rules) {
  rules.Add({"amax", "amin"}, Amax);
  rules.Add({"max", "min"}, MaxOfAll);
  rules.Add({"max.unary_out", "min.unary_out"}, MaxOfAllOut);
  rules.Add({"max.dim", "min.dim"}, MaxOverDim);
  rules.Add({"max.dim_max", "min.dim_min"}, MaxOverDimOut);
  rules.Add({"aminmax", "_aminmax.dim"}, Aminmax);
  rules.Add("aminmax.out", AminmaxOut);
  rules.Add("_aminmax", AminmaxOfAll);
  rules.Add({"argmax", "argmin"}, Argmax);
}

}  // namespace
}  // namespace faux::internal
