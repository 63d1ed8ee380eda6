// Softmax and its variants.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

TensorMeta Softmax(const TensorMeta& self, int64_t dim, bool half_to_float) {
  WrapDim(dim, self.dim());
  FAUX_CHECK(!half_to_float || (self.is_cuda() && self.dtype == kHalf),
             "half_to_float needs float16 on CUDA, not ", DtypeName(self.dtype),
             " on ", self.device);
  TensorMeta result =
      Empty(self.sizes, self.options(half_to_float ? kFloat : self.dtype));
  if (!self.empty()) CheckKernelDtypeLast(result, self.dtype, kFloating);
  return result;
}

TensorMeta LogSoftmaxBackward(const TensorMeta& grad_output,
                              const TensorMeta& output, int64_t dim,
                              Dtype input_dtype) {
  WrapDim(dim, grad_output.dim());
  const bool to_half = grad_output.dtype == kFloat && input_dtype == kHalf;
  if (grad_output.is_cuda()) {
    FAUX_CHECK(to_half || grad_output.dtype == input_dtype, "grad_output is ",
               DtypeName(grad_output.dtype), " but input_dtype is ",
               DtypeName(input_dtype));
  }
  if (!(grad_output.is_cuda() ? grad_output : output).empty()) {
    CheckKernelDtype(grad_output, kFloating);
    CheckSameDtype("output", output, "grad_output", grad_output);
    FAUX_CHECK(!to_half || grad_output.is_cuda(),
               "only CUDA turns a float32 gradient into float16");
    FAUX_CHECK(output.numel() >= grad_output.numel(), "output with sizes ",
               Sizes(output.sizes), " is smaller than grad_output, with ",
               Sizes(grad_output.sizes));
  }
  return Empty(grad_output.sizes,
               grad_output.options(to_half ? kHalf : grad_output.dtype));
}

TensorMeta SoftmaxBackward(const TensorMeta& grad_output,
                           const TensorMeta& output, int64_t dim,
                           Dtype input_dtype) {
  if (!grad_output.is_cuda()) CheckSizes("output", output, grad_output.sizes);
  TensorMeta result = LogSoftmaxBackward(grad_output, output, dim, input_dtype);
  // CUDA multiplies the two first, even if they are empty.
  if (result.is_cuda()) {
    CheckKernelDtype(Elementwise({&grad_output, &output}),
                     kNumbers | kBool | kComplexHalf);
  }
  return result;
}

enum MaskType : uint8_t { kAttentionMask, kPaddingMask, kFullMask };

// Returns the type that the kernel takes the mask for.
MaskType CheckSoftmaxMask(const TensorMeta& self, const TensorMeta& mask,
                          std::optional<int64_t> dim,
                          std::optional<int64_t> mask_type) {
  CheckDtype("mask", mask, kBool);
  const bool may_broadcast = mask.dim() == 2 && self.dim() == 4;
  FAUX_CHECK((mask_type >= kAttentionMask && mask_type <= kFullMask) ||
                 (!self.is_cuda() && !may_broadcast),
             "mask_type must be 0, 1 or 2");
  if (!may_broadcast || mask_type == kFullMask) {
    CheckSizes("mask", mask, self.sizes);
    return kFullMask;
  }
  const bool padding = mask_type == kPaddingMask;
  CheckSizes("mask", mask, {self.sizes[padding ? 0 : 2], self.sizes[2]});
  // The CPU expands the mask, unless dim names the last dimension as 3.
  FAUX_CHECK(self.sizes[2] == self.sizes[3] ||
                 (!self.is_cuda() && (dim == 3 || self.sizes[2] == 1)),
             "self with sizes ", Sizes(self.sizes),
             " must be square to take a 2-dim mask");
  return padding ? kPaddingMask : kAttentionMask;
}

// CUDA fuses the mask into the softmax of short rows. For the rest it calls the
// plain operator, whose result is contiguous.
bool FusesMask(const TensorMeta& tensor, int64_t dim) {
  constexpr int64_t kMostElements = 1024;
  constexpr int64_t kMostBytes = 4096;
  if (tensor.dim() == 0) return true;
  const Size length = tensor.size(dim);
  return dim == tensor.dim() - 1 && length <= kMostElements &&
         length * tensor.itemsize() <= kMostBytes;
}

TensorMeta MaskedSoftmax(const TensorMeta& self, const TensorMeta& mask,
                         std::optional<int64_t> dim,
                         std::optional<int64_t> mask_type) {
  const MaskType type = CheckSoftmaxMask(self, mask, dim, mask_type);
  WrapDim(dim.value_or(-1), self.dim());
  CheckKernelDtype(self, kFloating);
  if (!self.is_cuda()) return EmptyLike(self);
  const TensorMeta read_mask =
      type == kAttentionMask ? Expand(mask, self.sizes) : mask;
  // The kernel does not wrap dim, so -1 does not count as the last.
  if (!read_mask.is_contiguous() ||
      !FusesMask(self, dim.value_or(self.dim() - 1))) {
    return Empty(self.sizes, self.options());
  }
  FAUX_CHECK(!self.empty(), "self must not be empty, but has sizes ",
             Sizes(self.sizes));
  FAUX_CHECK(type != kPaddingMask || self.sizes[1] % 2 == 0,
             "a padding mask needs an even number of heads, not ",
             self.sizes[1]);
  return EmptyLike(self);
}

TensorMeta MaskedSoftmaxBackward(const TensorMeta& grad_output,
                                 const TensorMeta& output,
                                 const TensorMeta& mask,
                                 std::optional<int64_t> dim) {
  if (grad_output.is_cuda() && grad_output.empty()) {
    return EmptyLike(grad_output);
  }
  CheckSizes("mask", mask, grad_output.sizes);
  CheckDtype("mask", mask, kBool);
  const int64_t wrapped = WrapDim(dim.value_or(-1), output.dim());
  CheckKernelDtype(grad_output, kFloating);
  CheckSameDtype("output", output, "grad_output", grad_output);
  if (grad_output.is_cuda()) {
    return FusesMask(grad_output, wrapped)
               ? EmptyLike(grad_output)
               : Empty(grad_output.sizes, grad_output.options());
  }
  WrapDim(dim.value_or(output.dim() - 1), grad_output.dim());
  // The CPU takes a 0-dim tensor for a vector.
  if (grad_output.dim() == 0) return Empty({1}, grad_output.options());
  return EmptyLike(Contiguous(grad_output));
}

// It multiplies the gradient by the output first.
std::optional<double> SoftmaxBackwardBytes(const FinishedCall& call) {
  return BytesOf(call.tensor(0)) + BytesIfCopied(call.tensor(0)) +
         BytesIfCopied(call.tensor(1));
}

FAUX_RULES(rules) {
  rules.Add({"_softmax", "_log_softmax"}, Softmax);
  rules.Add("_softmax_backward_data", SoftmaxBackward);
  rules.Add("_log_softmax_backward_data", LogSoftmaxBackward);
  rules.Add("_masked_softmax", MaskedSoftmax);
  rules.Add("_masked_softmax_backward", MaskedSoftmaxBackward);

  rules.Temporaries({"_softmax", "_log_softmax"}, ContiguousCopies<0>);
  rules.Temporaries({"_softmax_backward_data"}, SoftmaxBackwardBytes);
  rules.Temporaries({"_log_softmax_backward_data"}, ContiguousCopies<0, 1>);
}

}  // namespace
}  // namespace faux::internal
