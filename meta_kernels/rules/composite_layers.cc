// The calls that convolutions, pooling and softmax make.

#include "meta_kernels/core/inner_calls.h"
#include "meta_kernels/core/rule.h"

namespace faux::internal {

namespace {

template <int64_t kRank>
TensorMeta Convolve(const InnerCalls& inner, const TensorMeta& input,
                    const TensorMeta& weight, OptionalTensor bias, Sizes stride,
                    Sizes padding, Sizes dilation, Size groups) {
  const bool batched = input.dim() == kRank + 2;
  inner.DeclineUnless((batched || input.dim() == kRank + 1) &&
                      !input.is_complex() &&
                      (bias == nullptr || bias->dtype == input.dtype));
  const auto convolve = [&](const TensorMeta& batch) {
    return inner.Call<"convolution">(batch, weight, bias, stride, padding,
                                     dilation, /*transposed=*/false,
                                     SizeVector(kRank, 0), groups);
  };
  if (batched) return convolve(input);
  return inner.Call<"squeeze.dim">(convolve(inner.Call<"unsqueeze">(input, 0)),
                                   0);
}

TensorMeta MaxPool2d(const InnerCalls& inner, const TensorMeta& self,
                     Sizes kernel_size, Sizes stride, Sizes padding,
                     Sizes dilation, bool ceil_mode) {
  return inner.Call<"max_pool2d_with_indices">(self, kernel_size, stride,
                                               padding, dilation, ceil_mode);
}

TensorMeta AdaptiveAvgPool2d(const InnerCalls& inner, const TensorMeta& self,
                             Sizes output_size) {
  inner.Expect([&] {
    return output_size.size() == 2 && output_size[0] >= 0 &&
           output_size[1] >= 0;
  });
  if (!inner.Holds([&] { return output_size[0] == 1 && output_size[1] == 1; }))
    return inner.Call<"_adaptive_avg_pool2d">(self, output_size);
  TensorMeta mean = inner.Call<"mean.dim">(self, SizeVector{-1, -2},
                                           /*keepdim=*/true, std::nullopt);
  if (inner.Holds([&] {
        return self.suggest_memory_format() == MemoryFormat::ChannelsLast;
      })) {
    const Size channels = self.sizes[1];
    return inner.Call<"as_strided">(mean, mean.sizes,
                                    SizeVector{channels, 1, channels, channels},
                                    std::nullopt);
  }
  return mean;
}

template <OperatorLiteral kKernel>
TensorMeta Softmax(const InnerCalls& inner, const TensorMeta& self, int64_t dim,
                   std::optional<Dtype> dtype) {
  const bool half_to_float =
      self.is_cuda() && self.dtype == kHalf && dtype == kFloat;
  if (half_to_float || !dtype)
    return inner.Call<kKernel>(self, dim, half_to_float);
  const TensorMeta converted = inner.Call<"to.dtype_layout">(
      self, *dtype, c10::kStrided, self.device, std::nullopt,
      /*non_blocking=*/false, /*copy=*/false, std::nullopt);
  return inner.Call<kKernel>(converted, dim, half_to_float);
}

FAUX_RULES(rules) {
  rules.Decompose("conv1d", Convolve<1>);
  rules.Decompose("conv2d", Convolve<2>);
  rules.Decompose("conv3d", Convolve<3>);
  rules.Decompose("max_pool2d", MaxPool2d);
  rules.Decompose("adaptive_avg_pool2d", AdaptiveAvgPool2d);
  rules.Decompose("softmax.int", Softmax<"_softmax">);
  rules.Decompose("log_softmax.int", Softmax<"_log_softmax">);
}

}  // namespace

}  // namespace faux::internal
