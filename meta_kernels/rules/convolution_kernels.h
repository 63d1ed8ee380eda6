// The kernels that compute convolutions. They agree on sizes, and differ in the
// dtypes that they take and in the memory format of their results.

#ifndef FAUX_META_KERNELS_RULES_CONVOLUTION_KERNELS_H_
#define FAUX_META_KERNELS_RULES_CONVOLUTION_KERNELS_H_

#include <cstdint>

#include "meta_kernels/core/rule.h"

namespace faux::internal {

enum class ConvKernel : uint8_t {
  kCudnn,
  kCudaDepthwise,
  kMkldnn,
  kNnpack,
  // ATen's own matrix products, which it calls slow.
  kUnfolded,
  kDilated,
  kTransposed,
};

struct ConvGeometry {
  // The sizes of the result, for an input with a batch dimension.
  SizeVector OutputSizes(Sizes input, Sizes weight) const;

  SizeVector stride;
  SizeVector padding;
  SizeVector dilation;
  bool transposed = false;
  SizeVector output_padding;
  Size groups = 1;
};

void CheckConvDtype(ConvKernel kernel, const TensorMeta& input);

// Checks that the ranks and the channels of the operands fit together.
void CheckConvChannels(const TensorMeta& input, const TensorMeta& weight,
                       OptionalTensor bias, const ConvGeometry& geometry);

// Checks what `kernel` demands beyond that, and returns the result's sizes.
SizeVector CheckConvKernel(ConvKernel kernel, const TensorMeta& input,
                           const TensorMeta& weight, OptionalTensor bias,
                           const ConvGeometry& geometry);

// Refuses a dtype that oneDNN cannot compute in on this processor.
void CheckMkldnnDtype(const char* name, const TensorMeta& tensor,
                      const Environment& environment);

struct WantedGradients {
  bool input = false;
  bool weight = false;
};

// Checks what the kernel's backward pass demands for those gradients.
void CheckConvKernelBackward(ConvKernel kernel, const TensorMeta& grad_output,
                             const TensorMeta& input, const TensorMeta& weight,
                             const ConvGeometry& geometry,
                             WantedGradients wanted);

// A new tensor, as the forward pass of `kernel` allocates it.
TensorMeta ConvResult(ConvKernel kernel, const TensorMeta& input, Sizes sizes,
                      MemoryFormat format);

// The format of what `kernel` computes from two operands.
MemoryFormat ConvFormat(ConvKernel kernel, const TensorMeta& first,
                        const TensorMeta& second);

// The format of the weight's gradient, in the kernels other than cuDNN's.
MemoryFormat WeightGradientFormat(ConvKernel kernel, const TensorMeta& input,
                                  const TensorMeta& weight);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_CONVOLUTION_KERNELS_H_
