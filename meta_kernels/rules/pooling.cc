// Max and average pooling over a sliding window.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/spatial.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

constexpr KernelDtypes kMaxDtypes = {/*cpu=*/kReal, /*cuda=*/kFloating};

template <int64_t kRank>
constexpr KernelDtypes kAverageDtypes = {
    /*cpu=*/(kRank == 2 ? kFloating : kFullFloats) | kLong, /*cuda=*/kFloating};

[[gnu::flatten]] SizeVector PooledSizes(int64_t rank, const TensorMeta& self,
                                        Sizes kernel_size, Sizes stride,
                                        Sizes padding, Sizes dilation,
                                        bool ceil_mode) {
  const SizeVector kernel = PerDimension("kernel_size", kernel_size, rank);
  const SizeVector steps =
      stride.empty() ? kernel : PerDimension("stride", stride, rank);
  const SizeVector margins = PerDimension("padding", padding, rank);
  const SizeVector gaps = PerDimension("dilation", dilation, rank);
  CheckImages("self", self, rank);
  for (int64_t i = 0; i < rank; ++i) {
    FAUX_CHECK(margins[i] <= kernel[i] / 2, "padding ", padding,
               " exceeds half of kernel_size ", kernel_size);
  }
  const SlidingWindow window = {kernel, steps, margins, gaps, ceil_mode};
  return WithSpatialSizes(self, window.Positions(self.last_sizes(rank)));
}

// The kernels' own message asks for a size that `tensor` may lack.
void CheckPooled(const char* name, const TensorMeta& tensor, Sizes sizes) {
  CheckMinRank(name, tensor, std::ssize(sizes) - 2, ThrowIndexError);
  CheckSizes(name, tensor, sizes);
}

// Whether a 3-d image would be channels-last if it had a batch dimension.
bool IsChannelsLastVolume(const TensorMeta& self) {
  return self.dim() == 4 && !self.is_contiguous() &&
         Unsqueeze(self, 0).is_contiguous(MemoryFormat::ChannelsLast3d);
}

// A new tensor of `sizes`, laid out as max pooling does it for `like`.
TensorMeta EmptyMaxPooled(int64_t rank, const TensorMeta& like, Sizes sizes,
                          Dtype dtype) {
  const Options options = like.options(dtype);
  const MemoryFormat format = like.suggest_memory_format();
  if (like.dim() == rank + 2) return Empty(sizes, options, format);
  if (IsChannelsLastVolume(like)) {
    return Squeeze(
        Empty(Concat({1}, sizes), options, MemoryFormat::ChannelsLast3d), {0});
  }
  FAUX_CHECK(like.is_cuda() || format == MemoryFormat::Contiguous,
             "3-d pooling on the CPU takes no 2-d channels-last strides ",
             Sizes(like.strides));
  return Empty(sizes, options);
}

template <int64_t kRank>
TensorPair MaxPool(const TensorMeta& self, Sizes kernel_size, Sizes stride,
                   Sizes padding, Sizes dilation, bool ceil_mode) {
  if (kRank == 3 && self.is_cuda())
    CheckMinRank("self", self, 4, ThrowIndexError);
  const SizeVector sizes = PooledSizes(kRank, self, kernel_size, stride,
                                       padding, dilation, ceil_mode);
  if (!self.is_cuda() || !self.empty()) CheckKernelDtype(self, kMaxDtypes);
  const TensorMeta values = EmptyMaxPooled(kRank, self, sizes, self.dtype);
  TensorPair results = {values, values};
  TensorMeta& indices = std::get<1>(results);
  indices.dtype = kLong;
  indices.storage.nbytes = Product(sizes) * indices.itemsize();
  return results;
}

template <int64_t kRank>
TensorMeta MaxPoolBackward(const TensorMeta& grad_output,
                           const TensorMeta& self, Sizes kernel_size,
                           Sizes stride, Sizes padding, Sizes dilation,
                           bool ceil_mode, const TensorMeta& indices) {
  const SizeVector sizes = PooledSizes(kRank, self, kernel_size, stride,
                                       padding, dilation, ceil_mode);
  CheckPooled("grad_output", grad_output, sizes);
  CheckPooled("indices", indices, sizes);
  if (kRank == 3 && self.is_cuda()) {
    CheckKernelDtypeUnlessEmpty(self, kFloating);
  }
  CheckSameDtype("grad_output", grad_output, "self", self);
  if (!self.is_cuda() || !self.empty()) {
    CheckKernelDtype(self, kFloating);
    CheckDtype("indices", indices, kLong);
  }
  TensorMeta grad_input = EmptyMaxPooled(kRank, self, self.sizes, self.dtype);
  // This CUDA kernel leaves on the batch dimension that it adds.
  if (kRank == 3 && self.is_cuda() && IsChannelsLastVolume(self)) {
    return Empty(Concat({1}, self.sizes), self.options(),
                 MemoryFormat::ChannelsLast3d);
  }
  // Without a batch, the CPU kernel follows the layout of the gradient.
  if (self.is_cuda() || self.dim() == kRank + 2) return grad_input;
  return EmptyMaxPooled(kRank, grad_output, self.sizes, self.dtype);
}

bool MaxPool3dRestrides(const TensorMeta& self) {
  return IsCpuBatch<3>(self) || IsChannelsLastVolume(self) ||
         self.suggest_memory_format() == MemoryFormat::ChannelsLast3d;
}

TensorPair MaxPool3dOut(const TensorMeta& self, Sizes kernel_size, Sizes stride,
                        Sizes padding, Sizes dilation, bool ceil_mode,
                        const TensorMeta& out, const TensorMeta& indices) {
  const auto [values, positions] =
      MaxPool<3>(self, kernel_size, stride, padding, dilation, ceil_mode);
  if (!self.is_cuda()) {
    CheckDtype("out", out, values.dtype);
    CheckDtype("indices", indices, kLong);
  } else if (IsChannelsLastVolume(self)) {
    ThrowUnsupported(
        {"without a batch, the channels-last CUDA kernel returns "
         "other tensors than out and indices"});
  }
  return {WriteResized(out, values, MaxPool3dRestrides(self)),
          WriteResized(indices, positions, MaxPool3dRestrides(self))};
}

TensorMeta WriteMaxPool3dGradient(const TensorMeta& out,
                                  const TensorMeta& result) {
  return WriteResized(out, result,
                      !result.is_cuda() || MaxPool3dRestrides(result));
}

template <int64_t kRank>
SizeVector AveragedSizes(const TensorMeta& self, Sizes kernel_size,
                         Sizes stride, Sizes padding, bool ceil_mode,
                         std::optional<Size> divisor_override) {
  FAUX_CHECK(!divisor_override || *divisor_override != 0,
             "divisor_override must not be 0");
  if (kRank == 2) CheckMinRank("self", self, 3, ThrowIndexError);
  SizeVector sizes =
      PooledSizes(kRank, self, kernel_size, stride, padding, {1}, ceil_mode);
  if (kRank == 3) {
    const SizeVector kernel = PerDimension("kernel_size", kernel_size, kRank);
    for (int64_t i = 0; i < kRank; ++i) {
      FAUX_CHECK(kernel[i] <= self.size(i - kRank), "kernel_size ", kernel_size,
                 " exceeds self, with sizes ", Sizes(self.sizes));
    }
  }
  return sizes;
}

template <int64_t kRank>
TensorMeta EmptyAveraged(const TensorMeta& self, Sizes sizes) {
  if (!self.is_cuda() || !self.empty()) {
    CheckKernelDtype(self, kAverageDtypes<kRank>);
  }
  return Empty(
      sizes, self.options(),
      kRank == 2 ? self.suggest_memory_format() : MemoryFormat::Contiguous);
}

template <int64_t kRank>
TensorMeta AvgPool(const TensorMeta& self, Sizes kernel_size, Sizes stride,
                   Sizes padding, bool ceil_mode, Unused /*count_include_pad*/,
                   std::optional<Size> divisor_override) {
  const SizeVector sizes = AveragedSizes<kRank>(
      self, kernel_size, stride, padding, ceil_mode, divisor_override);
  if (kRank == 3) CheckKernelDtype(self, kAverageDtypes<kRank>);
  return EmptyAveraged<kRank>(self, sizes);
}

template <int64_t kRank>
TensorMeta AvgPoolBackward(const TensorMeta& grad_output,
                           const TensorMeta& self, Sizes kernel_size,
                           Sizes stride, Sizes padding, bool ceil_mode,
                           Unused /*count_include_pad*/,
                           std::optional<Size> divisor_override) {
  CheckPooled("grad_output", grad_output,
              AveragedSizes<kRank>(self, kernel_size, stride, padding,
                                   ceil_mode, divisor_override));
  if (kRank == 3 || self.is_cuda()) {
    CheckKernelDtypeUnlessEmpty(self, kAverageDtypes<kRank>);
  }
  CheckSameDtype("grad_output", grad_output, "self", self);
  return EmptyAveraged<kRank>(self, self.sizes);
}

// The channels-last CUDA kernels restride their output.
TensorMeta WriteAveraged(const TensorMeta& out, const TensorMeta& result,
                         const TensorMeta& self) {
  TensorMeta written = WriteOut(out, result);
  if (self.is_cuda() &&
      self.suggest_memory_format() == MemoryFormat::ChannelsLast) {
    written.strides = result.strides;
  }
  return written;
}

TensorMeta AvgPool2dOut(const TensorMeta& self, Sizes kernel_size, Sizes stride,
                        Sizes padding, bool ceil_mode, Unused count_include_pad,
                        std::optional<Size> divisor_override,
                        const TensorMeta& out) {
  return WriteAveraged(out,
                       AvgPool<2>(self, kernel_size, stride, padding, ceil_mode,
                                  count_include_pad, divisor_override),
                       self);
}

TensorMeta AvgPool2dBackwardOut(const TensorMeta& grad_output,
                                const TensorMeta& self, Sizes kernel_size,
                                Sizes stride, Sizes padding, bool ceil_mode,
                                Unused count_include_pad,
                                std::optional<Size> divisor_override,
                                const TensorMeta& grad_input) {
  return WriteAveraged(
      grad_input,
      AvgPoolBackward<2>(grad_output, self, kernel_size, stride, padding,
                         ceil_mode, count_include_pad, divisor_override),
      self);
}

FAUX_RULES(rules) {
  rules.Add("max_pool2d_with_indices", MaxPool<2>);
  rules.Add("max_pool2d_with_indices_backward", MaxPoolBackward<2>);
  rules.Add("max_pool3d_with_indices", MaxPool<3>);
  rules.Add("max_pool3d_with_indices.out", MaxPool3dOut);
  rules.Add("max_pool3d_with_indices_backward", MaxPoolBackward<3>);
  rules.Add("max_pool3d_with_indices_backward.grad_input",
            WithOut<MaxPoolBackward<3>, WriteMaxPool3dGradient>::Run);
  rules.Add("avg_pool2d", AvgPool<2>);
  rules.Add("avg_pool2d_backward", AvgPoolBackward<2>);
  rules.Add("avg_pool2d.out", AvgPool2dOut);
  rules.Add("avg_pool2d_backward.grad_input", AvgPool2dBackwardOut);
  rules.Add("avg_pool3d", AvgPool<3>);
  rules.Add("avg_pool3d_backward", AvgPoolBackward<3>);
  rules.Replace({"max_pool1d"}, Substitute::kMaxPool1d);
}

}  // namespace
}  // namespace faux::internal
