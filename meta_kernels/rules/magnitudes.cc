// Reductions that measure spread or length: variances and vector norms. Those
// of complex numbers are real.

#include <limits>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/reductions.h"

namespace faux::internal {
namespace {

constexpr Traits kNormTraits = {.overlap = release::kNormsCheckOverlap
                                               ? Overlap::kWithItself
                                               : Overlap::kUnchecked};

double RealValue(const char* name, const Scalar& value) {
  FAUX_CHECK(!value.isComplex(), name, " must be real, not ",
             value.toComplexDouble());
  return value.toDouble();
}

// The kernel computes in the dtype of its result.
TensorMeta VarianceAs(const TensorMeta& self, OptionalDims dim,
                      const std::optional<Scalar>& correction, bool keepdim,
                      Dtype dtype) {
  CheckInexact("self", self.dtype);
  if (correction) CheckScalarFits("correction", *correction, kDouble);
  TensorMeta result = Reduced(self, dim, keepdim, dtype);
  CheckInexact("out", dtype, ThrowRuntimeError);
  if (self.empty()) return result;
  // The CPU has a kernel of its own for a single result.
  if (!self.is_cuda() && result.numel() == 1 && kComplex.has(dtype) &&
      kFullFloats.has(self.dtype)) {
    return result;
  }
  FAUX_CHECK(self.is_cuda() || kFloating.has(dtype) || result.numel() > 1,
             "not implemented for ", DtypeName(dtype));
  FAUX_CHECK(self.is_cuda() || result.numel() > 1 || !kFullFloats.has(dtype) ||
                 (kFullFloats | kComplex).has(self.dtype),
             "a single result of ", DtypeName(dtype), " cannot come from ",
             DtypeName(self.dtype));
  CheckKernelDtype(result, kFloating);
  return result;
}

TensorMeta Variance(const TensorMeta& self, OptionalDims dim,
                    const std::optional<Scalar>& correction, bool keepdim) {
  return VarianceAs(self, dim, correction, keepdim,
                    c10::toRealValueType(self.dtype));
}

TensorMeta VarianceOut(const TensorMeta& self, OptionalDims dim,
                       const std::optional<Scalar>& correction, bool keepdim,
                       const TensorMeta& out) {
  const Dtype dtype =
      self.is_complex() ? c10::toRealValueType(out.dtype) : out.dtype;
  return WriteOut(out, VarianceAs(self, dim, correction, keepdim, dtype),
                  {.out_dtype = OutDtype::kCastable,
                   .overlap = self.is_complex() ? Overlap::kWithItself
                                                : Overlap::kUnchecked});
}

TensorPair VarianceAndMean(const TensorMeta& self, OptionalDims dim,
                           const std::optional<Scalar>& correction,
                           bool keepdim) {
  if (self.is_floating() && !self.empty()) CheckKernelDtype(self, kFloating);
  const TensorMeta variance = Variance(self, dim, correction, keepdim);
  return {variance, Empty(variance.sizes, self.options())};
}

// A sum of powers, without the root.
TensorMeta PowerSum(const TensorMeta& self, const Scalar& ord, OptionalDims dim,
                    bool keepdim, OptionalDtype dtype) {
  RealValue("ord", ord);
  const Dtype real = c10::toRealValueType(AccumulatedDtype(self, dtype));
  TensorMeta result = Reduced(self, dim, keepdim, real);
  FAUX_CHECK(!self.is_complex() || kFloating.has(real),
             "a complex self cannot be summed as ", DtypeName(real));
  if (self.empty()) return result;
  CheckKernelDtype(result, kFloating);
  if (self.is_complex()) {
    CheckKernelDtype(self.options(c10::toComplexType(real)),
                     kComplex | kComplexHalf);
  }
  return result;
}

TensorMeta VectorNorm(const TensorMeta& self, const Scalar& ord,
                      OptionalDims dim, bool keepdim, OptionalDtype dtype) {
  CheckInexact("self", self.dtype);
  const double order = RealValue("ord", ord);
  if ((order < 0 || order == std::numeric_limits<double>::infinity()) &&
      self.empty()) {
    FAUX_CHECK(dim && !dim->empty(), "a norm of order ", order,
               " needs elements, but self has sizes ", Sizes(self.sizes));
    for (const int64_t each : *dim) {
      FAUX_CHECK(self.size(each) != 0, "a norm of order ", order,
                 " needs elements, but dimension ", each, " has size 0");
    }
  }
  if (dtype) {
    CheckInexact("dtype", *dtype, ThrowRuntimeError);
    FAUX_CHECK(c10::isComplexType(*dtype) == self.is_complex() &&
                   c10::promoteTypes(self.dtype, *dtype) == *dtype,
               "dtype ", DtypeName(*dtype), " is not a wider kind of ",
               DtypeName(self.dtype));
  }
  TensorMeta result = Reduced(self, dim, keepdim,
                              c10::toRealValueType(dtype.value_or(self.dtype)));
  // With one element to each result, the kernel takes absolute values instead,
  // which the CPU has for float8, or for order 0 compares.
  if (!kFloating.has(result.dtype) && !self.empty() &&
      (result.numel() != self.numel() || (self.is_cuda() && order != 0))) {
    CheckKernelDtype(result, kFloating);
  }
  return result;
}

TensorMeta NormAs(const TensorMeta& self, const std::optional<Scalar>& p,
                  Dims dim, bool keepdim, OptionalDtype dtype) {
  dtype ? CheckInexact("dtype", *dtype, ThrowRuntimeError)
        : CheckInexact("self", self.dtype);
  WrapDims(dim, self.dim());
  return VectorNorm(self, p.value_or(2), dim, keepdim, dtype);
}

TensorMeta NormAsOut(const TensorMeta& self, const std::optional<Scalar>& p,
                     Dims dim, bool keepdim, Dtype dtype,
                     const TensorMeta& out) {
  return WriteOut(out, NormAs(self, p, dim, keepdim, dtype), kNormTraits);
}

TensorMeta NormInDtype(const TensorMeta& self, const std::optional<Scalar>& p,
                       Dims dim, bool keepdim, Dtype dtype) {
  TensorMeta result = NormAs(self, p, dim, keepdim, dtype);
  CheckDtype("the norm", result, dtype);
  return result;
}

TensorMeta Norm(const TensorMeta& self, const std::optional<Scalar>& p,
                Dims dim, bool keepdim) {
  return NormAs(self, p, dim, keepdim, std::nullopt);
}

TensorMeta Renorm(const TensorMeta& self, const Scalar& p, int64_t dim,
                  const Scalar& maxnorm) {
  FAUX_CHECK(RealValue("p", p) > 0, "p must be positive, not ", p.toDouble());
  FAUX_CHECK(RealValue("maxnorm", maxnorm) >= 0,
             "maxnorm must not be negative, but is ", maxnorm.toDouble());
  CheckMinRank("self", self, 2);
  WrapDim(dim, self.dim());
  if (!kWideUnsigned.has(self.dtype)) CheckInexact("self", self.dtype);
  FAUX_CHECK((kFloating | kComplex).has(self.dtype),
             "self must be floating-point or complex, not ",
             DtypeName(self.dtype));
  return Empty(self.sizes, self.options());
}

FAUX_RULES(rules) {
  rules.Add({"std.correction", "var.correction"}, Variance);
  rules.Add({"std.correction_out", "var.correction_out"}, VarianceOut);
  rules.Add({"std_mean.correction", "var_mean.correction"}, VarianceAndMean);
  rules.Add("linalg_vector_norm", VectorNorm, kNormTraits);
  rules.Add("linalg__powsum", PowerSum);
  rules.Add("norm.ScalarOpt_dim", Norm, kNormTraits);
  rules.Add("norm.ScalarOpt_dim_dtype", NormInDtype);
  rules.Add("norm.dtype_out", NormAsOut);
  rules.Add("renorm", Renorm, {.overlap = Overlap::kPartlyWithInputs});
}

}  // namespace
}  // namespace faux::internal
