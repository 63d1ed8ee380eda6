// Softmax and its variants.

#include "meta_kernels/core/rule.h"

namespace faux::internal {
namespace {

TensorMeta Softmax(const TensorMeta& self, int64_t dim, bool half_to_float) {
  WrapDim(dim, self.dim());
  FAUX_CHECK(!half_to_float || (self.is_cuda() && self.dtype == kHalf),
             "half_to_float needs float16 on CUDA, not ", DtypeName(self.dtype),
             " on ", self.device);
  if (!self.empty()) CheckKernelDtype(self, kFloating);
  return Empty(self.sizes, self.options(half_to_float ? kFloat : self.dtype));
}

TensorMeta SoftmaxBackward(const TensorMeta& grad_output,
                           const TensorMeta& output, int64_t dim,
                           Dtype input_dtype) {
  WrapDim(dim, grad_output.dim());
  const bool to_half = grad_output.dtype == kFloat && input_dtype == kHalf;
  if (grad_output.is_cuda()) {
    FAUX_CHECK(to_half || grad_output.dtype == input_dtype, "grad_output is ",
               DtypeName(grad_output.dtype), " but input_dtype is ",
               DtypeName(input_dtype));
  }
  if (!grad_output.empty()) {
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

enum MaskType : uint8_t { kAttentionMask, kPaddingMask, kFullMask };

void CheckSoftmaxMask(const TensorMeta& self, const TensorMeta& mask,
                      int64_t mask_type) {
  if (mask_type == kFullMask || mask.dim() != 2 || self.dim() != 4) {
    CheckSizes("mask", mask, self.sizes);
  } else if (mask_type == kPaddingMask) {
    CheckSizes("mask", mask, {self.sizes[0], self.sizes[2]});
  } else {
    CheckSizes("mask", mask, {self.sizes[2], self.sizes[2]});
  }
}

// The kernels take a 0-dim tensor for a vector.
TensorMeta MaskedSoftmax(const TensorMeta& self, const TensorMeta& mask,
                         std::optional<int64_t> dim,
                         std::optional<int64_t> mask_type) {
  CheckDtype("mask", mask, kBool);
  FAUX_CHECK(mask_type && *mask_type >= 0 && *mask_type <= kFullMask,
             "mask_type must be 0, 1 or 2");
  CheckSoftmaxMask(self, mask, *mask_type);
  WrapDim(dim.value_or(-1), self.dim());
  CheckKernelDtype(self, kFloating);
  return EmptyLike(self);
}

TensorMeta MaskedSoftmaxBackward(const TensorMeta& grad_output,
                                 const TensorMeta& output,
                                 const TensorMeta& mask,
                                 std::optional<int64_t> dim) {
  CheckSizes("mask", mask, grad_output.sizes);
  CheckDtype("mask", mask, kBool);
  WrapDim(dim.value_or(-1), output.dim());
  CheckKernelDtype(grad_output, kFloating);
  CheckSameDtype("output", output, "grad_output", grad_output);
  if (grad_output.is_cuda()) return EmptyLike(grad_output);
  if (grad_output.dim() == 0) return Empty({1}, grad_output.options());
  return EmptyLike(Contiguous(grad_output));
}

FAUX_RULES(rules) {
  rules.Add({"_softmax", "_log_softmax"}, Softmax);
  rules.Add({"_softmax_backward_data", "_log_softmax_backward_data"},
            SoftmaxBackward);
  rules.Add("_masked_softmax", MaskedSoftmax);
  rules.Add("_masked_softmax_backward", MaskedSoftmaxBackward);
}

}  // namespace
}  // namespace faux::internal
