// The convolutions that choose a kernel, whose choice decides the memory format
// of the results.

#include <algorithm>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/convolution_costs.h"
#include "meta_kernels/rules/convolution_kernels.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/reductions.h"
#include "meta_kernels/rules/spatial.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

using enum ConvKernel;

// From this batch size on, the CPU libraries pay off whatever the kernel.
constexpr int64_t kLargeBatch = 16;

bool AllOnes(Sizes values) {
  return std::ranges::all_of(values, [](Size value) { return value == 1; });
}

bool OutputPaddingReachesStride(const ConvGeometry& geometry) {
  for (int64_t i = 0; i < std::ssize(geometry.stride); ++i) {
    if (geometry.output_padding[i] >= geometry.stride[i]) return true;
  }
  return false;
}

bool UsesCudnn(const TensorMeta& input, const TensorMeta& weight,
               const ConvGeometry& geometry, const Environment& environment) {
  constexpr int kAmpere = 80;
  const bool bfloat16 = input.dtype == kBFloat16 || weight.dtype == kBFloat16;
  return environment.cudnn_enabled &&
         (!bfloat16 || environment.cuda.capability >= kAmpere) &&
         !OutputPaddingReachesStride(geometry);
}

bool UsesMkldnn(const TensorMeta& input, const TensorMeta& weight,
                const ConvGeometry& geometry, const Environment& environment) {
  constexpr int64_t kLargeInput = 20480;
  if (!environment.mkldnn_enabled ||
      (geometry.transposed && OutputPaddingReachesStride(geometry))) {
    return false;
  }
  if (input.dtype == kBFloat16) return environment.mkldnn_bfloat16;
  if (input.dtype == kHalf) return environment.mkldnn_half;
  if (input.dtype != kFloat) return false;
  const bool one_small_product =
      environment.cpu_threads == 1 && AllOnes(geometry.stride) &&
      AllOnes(geometry.dilation) && AllOnes(weight.last_sizes(2)) &&
      input.size(0) < kLargeBatch;
  return !one_small_product &&
         (geometry.groups > 1 || (weight.size(-1) > 3 && weight.size(-2) > 3) ||
          input.size(0) > 1 ||
          Product(Sizes(input.sizes).slice(0, 4)) > kLargeInput);
}

bool UsesNnpack(const TensorMeta& input, const TensorMeta& weight,
                const ConvGeometry& geometry, const Environment& environment) {
  constexpr int64_t kLargestKernel = 16;
  const auto fits = [&](int64_t i) {
    return weight.size(i + 2) <= kLargestKernel &&
           geometry.padding[i] < weight.size(i + 2);
  };
  return environment.nnpack_enabled && input.dtype == kFloat &&
         IsCpuBatch<2>(input) && fits(0) && fits(1) &&
         input.size(0) >= kLargeBatch;
}

ConvKernel ChooseKernel(const TensorMeta& input, const TensorMeta& weight,
                        const ConvGeometry& geometry,
                        const Environment& environment) {
  CheckRank("input", input, 3, 5);
  CheckImages("input", input, input.dim() - 2);
  if (input.is_cuda()) {
    const bool cudnn = UsesCudnn(input, weight, geometry, environment);
    const bool depthwise = !geometry.transposed && geometry.groups > 1 &&
                           input.size(1) == geometry.groups;
    // cuDNN also takes some contiguous depthwise calls, with equal results.
    if (depthwise && (!cudnn || ConvFormat(kCudnn, input, weight) ==
                                    MemoryFormat::Contiguous)) {
      return kCudaDepthwise;
    }
    if (cudnn) return kCudnn;
  } else if (UsesMkldnn(input, weight, geometry, environment)) {
    return kMkldnn;
  }
  if (geometry.transposed) return kTransposed;
  if (!AllOnes(geometry.dilation) || (input.is_cuda() && input.dim() == 5)) {
    return kDilated;
  }
  return UsesNnpack(input, weight, geometry, environment) ? kNnpack : kUnfolded;
}

// No kernel sees an input without a batch or without channels.
bool SkipsKernels(const TensorMeta& input) {
  return input.size(0) == 0 || input.size(1) == 0;
}

// ATen's own kernels run once for each group, and cat joins their results.
bool RunsByGroup(ConvKernel kernel, Size groups) {
  return kernel != kCudnn && kernel != kMkldnn && groups != 1;
}

TensorMeta OneGroup(TensorMeta tensor, int64_t dim, Size groups) {
  const MemoryFormat format = tensor.suggest_memory_format();
  tensor.sizes[dim] /= groups;
  return Contiguous(tensor, format);
}

// The operands as a kernel other than cuDNN's receives them.
TensorPair KernelOperands(ConvKernel kernel, const TensorMeta& input,
                          const TensorMeta& weight, MemoryFormat format,
                          Size groups) {
  if (!RunsByGroup(kernel, groups))
    return {Contiguous(input, format), Contiguous(weight, format)};
  return {OneGroup(Contiguous(input, format), 1, groups),
          OneGroup(Contiguous(weight, format), 0, groups)};
}

// The format is asked for before and after the operands are rearranged, and
// with dimensions of size 1 the answers can differ.
MemoryFormat OutputFormat(ConvKernel kernel, const TensorMeta& input,
                          const TensorMeta& weight, Size groups) {
  const MemoryFormat format = ConvFormat(kernel, input, weight);
  if (format == MemoryFormat::Contiguous) return format;
  if (kernel == kCudnn)
    return ConvFormat(kernel, Contiguous(input, format), weight);
  const auto [images, filters] =
      KernelOperands(kernel, input, weight, format, groups);
  return ConvFormat(kernel, images, filters);
}

// What cat makes of one result in `format` for each group along `dim`.
TensorMeta JoinedGroups(Sizes sizes, Options options, MemoryFormat format,
                        int64_t dim, Size groups) {
  SizeVector part(sizes);
  part[dim] /= groups;
  return Empty(sizes, options,
               Empty(part, options, format).suggest_memory_format());
}

// The input times one weight, which keeps the result in the autograd graph.
TensorMeta EmptyConvolution(const TensorMeta& input, const TensorMeta& weight,
                            OptionalTensor bias, const ConvGeometry& geometry) {
  SizeVector sizes = geometry.OutputSizes(input.sizes, weight.sizes);
  const bool no_channels = input.size(1) == 0;
  if (no_channels) sizes[1] = 0;
  const TensorMeta weights = Empty({weight.numel()}, weight.options());
  const TensorMeta left = no_channels ? View(input, {-1}) : input;
  const TensorMeta right = no_channels ? weights : Select(weights, 0, 0);
  const TensorMeta product = Elementwise({&left, &right});
  constexpr DtypeSet kSummed = kNumbers | kBool | kComplexHalf;
  CheckKernelDtype(product, {/*cpu=*/bias ? kSummed : kSummed | kWideUnsigned,
                             /*cuda=*/kSummed});
  if (bias) {
    const TensorMeta first = Select(*bias, 0, 0);
    WriteInPlace(product, Elementwise({&product, &first}), kIteratorTraits);
  }
  return View(product, sizes);
}

// A 1-d convolution runs as a 2-d one over images of one row.
ConvGeometry OverOneRow(ConvGeometry geometry) {
  geometry.stride.insert(geometry.stride.begin(), 1);
  geometry.padding.insert(geometry.padding.begin(), 0);
  geometry.dilation.insert(geometry.dilation.begin(), 1);
  geometry.output_padding.insert(geometry.output_padding.begin(), 0);
  return geometry;
}

TensorMeta Forward(const TensorMeta& input, const TensorMeta& weight,
                   OptionalTensor bias, const ConvGeometry& geometry,
                   const Environment& environment) {
  if (SkipsKernels(input)) {
    return EmptyConvolution(input, weight, bias, geometry);
  }
  const ConvKernel kernel = ChooseKernel(input, weight, geometry, environment);
  FAUX_CHECK_IMPLEMENTED(
      kernel != kUnfolded || input.dim() != 5 || !weight.is_cuda(),
      "the 3-d kernel for an input on the CPU takes no weight on ",
      weight.device);
  CheckSameDevice("weight", weight, input.device);
  if (bias) CheckSameDevice("bias", *bias, input.device);
  const SizeVector sizes =
      CheckConvKernel(kernel, input, weight, bias, geometry);
  const Size groups = geometry.groups;
  const MemoryFormat format = OutputFormat(kernel, input, weight, groups);
  return RunsByGroup(kernel, groups)
             ? JoinedGroups(sizes, input.options(), format, 1, groups)
             : ConvResult(kernel, input, sizes, format);
}

ConvGeometry CheckedGeometry(const TensorMeta& input, const TensorMeta& weight,
                             OptionalTensor bias, Sizes stride, Sizes padding,
                             Sizes dilation, bool transposed,
                             Sizes output_padding, Size groups) {
  CheckMinRank("weight", weight, 3);
  const int64_t rank = weight.dim() - 2;
  ConvGeometry geometry = {
      .stride = PerDimension("stride", stride, rank),
      .padding = PerDimension("padding", padding, rank),
      .dilation = PerDimension("dilation", dilation, rank),
      .transposed = transposed,
      .output_padding = PerDimension("output_padding", output_padding, rank),
      .groups = groups};
  CheckConvChannels(input, weight, bias, geometry);
  return geometry;
}

TensorMeta Convolution(const TensorMeta& input, const TensorMeta& weight,
                       OptionalTensor bias, Sizes stride, Sizes padding,
                       Sizes dilation, bool transposed, Sizes output_padding,
                       Size groups, const Environment& environment) {
  const ConvGeometry geometry =
      CheckedGeometry(input, weight, bias, stride, padding, dilation,
                      transposed, output_padding, groups);
  if (input.dim() != 3) {
    return Forward(input, weight, bias, geometry, environment);
  }
  return Squeeze(Forward(Unsqueeze(Contiguous(input), 2), Unsqueeze(weight, 2),
                         bias, OverOneRow(geometry), environment),
                 {2});
}

TensorMeta ConvolutionWithFlags(const TensorMeta& input,
                                const TensorMeta& weight, OptionalTensor bias,
                                Sizes stride, Sizes padding, Sizes dilation,
                                bool transposed, Sizes output_padding,
                                Size groups, Unused /*benchmark*/,
                                Unused /*deterministic*/, bool cudnn_enabled,
                                Environment environment) {
  environment.cudnn_enabled =
      cudnn_enabled && environment.cuda.cudnn_version > 0;
  return Convolution(input, weight, bias, stride, padding, dilation, transposed,
                     output_padding, groups, environment);
}

struct GradientFormats {
  MemoryFormat input;
  MemoryFormat weight;
};

// cuDNN derives each format from the two tensors that the gradient comes from.
GradientFormats CudnnGradientFormats(const TensorMeta& grad_output,
                                     const TensorMeta& input,
                                     const TensorMeta& weight, bool transposed,
                                     bool for_weight) {
  const TensorMeta images =
      for_weight ? Contiguous(input, ConvFormat(kCudnn, input, weight)) : input;
  const MemoryFormat format = images.suggest_memory_format();
  const bool kept = transposed ? grad_output.is_contiguous(format)
                               : grad_output.suggest_memory_format() == format;
  const TensorMeta grad = kept ? grad_output : EmptyLike(grad_output, format);
  return {ConvFormat(kCudnn, grad, weight), ConvFormat(kCudnn, images, grad)};
}

GradientFormats OtherGradientFormats(ConvKernel kernel, const TensorMeta& input,
                                     const TensorMeta& weight, Size groups,
                                     bool for_weight) {
  const MemoryFormat first = ConvFormat(kernel, input, weight);
  if (first == MemoryFormat::Contiguous) return {first, first};
  const auto [images, filters] =
      KernelOperands(kernel, input, weight, first, groups);
  const MemoryFormat format = ConvFormat(kernel, images, filters);
  return {format,
          for_weight ? WeightGradientFormat(kernel, images, filters) : format};
}

TensorTriple EmptyBackward(const TensorMeta& input, const TensorMeta& weight,
                           std::optional<Sizes> bias_sizes, Mask mask) {
  FAUX_CHECK(bias_sizes || !mask[2], "an empty input needs bias_sizes");
  return {mask[0] ? EmptyLike(input) : TensorMeta(),
          mask[1] ? EmptyLike(weight) : TensorMeta(),
          mask[2] ? Empty(*bias_sizes, weight.options()) : TensorMeta()};
}

TensorMeta BiasGradient(ConvKernel kernel, const TensorMeta& grad_output,
                        Size groups) {
  c10::SmallVector<int64_t> dims = {0};
  for (int64_t dim = 2; dim < grad_output.dim(); ++dim) dims.push_back(dim);
  if (kernel != kUnfolded && kernel != kTransposed) {
    return Sum(grad_output, Dims(dims), false);
  }
  // These kernels sum into a tensor that they have made.
  const bool by_group = kernel == kTransposed || grad_output.dim() != 5;
  const TensorMeta summed =
      Sum(by_group ? OneGroup(grad_output, 1, groups) : grad_output, Dims(dims),
          false, grad_output.dtype);
  return Empty({summed.size(0) * (by_group ? groups : 1)},
               grad_output.options());
}

TensorTriple Backward(const TensorMeta& grad_output, const TensorMeta& input,
                      const TensorMeta& weight, std::optional<Sizes> bias_sizes,
                      const ConvGeometry& geometry, Mask mask,
                      const Environment& environment) {
  if (SkipsKernels(input)) {
    return EmptyBackward(input, weight, bias_sizes, mask);
  }
  const ConvKernel kernel = ChooseKernel(input, weight, geometry, environment);
  if (kernel == kMkldnn && (mask[0] || mask[1] || mask[2])) {
    CheckMkldnnDtype("grad_output", grad_output, environment);
  }
  // oneDNN computes the bias's gradient only together with the weight's.
  const bool for_weight = mask[1] || (mask[2] && kernel == kMkldnn);
  CheckConvKernelBackward(kernel, grad_output, input, weight, geometry,
                          {.input = mask[0], .weight = for_weight});
  if (mask[2] && kernel == kTransposed && IsCpuBatch<3>(input)) {
    CheckSizes("grad_output", grad_output,
               geometry.OutputSizes(input.sizes, weight.sizes));
  }
  TensorTriple grads;
  auto& [grad_input, grad_weight, grad_bias] = grads;
  if (mask[2]) grad_bias = BiasGradient(kernel, grad_output, geometry.groups);
  if (!mask[0] && !for_weight) return grads;

  const Size groups = geometry.groups;
  const GradientFormats formats =
      kernel == kCudnn
          ? CudnnGradientFormats(grad_output, input, weight,
                                 geometry.transposed, mask[1])
          : OtherGradientFormats(kernel, input, weight, groups, mask[1]);
  const auto gradient = [&](const TensorMeta& of, MemoryFormat format,
                            int64_t dim) {
    const Options options = grad_output.options();
    return RunsByGroup(kernel, groups)
               ? JoinedGroups(of.sizes, options, format, dim, groups)
               : Empty(of.sizes, options, format);
  };
  if (mask[0]) grad_input = gradient(input, formats.input, 1);
  if (for_weight) grad_weight = gradient(weight, formats.weight, 0);
  return grads;
}

TensorTriple ConvolutionBackward(
    const TensorMeta& grad_output, const TensorMeta& input,
    const TensorMeta& weight, std::optional<Sizes> bias_sizes, Sizes stride,
    Sizes padding, Sizes dilation, bool transposed, Sizes output_padding,
    Size groups, Mask output_mask, const Environment& environment) {
  if (release::kDilatedBackwardTakesOneImage && input.dim() >= 3 &&
      input.dim() == weight.dim() - 1 &&
      ChooseKernel(
          Unsqueeze(input, 0), weight,
          CheckedGeometry(Unsqueeze(input, 0), weight, nullptr, stride, padding,
                          dilation, transposed, output_padding, groups),
          environment) == kDilated) {
    TensorTriple grads = ConvolutionBackward(
        Unsqueeze(grad_output, 0), Unsqueeze(input, 0), weight, bias_sizes,
        stride, padding, dilation, transposed, output_padding, groups,
        output_mask, environment);
    if (output_mask[0]) std::get<0>(grads) = Squeeze(std::get<0>(grads), {0});
    return grads;
  }
  const ConvGeometry geometry =
      CheckedGeometry(input, weight, nullptr, stride, padding, dilation,
                      transposed, output_padding, groups);
  CheckRank("grad_output", grad_output, input.dim());
  // Whichever gradients are wanted, the kernel must fit the image.
  if (!transposed) geometry.OutputSizes(input.sizes, weight.sizes);
  for (const Size value : output_padding) {
    FAUX_CHECK(transposed || value == 0, "output_padding ", output_padding,
               " needs a transposed convolution");
  }
  if (input.dim() != 3) {
    return Backward(grad_output, input, weight, bias_sizes, geometry,
                    output_mask, environment);
  }
  TensorTriple grads =
      Backward(Unsqueeze(grad_output, 2), Unsqueeze(Contiguous(input), 2),
               Unsqueeze(weight, 2), bias_sizes, OverOneRow(geometry),
               output_mask, environment);
  auto& [grad_input, grad_weight, grad_bias] = grads;
  if (output_mask[0]) grad_input = Squeeze(grad_input, {2});
  if (output_mask[1]) grad_weight = Squeeze(grad_weight, {2});
  return grads;
}

FAUX_RULES(rules) {
  constexpr Traits kTraits = {.devices = Devices::kCheckedByRule};
  rules.Add("convolution", Convolution, kTraits);
  rules.Add("_convolution", ConvolutionWithFlags, kTraits);
  rules.Add("convolution_backward", ConvolutionBackward);

  rules.Describe(
      {"convolution", "_convolution"},
      {.flops = ConvolutionFlops, .temporary_bytes = ForwardWorkspace});
  rules.Describe(
      "convolution_backward",
      {.flops = BackwardFlops, .temporary_bytes = BackwardWorkspace});
}

}  // namespace
}  // namespace faux::internal
