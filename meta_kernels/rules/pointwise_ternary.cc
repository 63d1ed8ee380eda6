// Pointwise operators that choose between, or combine, up to three operands.

#include <cmath>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/pointwise.h"

namespace faux::internal {
namespace {

using enum Promotion;

void CheckAddcdiv(const Call& call, Dtype /*common*/) {
  FAUX_CHECK(!IsIntegralOrBool(Parameter<TensorMeta>(call, 1).dtype) ||
                 !IsIntegralOrBool(Parameter<TensorMeta>(call, 2).dtype),
             "tensor1 and tensor2 must not both be integers");
}

void CheckLerpEnds(const Call& call, Dtype /*common*/) {
  CheckSameDtype("end", Parameter<TensorMeta>(call, 1), "self",
                 Parameter<TensorMeta>(call, 0));
}

constexpr Pointwise kRows[] = {
    {"addcdiv",
     kCommon,
     kNumbers,
     {.check = CheckAddcdiv, .cpu_scalars = false}},
    {"lerp.Scalar",
     kCommon,
     kAnalytic,
     {.check = CheckLerpEnds, .cpu_scalars = false}},
};

// The dtype to which the kernel of addcmul converts its `value`.
Dtype FactorDtype(const TensorMeta& result) {
  if (result.is_cuda() && IsIntegralOrBool(result.dtype)) return kLong;
  return result.is_complex() ? result.dtype : MathDtype(result.dtype);
}

TensorMeta Addcmul(const TensorMeta& self, const TensorMeta& tensor1,
                   const TensorMeta& tensor2, const Scalar& value) {
  CheckSameDevice("tensor1", tensor1, self.device);
  if (!tensor2.is_cpu_scalar())
    CheckSameDevice("tensor2", tensor2, self.device);
  TensorMeta result = Iterate({&self, &tensor1, &tensor2}, kCommon,
                              {kNumbers | kComplexHalf, kNumbers});
  CheckScalarFits("value", value, FactorDtype(result));
  return result;
}

// Only a 0-dim weight takes part in type promotion.
TensorMeta Lerp(const TensorMeta& self, const TensorMeta& end,
                const TensorMeta& weight) {
  CheckSameDtype("end", end, "self", self);
  CheckSameDevice("end", end, self.device);
  if (!weight.is_cpu_scalar()) CheckSameDevice("weight", weight, self.device);
  return Iterate({&self, &end, &weight}, weight.dim() == 0 ? kCommon : kNone,
                 kAnalytic);
}

TensorMeta LerpOut(const TensorMeta& self, const TensorMeta& end,
                   const TensorMeta& weight, const TensorMeta& out) {
  return IterateInto(out, Lerp(self, end, weight), {&self, &end, &weight},
                     weight.dim() == 0 ? kIteratorTraits : kUniformTraits);
}

TensorMeta Where(const TensorMeta& condition, const TensorMeta& self,
                 const TensorMeta& other) {
  FAUX_CHECK(condition.dtype == kBool || condition.dtype == kByte,
             "condition must be bool, not ", DtypeName(condition.dtype));
  const Dtype dtype = ResultType({&self, &other});
  const TensorMeta mask = ToDtype(condition, kBool);
  const TensorMeta chosen = ToDtype(self, dtype);
  const TensorMeta otherwise = ToDtype(other, dtype);
  TensorMeta result = Elementwise({&mask, &chosen, &otherwise}, dtype);
  CheckKernelDtype(result,
                   AndOnCpu(kArithmetic | kFloat8, release::kUnsignedToMove));
  return result;
}

TensorMeta ClampToTensors(const TensorMeta& self, OptionalTensor min,
                          OptionalTensor max) {
  FAUX_CHECK(min || max, "min and max must not both be None");
  CheckOrdered(self.dtype);
  if (min && max) return Iterate({&self, min, max}, kCommon, kForClamp);
  return Iterate({&self, min ? min : max}, kCommon, kForMaximum);
}

// `side` is -1 for a lower bound, and 1 for an upper one.
void CheckBoundFits(const char* name, const Scalar& bound, int side,
                    Options result) {
  if (release::kClampIgnoresWideBounds && IsIntegralOrBool(result.dtype) &&
      !bound.isSymbolic()) {
    if (side * bound.toDouble() >= 0) return;
    FAUX_CHECK(side < 0 || c10::isSignedType(result.dtype), name, " = ",
               bound.toDouble(), " does not fit in ", DtypeName(result.dtype));
  }
  CheckParameterFits(name, bound, result, NarrowScalars::kOnCpu);
}

bool IsNan(const std::optional<Scalar>& bound) {
  return bound && bound->isFloatingPoint() && !bound->isSymbolic() &&
         std::isnan(bound->toDouble());
}

TensorMeta Clamp(const TensorMeta& self, const std::optional<Scalar>& min,
                 const std::optional<Scalar>& max) {
  FAUX_CHECK(min || max, "min and max must not both be None");
  CheckOrdered(self.dtype);
  Dtype dtype = self.dtype;
  if (!self.is_floating()) {
    const TensorMeta low = WrappedNumber(min ? *min : *max);
    const TensorMeta high = WrappedNumber(max ? *max : *min);
    dtype = ResultType({&self, &low, &high});
  }
  const TensorMeta converted = ToDtype(self, dtype);
  // A NaN bound fills the result.
  if (IsNan(min) || IsNan(max)) {
    return Iterate({&converted}, kNone, kFloating | kFloat8);
  }
  TensorMeta result = Iterate({&converted}, kNone, kForClamp);
  if (min) CheckBoundFits("min", *min, -1, result.options());
  if (max) CheckBoundFits("max", *max, 1, result.options());
  return result;
}

TensorMeta ClampMin(const TensorMeta& self, const Scalar& min) {
  CheckOrdered(min.type());
  return Clamp(self, min, std::nullopt);
}

TensorMeta ClampMax(const TensorMeta& self, const Scalar& max) {
  CheckOrdered(max.type());
  return Clamp(self, std::nullopt, max);
}

// The bounds of an integer tensor are truncated, so they never promote it.
TensorMeta ClampKeepingDtype(const TensorMeta& self, const Scalar& min_val,
                             const Scalar& max_val) {
  FAUX_CHECK_WITH(release::kBoolArithmeticError, self.dtype != kBool,
                  "self must not be bool");
  if (!IsIntegralOrBool(self.dtype)) return Clamp(self, min_val, max_val);
  CheckScalarFits("min_val", min_val, kLong);
  CheckScalarFits("max_val", max_val, kLong);
  const int64_t low = min_val.toLong();
  const int64_t high = max_val.toLong();
  FAUX_CHECK(release::kClampIgnoresWideBounds || self.dtype != kByte ||
                 (low >= 0 && high >= 0),
             "the bounds of uint8 must not be negative, but are ", low, " and ",
             high);
  return Clamp(self, low, high);
}

TensorMeta Hardtanh(const TensorMeta& self, const Scalar& min_val,
                    const Scalar& max_val) {
  return IterateIntoNew(EmptyLike(self),
                        ClampKeepingDtype(self, min_val, max_val));
}

TensorMeta HardtanhOut(const TensorMeta& self, const Scalar& min_val,
                       const Scalar& max_val, const TensorMeta& out) {
  return IterateInto(out, ClampKeepingDtype(self, min_val, max_val), {&self},
                     kUniformTraits);
}

FAUX_RULES(rules) {
  AddPointwise(rules, kRows);
  rules.Add("addcmul", Addcmul, kIteratorTraits);
  rules.Add("lerp.Tensor", Lerp, kIteratorTraits);
  rules.Add("lerp.Tensor_out", LerpOut, kIteratorTraits);
  rules.Add("where.self", Where,
            {.devices = Devices::kCheckedByRule,
             .overlap = Overlap::kPartlyWithInputs});
  rules.Add("clamp.Tensor", ClampToTensors,
            {.out_dtype = OutDtype::kCastable,
             .overlap = Overlap::kPartlyWithInputs});
  rules.Add("clamp", Clamp, kUniformTraits);
  rules.Add("clamp_min", ClampMin, kUniformTraits);
  rules.Add("clamp_max", ClampMax, kUniformTraits);
  rules.Add("hardtanh", Hardtanh, kUniformTraits);
  rules.Add("hardtanh.out", HardtanhOut);
}

}  // namespace
}  // namespace faux::internal
