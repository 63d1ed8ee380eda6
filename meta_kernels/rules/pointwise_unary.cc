// Pointwise operators of one operand, other than activations.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/pointwise.h"

namespace faux::internal {
namespace {

using enum Promotion;

constexpr DtypeSet kAnyIntegral = kIntegers | kWideUnsigned | kBool;
// A 0-dim CPU operand cannot be written to an output on CUDA.
constexpr PointwiseDetails kOneDevice = {.cpu_scalars = false};

void CheckOrder(const Call& call, Dtype /*common*/) {
  const int64_t n = Parameter<int64_t>(call, 0);
  FAUX_CHECK(n >= 0, "n must not be negative, but is ", n);
}

void NeedOrder(const Call& /*call*/, Dtype common) { CheckOrdered(common); }

constexpr Pointwise kRows[] = {
    {"acos acosh asin asinh atan atanh cos cosh exp log rsqrt sigmoid sin sinh "
     "sqrt tan tanh",
     kToFloat, kAnalytic, kOneDevice},
    {"exp2 expm1 log10 log1p log2 reciprocal sinc", kToFloat,
     kFloatingOrComplex, kOneDevice},
    {"digamma erf erfc erfinv i0 lgamma special_entr special_i0e "
     "special_i1 special_i1e",
     kToFloat, kFloating, kOneDevice},
    {"logit", kToFloat, kFloating, {.operands = "0", .cpu_scalars = false}},
    {"polygamma",
     kToFloat,
     kFloating,
     {.check = CheckOrder, .cpu_scalars = false}},
    {"special_airy_ai special_bessel_j0 special_bessel_j1 special_bessel_y0 "
     "special_bessel_y1 special_erfcx special_log_ndtr "
     "special_modified_bessel_i0 special_modified_bessel_i1 "
     "special_modified_bessel_k0 special_modified_bessel_k1 special_ndtri "
     "special_scaled_modified_bessel_k0 special_scaled_modified_bessel_k1 "
     "special_spherical_bessel_j0",
     kToFloat, kFullFloats, kOneDevice},
    {"ceil floor trunc", kNone, kReal | kWideUnsigned, {.check = NeedOrder}},
    {"round", kNone, kReal | kWideUnsigned},
    {"frac round.decimals", kNone, kFloating},
    {"neg", kNone, kArithmetic, {.check = RefuseBool}},
    {"sign", kNone, kReal | kBool, {.check = NeedOrder}},
    {"sgn conj_physical.out", kNone, kArithmetic},
    {"bitwise_not", kNone, kIntegers | kBool},
    {"logical_not.out", kToBool, kNumbers | kBool, kOneDevice},
    {"isnan", kOnlyToBool, kArithmetic | kWideUnsigned | kFloat8},
    {"signbit", kOnlyToBool, AndOnCpu(kReal | kBool, release::kUnsignedToMove)},
    {"isposinf isneginf",
     kOnlyToBool,
     kFloating | kAnyIntegral,
     {.check = RefuseComplex}},
};

// The kernel behind abs or angle, which keeps a complex dtype.
using PolarPart = TensorMeta (*)(const TensorMeta& self);

TensorMeta Magnitude(const TensorMeta& self) {
  return Iterate(
      {&self}, kNone,
      {(kArithmetic | kFloat8) - (kBool | c10::kFloat8_e8m0fnu), kArithmetic});
}

TensorMeta Phase(const TensorMeta& self) {
  return Iterate({&self}, kToFloat,
                 {kFloatingOrComplex, kFullFloats | kAllComplex});
}

template <PolarPart kPart>
TensorMeta RealValued(const TensorMeta& self) {
  TensorMeta result = kPart(self);
  if (!self.is_complex()) return result;
  return Empty(self.sizes, self.options(c10::toRealValueType(self.dtype)));
}

TensorMeta Abs(const TensorMeta& self) {
  TensorMeta result = Magnitude(self);
  if (!self.is_complex()) return result;
  return EmptyLike(self, self.options(c10::toRealValueType(self.dtype)));
}

TensorMeta ConjugateInPlace(const TensorMeta& self) {
  if (self.is_complex()) CheckNoInternalOverlap(self);
  return self;
}

template <PolarPart kPart, OutDtype kOutDtype>
TensorMeta RealValuedOut(const TensorMeta& self, const TensorMeta& out) {
  if (self.is_complex() && !out.is_complex()) {
    TensorMeta result = RealValued<kPart>(self);
    result.device = out.device;
    return WriteOut(out, result, kIteratorTraits);
  }
  CheckSameDevice("out", out, self.device);
  if (kOutDtype == OutDtype::kSame) CheckSameDtype("out", out, "self", self);
  return IterateInto(
      out, kPart(self), {&self},
      {.out_dtype = kOutDtype, .overlap = Overlap::kPartlyWithInputs});
}

TensorMeta NanToNumOut(const TensorMeta& self, Unused /*nan*/,
                       Unused /*posinf*/, Unused /*neginf*/,
                       const TensorMeta& out) {
  return IterateInto(out,
                     IsIntegralOrBool(self.dtype)
                         ? Empty(self.sizes, self.options())
                         : Iterate({&self}, kNone, kFloatingOrComplex),
                     {&self}, kUniformTraits);
}

TensorPair FrexpOut(const TensorMeta& self, const TensorMeta& mantissa,
                    const TensorMeta& exponent) {
  FAUX_CHECK(self.is_floating(), "self must be floating-point, not ",
             DtypeName(self.dtype));
  CheckSameDtype("mantissa", mantissa, "self", self);
  CheckDtype("exponent", exponent, kInt);
  CheckKernelDtype(self, kFloating);
  // An output that keeps its sizes has a say in the other's layout.
  c10::SmallVector<const TensorMeta*, 3> operands;
  for (const TensorMeta* tensor : {&mantissa, &exponent, &self}) {
    if (tensor->sizes == self.sizes) operands.push_back(tensor);
  }
  return {IterateInto(mantissa, Elementwise(operands, self.dtype), {&self},
                      kUniformTraits),
          IterateInto(exponent, Elementwise(operands, kInt), {&self},
                      kUniformTraits)};
}

TensorMeta MvlgammaOut(const TensorMeta& self, int64_t p,
                       const TensorMeta& out) {
  FAUX_CHECK(self.dtype != kBool, "self must not be bool");
  FAUX_CHECK(p >= 1, "p must be at least 1, not ", p);
  const Dtype dtype = FloatIfIntegral(self.dtype);
  CheckKernelDtype(self.options(dtype), kFloating);
  return WriteOut(out, Empty(self.sizes, out.options(dtype)), kIteratorTraits);
}

FAUX_RULES(rules) {
  constexpr Traits kCopiesToOut = {.devices = Devices::kCheckedByRule};
  AddPointwise(rules, kRows);
  rules.Add("conj_physical_", ConjugateInPlace);
  rules.Add("abs", Abs, kUniformTraits);
  rules.Add("abs.out", RealValuedOut<Magnitude, OutDtype::kSame>, kCopiesToOut);
  rules.Add("angle", RealValued<Phase>);
  rules.Add("angle.out", RealValuedOut<Phase, OutDtype::kCastable>,
            kCopiesToOut);
  rules.Add("nan_to_num.out", NanToNumOut);
  rules.Add("frexp.Tensor_out", FrexpOut);
  rules.Add("mvlgamma.out", MvlgammaOut);
}

}  // namespace
}  // namespace faux::internal
