// Simulated quantization of dense tensors, for training.

#include <limits>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/dtype_checks.h"

namespace faux::internal {
namespace {

void CheckRange(int64_t quant_min, int64_t quant_max) {
  FAUX_CHECK(quant_min <= quant_max, "quant_min = ", quant_min,
             " exceeds quant_max = ", quant_max);
}

void CheckInRange(const char* name, int64_t value, int64_t quant_min,
                  int64_t quant_max) {
  FAUX_CHECK(quant_min <= value && value <= quant_max, name, " = ", value,
             " lies outside [", quant_min, ", ", quant_max, "]");
}

TensorPair OutputAndMask(const TensorMeta& self) {
  CheckKernelDtype(self, kFloating);
  return {EmptyLike(self), EmptyLike(self, self.options(kBool))};
}

// The kernel reads the only element of `tensor[0]`.
void CheckFirstItem(const char* name, const TensorMeta& tensor) {
  FAUX_CHECK_INDEX(tensor.dim() > 0 && tensor.sizes[0] > 0, name,
                   " with sizes ", Sizes(tensor.sizes), " has no index 0");
  FAUX_CHECK(tensor.numel() == tensor.sizes[0], name,
             "[0] must have one element, but the sizes are ",
             Sizes(tensor.sizes));
}

TensorPair PerTensor(const TensorMeta& self, Unused /*scale*/,
                     int64_t zero_point, int64_t quant_min, int64_t quant_max) {
  CheckInRange("zero_point", zero_point, quant_min, quant_max);
  return OutputAndMask(self);
}

TensorPair PerTensorFromTensors(const TensorMeta& self, const TensorMeta& scale,
                                const TensorMeta& zero_point,
                                const TensorMeta& fake_quant_enabled,
                                int64_t quant_min, int64_t quant_max) {
  CheckRange(quant_min, quant_max);
  if (self.is_cuda()) {
    CheckDtype("scale", scale, kFloat);
    CheckDtype("zero_point", zero_point, kInt);
    CheckDtype("fake_quant_enabled", fake_quant_enabled, kLong);
  } else {
    CheckOneElement("scale", scale);
    CheckOneElement("zero_point", zero_point);
    CheckOneElement("fake_quant_enabled", fake_quant_enabled);
  }
  return OutputAndMask(self);
}

TensorMeta LearnablePerTensor(const TensorMeta& self, const TensorMeta& scale,
                              const TensorMeta& zero_point, int64_t quant_min,
                              int64_t quant_max) {
  CheckFirstItem("scale", scale);
  CheckFirstItem("zero_point", zero_point);
  CheckRange(quant_min, quant_max);
  return std::get<0>(OutputAndMask(self));
}

// The gradients are computed in float32, to which only bfloat16 is converted.
void CheckGradientInputs(Operands inputs, const TensorMeta& self,
                         int64_t quant_min, int64_t quant_max) {
  if (self.dtype != kBFloat16) {
    for (const TensorMeta* input : inputs) {
      CheckDtype("each tensor", *input, kFloat);
    }
  }
  CheckInRange("zero", 0, quant_min, quant_max);
}

TensorTriple LearnablePerTensorBackward(const TensorMeta& grad,
                                        const TensorMeta& self,
                                        const TensorMeta& scale,
                                        const TensorMeta& zero_point,
                                        int64_t quant_min, int64_t quant_max) {
  CheckFirstItem("scale", scale);
  CheckFirstItem("zero_point", zero_point);
  CheckGradientInputs({&grad, &self, &scale, &zero_point}, self, quant_min,
                      quant_max);
  FAUX_CHECK(grad.numel() == self.numel(), "grad has sizes ", Sizes(grad.sizes),
             ", but self has ", Sizes(self.sizes));
  if (self.empty()) return {Itself(self), Itself(scale), Itself(zero_point)};
  CheckExpandsTo("grad", grad, self.sizes);
  return {EmptyLike(self, self.options(kFloat)),
          Empty({1}, scale.options(kFloat)),
          Empty({1}, zero_point.options(kFloat))};
}

void CheckChannels(const TensorMeta& self, const TensorMeta& scale,
                   const TensorMeta& zero_point, int64_t axis) {
  CheckRank("scale", scale, 1);
  CheckSizes("zero_point", zero_point, scale.sizes);
  CheckSizes("scale", scale, {self.size(axis)});
  FAUX_CHECK(axis >= 0, "axis must not be negative, but is ", axis);
  FAUX_CHECK(zero_point.is_floating() || !zero_point.empty(),
             "an integer zero_point must not be empty");
}

TensorPair PerChannel(const TensorMeta& self, const TensorMeta& scale,
                      const TensorMeta& zero_point, int64_t axis,
                      int64_t quant_min, int64_t quant_max) {
  FAUX_CHECK((kFloat | kBFloat16).has(scale.dtype),
             "scale must be float32 or bfloat16, not ", DtypeName(scale.dtype));
  FAUX_CHECK((kInt | kFloat | kHalf).has(zero_point.dtype),
             "zero_point must be int32, float32 or float16, not ",
             DtypeName(zero_point.dtype));
  CheckChannels(self, scale, zero_point, axis);
  CheckRange(quant_min, quant_max);
  TensorPair results = OutputAndMask(self);
  if (!self.is_cuda()) CheckDtype("scale", scale, kFloat);
  return results;
}

TensorMeta LearnablePerChannel(const TensorMeta& self, const TensorMeta& scale,
                               const TensorMeta& zero_point, int64_t axis,
                               int64_t quant_min, int64_t quant_max) {
  // It is rounded and clamped first.
  CheckKernelDtype(zero_point, kForClamp);
  return std::get<0>(PerChannel(self, scale, ToDtype(zero_point, kInt), axis,
                                quant_min, quant_max));
}

TensorTriple LearnablePerChannelBackward(const TensorMeta& grad,
                                         const TensorMeta& self,
                                         const TensorMeta& scale,
                                         const TensorMeta& zero_point,
                                         int64_t axis, int64_t quant_min,
                                         int64_t quant_max) {
  if (self.dtype != kBFloat16) CheckKernelDtype(zero_point, kForClamp);
  CheckGradientInputs({&grad, &self, &scale, &zero_point}, self, quant_min,
                      quant_max);
  CheckSizes("grad", grad, self.sizes);
  CheckChannels(self, scale, ToDtype(zero_point, kInt), axis);
  if (self.empty()) return {Itself(self), Itself(scale), Itself(zero_point)};
  // A sum over no other dimension is a sum over all.
  const TensorMeta summed =
      Empty(self.dim() == 1 ? Sizes() : scale.sizes, self.options(kFloat));
  return {EmptyLike(self, self.options(kFloat)), summed, summed};
}

// The results past the first two are the statistics, which the first call for
// each row resizes.
std::tuple<TensorMeta, TensorMeta, std::vector<TensorMeta>> ObserveAndQuantize(
    const TensorMeta& self, const TensorMeta& observer_on,
    const TensorMeta& fake_quant_on, const TensorMeta& running_min,
    const TensorMeta& running_max, const TensorMeta& scale,
    const TensorMeta& zero_point, Unused /*averaging_const*/,
    Unused /*quant_min*/, Unused /*quant_max*/, int64_t ch_axis,
    bool per_row_fake_quant) {
  FAUX_CHECK(ch_axis < self.dim(), "ch_axis is ", ch_axis, ", but self has ",
             self.dim(), " dimensions");
  std::vector<TensorMeta> resized;
  if (per_row_fake_quant && running_min.empty()) {
    for (const TensorMeta* bound : {&running_min, &running_max}) {
      CheckScalarFits("the first running bound",
                      std::numeric_limits<double>::infinity(), bound->dtype);
    }
    for (const auto* each : {&running_min, &running_max, &scale, &zero_point}) {
      resized.push_back(Itself(Resized(*each, {self.size(ch_axis)})));
    }
  }
  if (self.is_cuda()) {
    CheckKernelDtype(self, kFloating);
    CheckSameDtype("running_min", running_min, "self", self);
    CheckSameDtype("running_max", running_max, "self", self);
    CheckDtype("scale", scale, kFloat);
    CheckDtype("zero_point", zero_point, kInt);
  } else {
    CheckOneElement("observer_on", observer_on);
    CheckOneElement("fake_quant_on", fake_quant_on);
    if (self.dtype != kFloat || running_min.dtype != kFloat ||
        running_max.dtype != kFloat || observer_on.is_complex() ||
        fake_quant_on.is_complex()) {
      ThrowDataDependent({"whether these dtypes are valid depends on the ",
                          "values of observer_on and fake_quant_on"});
    }
  }
  return std::tuple_cat(OutputAndMask(self), std::tuple(std::move(resized)));
}

FAUX_RULES(rules) {
  rules.Add("fake_quantize_per_tensor_affine_cachemask", PerTensor);
  rules.Add("_fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
            PerTensorFromTensors);
  rules.Add("_fake_quantize_learnable_per_tensor_affine", LearnablePerTensor);
  rules.Add("_fake_quantize_learnable_per_tensor_affine_backward",
            LearnablePerTensorBackward);
  rules.Add("fake_quantize_per_channel_affine_cachemask", PerChannel);
  rules.Add("_fake_quantize_learnable_per_channel_affine", LearnablePerChannel);
  rules.Add("_fake_quantize_learnable_per_channel_affine_backward",
            LearnablePerChannelBackward);
  rules.Add("_fused_moving_avg_obs_fq_helper", ObserveAndQuantize);
}

}  // namespace
}  // namespace faux::internal
