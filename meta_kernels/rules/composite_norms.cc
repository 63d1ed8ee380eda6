// The calls that the norms make.

#include <algorithm>
#include <limits>
#include <tuple>

#include "meta_kernels/core/inner_calls.h"
#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/kernel_changes.h"

namespace faux::internal {

namespace {

// In the layout that it is nearest to.
TensorMeta Dense(const InnerCalls& inner, const TensorMeta& tensor) {
  const MemoryFormat last = ChannelsLastFormat(tensor.dim());
  const bool is_last = inner.Holds([&] {
    return tensor.suggest_memory_format() != MemoryFormat::Contiguous;
  });
  return inner.Call<"contiguous">(tensor,
                                  is_last ? last : MemoryFormat::Contiguous);
}

std::optional<TensorMeta> DenseVector(const InnerCalls& inner,
                                      OptionalTensor vector) {
  if (vector == nullptr) return std::nullopt;
  return inner.Call<"contiguous">(*vector, MemoryFormat::Contiguous);
}

// Whether each is absent, or a vector with an element for each channel.
bool ArePerChannel(const TensorMeta& input,
                   std::initializer_list<OptionalTensor> vectors) {
  for (const OptionalTensor vector : vectors) {
    if (vector != nullptr &&
        (vector->dim() != 1 || vector->sizes[0] != input.sizes[1]))
      return false;
  }
  return true;
}

TensorMeta LayerNorm(const InnerCalls& inner, const TensorMeta& input,
                     Sizes normalized_shape, OptionalTensor weight,
                     OptionalTensor bias, double eps) {
  return inner.Call<"native_layer_norm">(input, normalized_shape, weight, bias,
                                         eps);
}

TensorMeta GroupNorm(const InnerCalls& inner, const TensorMeta& input,
                     int64_t num_groups, OptionalTensor weight,
                     OptionalTensor bias, double eps) {
  inner.DeclineUnless(input.dim() >= 2 && num_groups > 0);
  inner.Expect([&] { return input.sizes[1] % num_groups == 0; });
  inner.DeclineUnless(
      inner.Holds([&] { return ArePerChannel(input, {weight, bias}); }));
  const Size area = Product(input.last_sizes(input.dim() - 2));
  TensorMeta dense = input;
  if (release::kNewGroupNorm) {
    inner.Expect([&] { return input.sizes[1] > 0 && area > 0; });
  } else if (input.is_cuda()) {
    dense = inner.Call<"contiguous">(input, MemoryFormat::Contiguous);
  } else {
    dense = Dense(inner, input);
  }
  return inner.Call<"native_group_norm">(
      dense, DenseVector(inner, weight), DenseVector(inner, bias),
      input.sizes[0], input.sizes[1], area, num_groups, eps);
}

// Only CUDA has a fused kernel.
TensorMeta RmsNormInParts(const InnerCalls& inner, const TensorMeta& input,
                          int64_t rank, OptionalTensor weight) {
  SizeVector dims;
  for (int64_t dim = input.dim() - 1; dim >= input.dim() - rank; --dim)
    dims.push_back(dim);
  const TensorMeta wide = inner.Call<"to.dtype">(input, MathDtype(input.dtype),
                                                 /*non_blocking=*/false,
                                                 /*copy=*/false, std::nullopt);
  const TensorMeta squares = inner.Call<"pow.Tensor_Scalar">(wide, Scalar(2));
  const TensorMeta scale = inner.Call<"rsqrt">(
      inner.Call<"mean.dim">(squares, dims, /*keepdim=*/true, std::nullopt));
  TensorMeta result = inner.Call<"mul.Tensor">(wide, scale);
  if (weight != nullptr) result = inner.Call<"mul.Tensor">(result, *weight);
  return inner.Call<"type_as">(
      inner.Call<"contiguous">(result, MemoryFormat::Contiguous), input);
}

TensorMeta RmsNorm(const InnerCalls& inner, const TensorMeta& input,
                   Sizes normalized_shape, OptionalTensor weight,
                   std::optional<double> eps) {
  const int64_t rank = std::ssize(normalized_shape);
  inner.DeclineUnless(rank >= 1 && rank <= input.dim() &&
                      kFloating.has(input.dtype));
  inner.DeclineUnless(weight == nullptr || (weight->dtype == input.dtype &&
                                            weight->device == input.device));
  inner.Expect([&] {
    return input.last_sizes(rank).equals(normalized_shape) &&
           (weight == nullptr || normalized_shape.equals(weight->sizes));
  });
  inner.DeclineUnless(!inner.Holds([&] {
    return input.suggest_memory_format() != MemoryFormat::Contiguous;
  }));
  if (!input.is_cuda()) return RmsNormInParts(inner, input, rank, weight);
  inner.DeclineUnless(std::ranges::all_of(normalized_shape, &Size::is_plain));
  return inner.Call<"_fused_rms_norm">(input, normalized_shape, weight, eps);
}

bool CudnnTakesBatchNorm(const InnerCalls& inner, const TensorMeta& input,
                         OptionalTensor weight, OptionalTensor bias,
                         bool training, double eps) {
  if (!input.is_cuda() || weight == nullptr || bias == nullptr ||
      input.dim() < 3 || input.dtype == kBFloat16 ||
      weight->dtype == kBFloat16 ||
      (input.dtype == kHalf && weight->dtype != kFloat) || !(eps >= 0) ||
      !inner.environment().cudnn_enabled) {
    return false;
  }
  return inner.Holds([&] {
    return input.sizes[0] <= (training ? 880801 : 65535) &&
           input.numel() < std::numeric_limits<int32_t>::max();
  });
}

TensorMeta BatchNorm(const InnerCalls& inner, const TensorMeta& input,
                     OptionalTensor weight, OptionalTensor bias,
                     OptionalTensor running_mean, OptionalTensor running_var,
                     bool training, double momentum, double eps) {
  const bool tracks = running_mean != nullptr;
  inner.DeclineUnless(input.dim() >= 2 && tracks == (running_var != nullptr) &&
                      (tracks || training));
  inner.DeclineUnless(inner.Holds([&] {
    return !input.empty() &&
           ArePerChannel(input, {weight, bias, running_mean, running_var});
  }));
  if (CudnnTakesBatchNorm(inner, input, weight, bias, training, eps)) {
    return inner.Call<"cudnn_batch_norm">(
        Dense(inner, input), DenseVector(inner, weight),
        DenseVector(inner, bias), DenseVector(inner, running_mean),
        DenseVector(inner, running_var), training, momentum, eps);
  }
  return inner.Call<"native_batch_norm">(input, weight, bias, running_mean,
                                         running_var, training, momentum, eps);
}

std::tuple<TensorMeta, TensorMeta, TensorMeta> BatchNormInInference(
    const InnerCalls& inner, const TensorMeta& input, OptionalTensor weight,
    OptionalTensor bias, const TensorMeta& running_mean,
    const TensorMeta& running_var, double momentum, double eps) {
  Results all;
  inner.CallForAll<"_native_batch_norm_legit">(
      all, input, weight, bias, running_mean, running_var,
      /*training=*/false, momentum, eps);
  return {all.tensors[0], all.tensors[1], all.tensors[2]};
}

FAUX_RULES(rules) {
  rules.Decompose("_native_batch_norm_legit_no_training", BatchNormInInference);
  rules.Decompose("layer_norm", LayerNorm);
  rules.Decompose("group_norm", GroupNorm);
  rules.Decompose("rms_norm", RmsNorm);
  rules.Decompose("batch_norm", BatchNorm);
  rules.Replace({"rms_norm"}, Substitute::kPlainNormalizedShape);
}

}  // namespace

}  // namespace faux::internal
