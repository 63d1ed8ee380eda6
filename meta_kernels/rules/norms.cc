// Layer, RMS, group and weight normalization.

#include "meta_kernels/rules/norms.h"

#include <algorithm>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {

void CheckParameterDtypes(NormParameters parameters, Dtype dtype) {
  for (const OptionalTensor parameter : parameters) {
    if (parameter != nullptr) {
      CheckDtype("a parameter or statistic", *parameter, dtype);
    }
  }
}

Dtype ParameterDtype(const TensorMeta& input, NormParameters parameters) {
  CheckKernelDtype(input, kFloating);
  const auto* first = std::ranges::find_if(
      parameters, [](OptionalTensor tensor) { return tensor != nullptr; });
  const bool mixed =
      first != parameters.end() && (*first)->dtype != input.dtype;
  const Dtype dtype = mixed ? MathDtype(input.dtype) : input.dtype;
  CheckParameterDtypes(parameters, dtype);
  return dtype;
}

TensorMeta GradientFor(const char* name, OptionalTensor like, bool wanted) {
  if (!wanted) return {};
  FAUX_CHECK(like != nullptr, "output_mask asks for the gradient of ", name,
             ", which is absent");
  return Empty(like->sizes, like->options());
}

namespace {

// Only the first parameter says whether dtypes mix.
Dtype FirstParameterDtype(const TensorMeta& input, OptionalTensor weight,
                          OptionalTensor bias) {
  const OptionalTensor first = weight != nullptr ? weight : bias;
  FAUX_CHECK(first == nullptr || first->dtype == input.dtype ||
                 (first->dtype == kFloat && input.is_floating() &&
                  input.dtype != kDouble),
             "parameters of ", DtypeName(first->dtype),
             " do not go with an input of ", DtypeName(input.dtype));
  return first != nullptr ? first->dtype : input.dtype;
}

// The forward kernels look at mixed dtypes before they switch on the input's.
Dtype ForwardParameterDtype(const TensorMeta& input, OptionalTensor weight,
                            OptionalTensor bias) {
  FirstParameterDtype(input, weight, bias);
  return ParameterDtype(input, {weight, bias});
}

// Returns the sizes that are not normalized over.
Sizes CheckLayerNorm(const TensorMeta& input, Sizes normalized_shape,
                     OptionalTensor weight, OptionalTensor bias) {
  const int64_t count = std::ssize(normalized_shape);
  FAUX_CHECK(count > 0, "normalized_shape must not be empty");
  if (weight != nullptr) CheckSizes("weight", *weight, normalized_shape);
  if (bias != nullptr) CheckSizes("bias", *bias, normalized_shape);
  FAUX_CHECK(
      input.dim() >= count && input.last_sizes(count).equals(normalized_shape),
      "input with sizes ", Sizes(input.sizes), " must end in normalized_shape ",
      normalized_shape);
  return input.sizes_but_last(count);
}

// One number for each row, viewed so that it broadcasts with the input.
TensorMeta RowStatistic(const TensorMeta& input, Sizes rows, Dtype dtype) {
  SizeVector sizes(rows);
  sizes.resize(input.dim(), 1);
  return Empty(sizes, input.options(dtype));
}

// CUDA keeps statistics in the dtype that it computes in, and mixes no others.
Dtype CudaStatisticDtype(const TensorMeta& input, bool runs,
                         NormParameters parameters) {
  FAUX_CHECK(!(kWideUnsigned | kComplexHalf).has(input.dtype),
             "CUDA has no dtype to accumulate ", DtypeName(input.dtype), " in");
  if (runs) {
    CheckKernelDtype(input, kFloating);
    CheckParameterDtypes(parameters, input.dtype);
  }
  return (kIntegers.has(input.dtype)) ? kLong : MathDtype(input.dtype);
}

TensorTriple LayerNorm(const TensorMeta& input, Sizes normalized_shape,
                       OptionalTensor weight, OptionalTensor bias) {
  const Sizes rows = CheckLayerNorm(input, normalized_shape, weight, bias);
  const TensorMeta statistic = RowStatistic(
      input, rows,
      input.is_cuda()
          ? CudaStatisticDtype(input, Product(rows) > 0, {weight, bias})
          : ForwardParameterDtype(input, weight, bias));
  return {Empty(input.sizes, input.options()), statistic, statistic};
}

void CheckRowGradient(const TensorMeta& grad_out, const TensorMeta& input,
                      Sizes rows, const TensorMeta& mean,
                      const TensorMeta& rstd, OptionalTensor weight) {
  if (input.is_cuda() ? input.empty() : Product(rows) == 0) return;
  CheckKernelDtype(input, kFloating);
  const Dtype statistics =
      input.is_cuda() ? CudaStatisticDtype(input, /*runs=*/true, {weight})
                      : ParameterDtype(input, {weight});
  CheckParameterDtypes({&mean, &rstd}, statistics);
  CheckSameDtype("grad_out", grad_out, "input", input);
  FAUX_CHECK(grad_out.numel() == input.numel(), "grad_out has sizes ",
             Sizes(grad_out.sizes), " but input has ", Sizes(input.sizes));
  FAUX_CHECK(mean.numel() == Product(rows) && rstd.numel() == Product(rows),
             "the statistics must have an element for each row of ", rows);
}

TensorTriple LayerNormBackward(const TensorMeta& grad_out,
                               const TensorMeta& input, Sizes normalized_shape,
                               const TensorMeta& mean, const TensorMeta& rstd,
                               OptionalTensor weight, OptionalTensor bias,
                               Mask output_mask) {
  const Sizes rows = CheckLayerNorm(input, normalized_shape, weight, bias);
  CheckRowGradient(grad_out, input, rows, mean, rstd, weight);
  if (output_mask[2] && !input.empty()) {
    CheckParameterDtypes({bias}, input.is_cuda() ? input.dtype : mean.dtype);
  }
  return {GradientFor("input", &input, output_mask[0]),
          GradientFor("weight", weight, output_mask[1]),
          GradientFor("bias", bias, output_mask[2])};
}

// The CPU has no fused kernel, and takes these steps.
TensorPair StepwiseRmsNorm(const TensorMeta& input, Sizes rows,
                           OptionalTensor weight) {
  CheckKernelDtype(input, kFloating | kComplex);
  const TensorMeta wide = ToDtype(input, MathDtype(input.dtype));
  const TensorMeta rstd = RowStatistic(input, rows, wide.dtype);
  TensorMeta result = Elementwise({&wide, &rstd});
  if (weight != nullptr) result = Elementwise({&result, weight});
  const MemoryFormat format = input.suggest_memory_format();
  return {Contiguous(ToDtype(result, input.dtype), format), rstd};
}

TensorPair FusedRmsNorm(const TensorMeta& input, Sizes normalized_shape,
                        OptionalTensor weight) {
  const Sizes rows = CheckLayerNorm(input, normalized_shape, weight, nullptr);
  if (!input.is_cuda()) return StepwiseRmsNorm(input, rows, weight);
  return {Empty(input.sizes, input.options()),
          RowStatistic(input, rows,
                       CudaStatisticDtype(input, Product(rows) > 0, {weight}))};
}

TensorPair FusedRmsNormBackward(const TensorMeta& grad_out,
                                const TensorMeta& input, Sizes normalized_shape,
                                const TensorMeta& rstd, OptionalTensor weight,
                                Mask output_mask) {
  CheckKernelDevice(input.device, c10::kCUDA);
  const Sizes rows = CheckLayerNorm(input, normalized_shape, weight, nullptr);
  CheckRowGradient(grad_out, input, rows, rstd, rstd, weight);
  return {GradientFor("input", &input, output_mask[0]),
          GradientFor("weight", weight, output_mask[1])};
}

MemoryFormat GroupNormFormat(const TensorMeta& input) {
  return input.is_cuda() ? MemoryFormat::Contiguous
                         : input.suggest_memory_format();
}

void CheckGroups(const TensorMeta& input, Size batch, Size channels, Size area,
                 Size groups) {
  FAUX_CHECK(groups > 0 && channels % groups == 0, channels,
             " channels do not divide into ", groups, " groups");
  FAUX_CHECK(input.numel() == batch * channels * area, "input with sizes ",
             Sizes(input.sizes), " does not hold N * C * HxW = ", batch, " * ",
             channels, " * ", area, " elements");
  FAUX_CHECK(!release::kNewGroupNorm || (channels > 0 && area > 0),
             "C = ", channels, " and HxW = ", area, " must be positive");
}

TensorTriple GroupNorm(const TensorMeta& input, OptionalTensor weight,
                       OptionalTensor bias, Size batch, Size channels,
                       Size area, Size groups) {
  CheckGroups(input, batch, channels, area, groups);
  if (weight != nullptr) CheckSizes("weight", *weight, {channels});
  if (bias != nullptr) CheckSizes("bias", *bias, {channels});
  const MemoryFormat format = GroupNormFormat(input);
  FAUX_CHECK(release::kNewGroupNorm || input.is_contiguous(format),
             "input must be contiguous in ", format, ", but is ", input);
  // CUDA reads only the first parameter for an empty batch.
  const bool ignores_bias = input.is_cuda() && batch == 0 &&
                            weight != nullptr && weight->dtype == input.dtype;
  const Dtype dtype =
      release::kNewGroupNorm && batch == 0
          ? FirstParameterDtype(input, weight, bias)
          : ForwardParameterDtype(input, weight, ignores_bias ? nullptr : bias);
  if (input.is_cuda() && batch > 0) {
    CheckParameterDtypes({weight, bias}, input.dtype);
  }
  const TensorMeta statistic = Empty({batch, groups}, input.options(dtype));
  return {EmptyLike(input, format), statistic, statistic};
}

// CUDA computes the input's gradient on views, which must exist.
void CheckGroupViews(const TensorMeta& grad_out, const TensorMeta& input,
                     const TensorMeta& rstd, OptionalTensor weight,
                     Sizes grouped) {
  const bool weighted = weight != nullptr;
  const Size rows = grouped[0] * grouped[1];
  const bool flat = grouped[3] == 1;
  for (const TensorMeta* tensor : {&grad_out, &input}) {
    if (weighted && flat) {
      View(*tensor, grouped);
    } else if (weighted) {
      View(*tensor, {rows, grouped[2], grouped[3]});
    } else {
      View(*tensor, {rows, grouped[2] * grouped[3]});
    }
  }
  if (!weighted) {
    View(rstd, {rows});
    return;
  }
  const TensorMeta per_group = View(rstd, {grouped[0], grouped[1], 1});
  const TensorMeta per_channel = View(*weight, {1, grouped[1], grouped[2]});
  if (!flat) View(Elementwise({&per_group, &per_channel}), {rows, grouped[2]});
}

TensorTriple GroupNormBackward(const TensorMeta& grad_out,
                               const TensorMeta& input, const TensorMeta& mean,
                               const TensorMeta& rstd, OptionalTensor weight,
                               Size batch, Size channels, Size area,
                               Size groups, Mask output_mask) {
  CheckSameDtype("grad_out", grad_out, "input", input);
  if (!release::kNewGroupNorm && !input.is_cuda())
    ForwardParameterDtype(input, &mean, &rstd);
  CheckGroups(input, batch, channels, area, groups);
  FAUX_CHECK(grad_out.numel() == input.numel(), "grad_out has sizes ",
             Sizes(grad_out.sizes), " but input has ", Sizes(input.sizes));
  FAUX_CHECK(mean.numel() == batch * groups && rstd.numel() == batch * groups,
             "mean and rstd must have ", batch * groups, " elements");
  FAUX_CHECK(weight == nullptr || weight->numel() == channels,
             "weight must have ", channels, " elements");
  if (!release::kNewGroupNorm || batch > 0) {
    CheckParameterDtypes({weight}, ForwardParameterDtype(input, &mean, &rstd));
  }
  if (input.is_cuda() && batch > 0) {
    CheckSameDtype("mean", mean, "input", input);
    if (output_mask[0]) {
      CheckGroupViews(grad_out, input, rstd, weight,
                      {batch, groups, channels / groups, area});
    }
  }
  const TensorMeta flat =
      Empty({channels}, (weight != nullptr ? *weight : input).options());
  if (release::kNewGroupNorm) weight = &flat;
  return {
      output_mask[0] ? EmptyLike(input, GroupNormFormat(input)) : TensorMeta(),
      GradientFor("weight", weight, output_mask[1]),
      GradientFor("weight", weight, output_mask[2])};
}

void CheckWeightNorm(const TensorMeta& v, const TensorMeta& g, int64_t dim) {
  FAUX_CHECK(dim == 0 || dim == v.dim() - 1,
             "dim must be the first or the last, not ", dim);
  CheckKernelDtype(v, kFloating);
  CheckSameDtype("g", g, "v", v);
  FAUX_CHECK(g.numel() >= v.size(dim), "g must have ", v.size(dim),
             " elements, not ", g.numel());
}

TensorPair WeightNorm(const TensorMeta& v, const TensorMeta& g, int64_t dim) {
  CheckWeightNorm(v, g, dim);
  return {Empty(v.sizes, v.options()),
          EmptyStrided(g.sizes, g.strides, g.options(MathDtype(g.dtype)))};
}

TensorPair WeightNormBackward(const TensorMeta& grad_w,
                              const TensorMeta& saved_v,
                              const TensorMeta& saved_g,
                              const TensorMeta& saved_norms, int64_t dim) {
  FAUX_CHECK(saved_v.is_contiguous() && saved_g.is_contiguous() &&
                 saved_norms.is_contiguous(),
             "saved_v, saved_g and saved_norms must be contiguous");
  CheckWeightNorm(saved_v, saved_g, dim);
  CheckSameDtype("grad_w", grad_w, "saved_v", saved_v);
  CheckDtype("saved_norms", saved_norms, MathDtype(saved_v.dtype));
  return {Empty(saved_v.sizes, saved_v.options()),
          Empty(saved_g.sizes, saved_g.options())};
}

FAUX_RULES(rules) {
  rules.Add("native_layer_norm", LayerNorm);
  rules.Add("native_layer_norm_backward", LayerNormBackward);
  rules.Add("_fused_rms_norm", FusedRmsNorm);
  rules.Add("_fused_rms_norm_backward", FusedRmsNormBackward);
  rules.Add("native_group_norm", GroupNorm);
  rules.Add("native_group_norm_backward", GroupNormBackward);
  rules.Add("_weight_norm_interface", WeightNorm);
  rules.Add("_weight_norm_interface_backward", WeightNormBackward);

  rules.Temporaries({"native_layer_norm", "_fused_rms_norm"},
                    ContiguousCopies<0>);
  rules.Temporaries({"native_layer_norm_backward", "_fused_rms_norm_backward"},
                    ContiguousCopies<0, 1>);
}

}  // namespace
}  // namespace faux::internal
