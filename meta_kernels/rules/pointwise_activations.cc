// Activation functions and their derivatives.

#include <cstddef>
#include <limits>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/pointwise.h"

namespace faux::internal {
namespace {

using enum Promotion;

void CheckApproximate(std::string_view approximate) {
  FAUX_CHECK(approximate == "none" || approximate == "tanh",
             "approximate must be 'none' or 'tanh', not '", approximate, "'");
}

void CheckGelu(const Call& call, Dtype /*common*/) {
  CheckApproximate(Parameter<std::string_view>(call, 1));
}

// With a negative slope, the result does not tell which side the input was on.
template <size_t kSlope, size_t kIsResult>
void CheckInvertible(const Call& call, Dtype /*common*/) {
  if (!Parameter<bool>(call, kIsResult)) return;
  const double slope = Parameter<Scalar>(call, kSlope).toDouble();
  FAUX_CHECK(slope >= 0, "the derivative of an in-place call needs a slope ",
             "that is not negative, but it is ", slope);
}

void CheckSoftshrink(const Call& call, Dtype common) {
  CheckKernelDtype({common, Parameter<TensorMeta>(call, 0).device}, kFloating);
  const Scalar& lambd = Parameter<Scalar>(call, 1);
  CheckScalarFits("lambd", lambd, kDouble);
  CheckScalarFits("lambd", lambd, common);
  const double value = lambd.toDouble();
  FAUX_CHECK(value >= 0 && value <= std::numeric_limits<double>::max(),
             "lambd must be finite and not negative, but is ", value);
}

constexpr Pointwise kRows[] = {
    {"relu", kNone, kForClamp, {.check = RefuseBool}},
    {"elu hardsigmoid hardswish leaky_relu mish softplus", kNone, kFloating},
    {"silu", kNone, kFloatingOrComplex},
    {"gelu", kNone, kFloating, {.check = CheckGelu}},
    {"hardshrink",
     kNone,
     kFloating,
     {.narrow_scalars = NarrowScalars::kEverywhere}},
    {"softshrink", kNone, kFloating, {.check = CheckSoftshrink}},
    {"threshold",
     kCommon,
     kReal,
     {.narrow_scalars = NarrowScalars::kOnCuda,
      .overlap = Overlap::kUnchecked}},
    {"threshold_backward",
     kCommon,
     kReal,
     {.operands = "10",
      .cpu_scalars = false,
      .narrow_scalars = NarrowScalars::kOnCuda,
      .overlap = Overlap::kUnchecked}},
    {"logit_backward",
     kCommon,
     kFloating,
     {.operands = "01", .cpu_scalars = false}},
    {"hardsigmoid_backward hardswish_backward hardtanh_backward "
     "softplus_backward",
     kCommon,
     kFloating,
     {.cpu_scalars = false}},
    {"hardshrink_backward softshrink_backward",
     kCommon,
     kFloating,
     {.cpu_scalars = false, .narrow_scalars = NarrowScalars::kEverywhere}},
    {"sigmoid_backward tanh_backward",
     kCommon,
     kAnalytic,
     {.cpu_scalars = false}},
    {"silu_backward",
     kCommon,
     {kFloatingOrComplex, kFloating},
     {.cpu_scalars = false}},
    {"elu_backward",
     kCommon,
     kFloating,
     {.check = CheckInvertible<1, 4>, .cpu_scalars = false}},
    {"leaky_relu_backward",
     kCommon,
     kFloating,
     {.operands = "10", .check = CheckInvertible<2, 3>, .cpu_scalars = false}},
};

// oneDNN takes the tensors as they were passed, without promotion.
void CheckForOneDnnGelu(const Environment& environment, const TensorMeta& self,
                        std::string_view approximate, const char* name,
                        const TensorMeta& tensor) {
  const bool has_kernel =
      self.dtype == kFloat ||
      (self.dtype == kBFloat16 && environment.mkldnn_bfloat16) ||
      (self.dtype == kHalf && environment.mkldnn_half);
  if (!has_kernel || !environment.mkldnn_enabled || approximate != "none" ||
      !self.is_contiguous() || self.numel() <= 1) {
    return;
  }
  FAUX_CHECK((kHalfFloats | kFloat | kByte | kChar).has(tensor.dtype), name,
             " must not be ", DtypeName(tensor.dtype), " when self is ",
             DtypeName(self.dtype));
  CheckSizes(name, tensor, self.sizes);
}

TensorMeta GeluBackward(const TensorMeta& grad_output, const TensorMeta& self,
                        std::string_view approximate,
                        const Environment& environment) {
  CheckApproximate(approximate);
  if (!self.is_cuda()) {
    CheckForOneDnnGelu(environment, self, approximate, "grad_output",
                       grad_output);
  }
  return Iterate({&grad_output, &self}, kCommon, kFloating);
}

TensorMeta GeluBackwardOut(const TensorMeta& grad_output,
                           const TensorMeta& self, std::string_view approximate,
                           const TensorMeta& grad_input,
                           const Environment& environment) {
  TensorMeta result = IterateInto(
      grad_input, GeluBackward(grad_output, self, approximate, environment),
      {&grad_output, &self}, kIteratorTraits);
  if (!self.is_cuda()) {
    CheckForOneDnnGelu(environment, self, approximate, "grad_input", result);
  }
  return result;
}

// What an iterator makes of an output that starts with sizes [0].
TensorMeta IntoEmptyVector(const TensorMeta& result, Dtype dtype) {
  return IterateIntoNew(Empty({0}, result.options(dtype)), result);
}

TensorMeta MishBackward(const TensorMeta& grad_output, const TensorMeta& self) {
  const Dtype common = ResultType({&grad_output, &self});
  FAUX_CHECK(c10::canCast(common, self.dtype), "a gradient of ",
             DtypeName(common), " cannot be cast to ", DtypeName(self.dtype));
  return IntoEmptyVector(Iterate({&grad_output, &self}, kCommon, kFloating),
                         self.dtype);
}

TensorMeta Prelu(const TensorMeta& self, const TensorMeta& weight) {
  return IterateIntoNew(EmptyLike(self),
                        Iterate({&self, &weight}, kNone, kFloating));
}

TensorPair PreluBackward(const TensorMeta& grad_output, const TensorMeta& self,
                         const TensorMeta& weight) {
  const TensorMeta gradient = IntoEmptyVector(
      Iterate({&self, &weight, &grad_output}, kNone, kFloating), self.dtype);
  return {gradient, gradient};
}

// Only the CPU kernel keeps a buffer for the derivative.
TensorPair LogSigmoid(const TensorMeta& self) {
  CheckKernelDtype(self, kFloating);
  if (self.is_cuda()) return {EmptyLike(self), Empty({0}, self.options())};
  return {Empty(self.sizes, self.options()), Empty(self.sizes, self.options())};
}

TensorPair LogSigmoidOut(const TensorMeta& self, const TensorMeta& output,
                         const TensorMeta& buffer) {
  if (self.is_cuda()) {
    return {IterateInto(output, Iterate({&self}, kNone, kFloating), {&self},
                        kUniformTraits),
            buffer};
  }
  CheckKernelDtype(self, kFloating);
  CheckSameDtype("output", output, "self", self);
  CheckSameDtype("buffer", buffer, "self", self);
  const TensorMeta resized = Resized(output, self.sizes);
  CheckNoInternalOverlap(resized);
  // The kernel would give it new strides, and write past its storage.
  CheckNoInternalOverlap(Resized(buffer, self.sizes));
  return {resized, Resized(buffer, self.sizes, MemoryFormat::Contiguous)};
}

TensorMeta LogSigmoidGradient(const TensorMeta& grad_output,
                              const TensorMeta& self,
                              const TensorMeta& buffer) {
  if (self.is_cuda()) return Iterate({&self, &grad_output}, kNone, kFloating);
  return Iterate({&self, &buffer, &grad_output}, kNone, kFloating);
}

TensorMeta LogSigmoidBackward(const TensorMeta& grad_output,
                              const TensorMeta& self,
                              const TensorMeta& buffer) {
  return IterateIntoNew(EmptyLike(grad_output),
                        LogSigmoidGradient(grad_output, self, buffer));
}

TensorMeta LogSigmoidBackwardOut(const TensorMeta& grad_output,
                                 const TensorMeta& self,
                                 const TensorMeta& buffer,
                                 const TensorMeta& grad_input) {
  return IterateInto(grad_input, LogSigmoidGradient(grad_output, self, buffer),
                     {&self, &grad_output}, kUniformTraits);
}

TensorMeta Rrelu(const TensorMeta& self, const TensorMeta& noise,
                 const Scalar& lower, const Scalar& upper, bool training) {
  TensorMeta output = Empty(self.sizes, self.options());
  if (self.is_cuda() && self.empty()) return output;
  if (!self.is_cuda()) {
    CheckSizes("noise", noise, self.sizes);
    CheckScalarFits("lower", lower, kDouble);
    CheckScalarFits("upper", upper, kDouble);
  }
  if (!training) {
    CheckKernelDtype(self, kFloating);
    return output;
  }
  CheckKernelDtype(self, {kFullFloats | kBFloat16, kFloating});
  CheckSameDtype("noise", noise, "self", self);
  FAUX_CHECK(noise.numel() >= self.numel(), "noise has ", noise.numel(),
             " elements, but self has ", self.numel());
  return output;
}

TensorMeta RreluOut(const TensorMeta& self, const TensorMeta& noise,
                    const Scalar& lower, const Scalar& upper, bool training,
                    Unused /*generator*/, const TensorMeta& out) {
  const TensorMeta result = Rrelu(self, noise, lower, upper, training);
  if (self.is_cuda() && self.empty()) {
    return WriteOut(out, result, {.out_dtype = OutDtype::kAny});
  }
  if (self.is_cuda()) return WriteOut(out, result);
  if (!training) {
    return IterateInto(out, Elementwise({&self}), {&self}, kUniformTraits);
  }
  CheckSameDtype("out", out, "self", self);
  TensorMeta written =
      release::kTrainingRreluResizesOut ? WriteOut(out, result) : out;
  FAUX_CHECK(written.numel() >= self.numel(), "out has ", written.numel(),
             " elements, but self has ", self.numel());
  CheckNoInternalOverlap(written);
  return written;
}

FAUX_RULES(rules) {
  AddPointwise(rules, kRows);
  rules.Add("mish_backward", MishBackward);
  rules.Add("_prelu_kernel", Prelu);
  rules.Add("_prelu_kernel_backward", PreluBackward);
  rules.Add("log_sigmoid_forward", LogSigmoid);
  rules.Add("log_sigmoid_forward.output", LogSigmoidOut);
  rules.Add("log_sigmoid_backward", LogSigmoidBackward);
  rules.Add("log_sigmoid_backward.grad_input", LogSigmoidBackwardOut);
  rules.Add("rrelu_with_noise", Rrelu, {.overlap = Overlap::kWithItself});
  rules.Add("gelu_backward", GeluBackward);
  rules.Add("gelu_backward.grad_input", GeluBackwardOut);
  rules.Add("rrelu_with_noise.out", RreluOut,
            {.overlap = Overlap::kWithItself});
}

}  // namespace
}  // namespace faux::internal
