// Pointwise operators of two operands.

#include <cstddef>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/pointwise.h"

namespace faux::internal {
namespace {

using enum Promotion;

constexpr DtypeSet kEquatable = kArithmetic | kWideUnsigned | kFloat8;
constexpr KernelDtypes kPowers = {kNumbers, kNumbers | kComplexHalf};

void CheckAlpha(const Call& call, Dtype common) {
  const Scalar& alpha = Parameter<Scalar>(call, 2);
  FAUX_CHECK(!alpha.isBoolean() || common == kBool,
             "a bool alpha needs a bool result, not ", DtypeName(common));
  FAUX_CHECK(!IsIntegralOrBool(common) || alpha.isIntegral(true),
             "alpha must be an integer for a result of ", DtypeName(common));
  FAUX_CHECK(c10::isComplexType(common) || !alpha.isComplex(),
             "alpha must be real for a result of ", DtypeName(common));
}

void CheckSubtraction(const Call& call, Dtype common) {
  for (const size_t index : {0, 1}) {
    const Argument& operand = call.arguments[index];
    FAUX_CHECK_WITH(
        release::kBoolArithmeticError,
        operand.kind == Argument::Kind::kScalar
            ? !operand.scalar().isBoolean()
            : operand.tensor().dtype != kBool,
        "bool operands cannot be subtracted; use a logical operator");
  }
  CheckAlpha(call, common);
}

// The CPU has a kernel of its own for a single factor, which lacks float8.
void CheckFactor(const Call& call, Dtype common) {
  if (!kFloat8.has(common)) return;
  for (const TensorMeta& other : call.arguments[1].tensors()) {
    if (SpannedBytes(other) != (other.offset + 1) * other.itemsize()) return;
  }
  FAUX_CHECK_IMPLEMENTED(Parameter<TensorMeta>(call, 0).empty(),
                         "not implemented for ", DtypeName(common),
                         " and a single factor");
}

void CheckAddRelu(const Call& call, Dtype common) {
  for (const Argument& argument : call.arguments) {
    for (const TensorMeta& tensor : argument.tensors()) {
      CheckKernelDevice(tensor.device, c10::kCPU);
    }
  }
  // The kernel clamps to the greatest value of the dtype of self.
  const Dtype dtype = Parameter<TensorMeta>(call, 0).dtype;
  FAUX_CHECK(((kIntegers | kFullFloats) - kByte).has(dtype) &&
                 c10::promoteTypes(dtype, common) == common,
             "self must not be ", DtypeName(dtype), " for a result of ",
             DtypeName(common));
}

constexpr Pointwise kRows[] = {
    // The Scalar overloads are composites, but too hot to be left so.
    {"add.Tensor add.Scalar",
     kCommon,
     kArithmetic,
     {.operands = "01",
      .check = CheckAlpha,
      .narrow_scalars = NarrowScalars::kOnCpu}},
    {"sub.Tensor sub.Scalar",
     kCommon,
     kArithmetic,
     {.operands = "01",
      .check = CheckSubtraction,
      .narrow_scalars = NarrowScalars::kOnCpu,
      .negates_scalars = true}},
    {"rsub.Tensor rsub.Scalar",
     kCommon,
     kArithmetic,
     {.operands = "10",
      .check = CheckSubtraction,
      .narrow_scalars = NarrowScalars::kOnCpu,
      .negates_scalars = true}},
    {"mul.Tensor mul.Scalar",
     kCommon,
     {kEquatable, kArithmetic},
     {.operands = "01", .check = CheckFactor}},
    {"div.Tensor div.Scalar", kToFloat, kAnalytic, {.operands = "01"}},
    {"_add_relu.Tensor _add_relu.Scalar",
     kCommon,
     kIntegers | kFullFloats,
     {.operands = "01", .check = CheckAddRelu, .loses_casts = true}},
    {"floor_divide fmod.Tensor remainder.Tensor remainder.Scalar_Tensor",
     kCommon,
     kReal,
     {.operands = "01"}},
    {"pow.Tensor_Tensor", kCommon, kPowers},
    {"atan2 copysign.Tensor xlogy.Tensor special_xlog1py", kToFloat, kFloating},
    {"hypot", kCommon, kFloating},
    {"logaddexp", kCommon, kAnalytic, {.cpu_scalars = false}},
    {"logaddexp2 nextafter", kCommon, kFloating, {.cpu_scalars = false}},
    {"igamma igammac",
     kCommon,
     {kFloating, kFullFloats},
     {.cpu_scalars = false}},
    {"gcd lcm", kCommon, kIntegers, {.cpu_scalars = false}},
    {"maximum minimum fmax fmin",
     kCommon,
     kForMaximum,
     {.check = RefuseComplex}},
    {"clamp_min.Tensor clamp_max.Tensor",
     kCommon,
     kForMaximum,
     {.cpu_scalars = false}},
    {"special_zeta special_chebyshev_polynomial_t "
     "special_chebyshev_polynomial_u special_chebyshev_polynomial_v "
     "special_chebyshev_polynomial_w special_hermite_polynomial_h "
     "special_hermite_polynomial_he special_laguerre_polynomial_l "
     "special_legendre_polynomial_p special_shifted_chebyshev_polynomial_t "
     "special_shifted_chebyshev_polynomial_u "
     "special_shifted_chebyshev_polynomial_v "
     "special_shifted_chebyshev_polynomial_w",
     kToFloat, kFullFloats},
    {"bitwise_and.Tensor bitwise_or.Tensor bitwise_xor.Tensor "
     "bitwise_and.Tensor_out bitwise_or.Tensor_out bitwise_xor.Tensor_out",
     kCommon,
     {kIntegers | kBool | kWideUnsigned, kIntegers | kBool},
     {.cuda_computes_as_out = true}},
    {"bitwise_left_shift.Tensor bitwise_right_shift.Tensor "
     "bitwise_left_shift.Tensor_out bitwise_right_shift.Tensor_out "
     "__lshift__.Tensor __lshift__.Scalar __rshift__.Tensor __rshift__.Scalar",
     kCommon,
     kIntegers,
     {.operands = "01", .cuda_computes_as_out = true}},
    {"eq.Tensor eq.Scalar ne.Tensor ne.Scalar",
     kToBool,
     kEquatable,
     {.operands = "01"}},
    {"lt.Tensor lt.Scalar le.Tensor le.Scalar gt.Tensor gt.Scalar ge.Tensor "
     "ge.Scalar",
     kToBool,
     kReal | kBool,
     {.operands = "01"}},
    {"logical_and.out logical_or.out logical_xor.out", kToBool,
     kNumbers | kBool},
};

TensorMeta Divide(const TensorMeta& self, const TensorMeta& other,
                  std::optional<std::string_view> rounding_mode) {
  if (!rounding_mode) return Iterate({&self, &other}, kToFloat, kAnalytic);
  FAUX_CHECK(rounding_mode == "trunc" || rounding_mode == "floor",
             "rounding_mode must be None, 'trunc' or 'floor', not '",
             *rounding_mode, "'");
  return Iterate({&self, &other}, kCommon, kReal);
}

TensorMeta Heaviside(const TensorMeta& self, const TensorMeta& values) {
  FAUX_CHECK_WITH(release::kDtypeError,
                  !self.is_complex() && !values.is_complex(),
                  "self and values must be real, not ", DtypeName(self.dtype),
                  " and ", DtypeName(values.dtype));
  return Iterate({&self, &values}, kNone, kReal | kBool);
}

bool Equals(const Scalar& value, double number) {
  return !value.isSymbolic() && value.toComplexDouble() == number;
}

TensorMeta PowerOfTensor(const TensorMeta& self, const Scalar& exponent) {
  FAUX_CHECK(!IsIntegralOrBool(self.dtype) || !exponent.isIntegral(false) ||
                 exponent.isSymbolic() || exponent.toDouble() >= 0,
             "an integer tensor cannot have the negative exponent ",
             exponent.toDouble());
  const TensorMeta number = WrappedNumber(exponent);
  const TensorMeta base = ToDtype(self, ResultType({&self, &number}));
  // These two exponents fill or copy.
  if (Equals(exponent, 0) || Equals(exponent, 1)) return Elementwise({&base});
  TensorMeta result = Iterate({&base}, kNone, kPowers);
  // This exponent takes the kernel of reciprocal.
  if (Equals(exponent, -1) && !exponent.isComplex()) {
    CheckKernelDtype(result, kFloatingOrComplex);
  }
  // The CPU keeps the exponent of these in double precision.
  if (result.is_cuda() || !(kFullFloats | kComplex).has(result.dtype)) {
    CheckScalarFits(
        "exponent", exponent,
        result.is_complex() ? MathDtype(result.dtype) : result.dtype);
  }
  return result;
}

// Such a base fills the result, while True takes the kernel.
bool IsNumberOne(const Scalar& base) {
  return !base.isBoolean() && Equals(base, 1);
}

TensorMeta PowerOfScalar(const Scalar& self, const TensorMeta& exponent) {
  const TensorMeta base = WrappedNumber(self);
  const Options options = exponent.options(ResultType({&base, &exponent}));
  if (!IsNumberOne(self)) CheckKernelDtype(options, kPowers);
  return Empty(exponent.sizes, options);
}

TensorMeta PowerOfScalarOut(const Scalar& self, const TensorMeta& exponent,
                            const TensorMeta& out) {
  Traits traits = kIteratorTraits;
  if (IsNumberOne(self)) traits = {.out_dtype = OutDtype::kAny};
  return WriteOut(out, PowerOfScalar(self, exponent), traits);
}

bool HasLdexpKernel(const TensorMeta& self, const TensorMeta& other) {
  return self.is_floating() && IsIntegralOrBool(other.dtype);
}

TensorMeta LdexpKernel(const TensorMeta& self, const TensorMeta& other) {
  CheckSameDevice("other", other, self.device);
  TensorMeta result = Elementwise({&self, &other}, self.dtype);
  CheckKernelDtype(self, kFloating);
  CheckKernelDtype(other, {kIntegers, kAnyDtype});
  return result;
}

TensorMeta TimesPowerOfTwo(const TensorMeta& self, const TensorMeta& other) {
  const TensorMeta two = Empty({}, self.options());
  const TensorMeta power = IsIntegralOrBool(self.dtype) || self.dtype == kFloat
                               ? PowerOfScalar(2.0, other)
                               : Iterate({&two, &other}, kCommon, kPowers);
  return Iterate({&self, &power}, kCommon, {kEquatable, kArithmetic});
}

TensorMeta Ldexp(const TensorMeta& self, const TensorMeta& other) {
  if (!HasLdexpKernel(self, other)) return TimesPowerOfTwo(self, other);
  return IterateIntoNew(EmptyLike(self), LdexpKernel(self, other));
}

TensorMeta LdexpOut(const TensorMeta& self, const TensorMeta& other,
                    const TensorMeta& out) {
  const bool direct = HasLdexpKernel(self, other);
  if (direct && !self.is_cuda() && !release::kLdexpCastsToOut) {
    CheckSameDtype("out", out, "self", self);
  }
  return IterateInto(
      out, direct ? LdexpKernel(self, other) : TimesPowerOfTwo(self, other),
      {&self}, kIteratorTraits);
}

TensorMeta FromTwoReals(const TensorMeta& first, const TensorMeta& second,
                        const TensorMeta& out, KernelDtypes dtypes) {
  FAUX_CHECK_WITH(release::kDtypeError, (kFullFloats | kHalf).has(first.dtype),
                  "the operands must be float16, float32 or float64, not ",
                  DtypeName(first.dtype));
  TensorMeta result = Iterate({&first, &second}, kNone, dtypes);
  result.dtype = c10::toComplexType(first.dtype);
  return IterateInto(out, result, {&first, &second}, kUniformTraits);
}

TensorMeta ComplexOut(const TensorMeta& real, const TensorMeta& imag,
                      const TensorMeta& out) {
  return FromTwoReals(real, imag, out, kFullFloats | kHalf);
}

TensorMeta PolarOut(const TensorMeta& abs, const TensorMeta& angle,
                    const TensorMeta& out) {
  return FromTwoReals(abs, angle, out,
                      AndOnCpu(kFullFloats, release::kForPolar));
}

FAUX_RULES(rules) {
  AddPointwise(rules, kRows);
  rules.Add("div.Tensor_mode", Divide, kIteratorTraits);
  rules.Add("heaviside", Heaviside,
            {.devices = Devices::kCheckedByRule,
             .overlap = Overlap::kPartlyWithInputs});
  rules.Add("pow.Tensor_Scalar", PowerOfTensor, kIteratorTraits);
  rules.Add("pow.Scalar", PowerOfScalar);
  rules.Add("pow.Scalar_out", PowerOfScalarOut);
  rules.Add("ldexp.Tensor", Ldexp, kIteratorTraits);
  rules.Add("ldexp.out", LdexpOut, kIteratorTraits);
  rules.Add("complex.out", ComplexOut);
  rules.Add("polar.out", PolarOut);
}

}  // namespace
}  // namespace faux::internal
