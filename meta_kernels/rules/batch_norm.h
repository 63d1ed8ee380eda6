// What the files of batch normalization rules share.

#ifndef FAUX_META_KERNELS_RULES_BATCH_NORM_H_
#define FAUX_META_KERNELS_RULES_BATCH_NORM_H_

#include <tuple>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/norms.h"

namespace faux::internal {

// Refuses the parameters that lack an element for some channel of the input.
void CheckPerChannel(const TensorMeta& input, NormParameters parameters);

inline TensorMeta PerChannel(const TensorMeta& input, Dtype dtype) {
  return Empty({input.size(1)}, input.options(dtype));
}

// ATen's own CUDA kernels.
TensorTriple CudaBatchNorm(const TensorMeta& input, OptionalTensor weight,
                           OptionalTensor bias, OptionalTensor running_mean,
                           OptionalTensor running_var, bool training);

// What its out= form makes of the three tensors, given the results above.
TensorTriple WriteCudaBatchNorm(const TensorTriple& outs,
                                const TensorTriple& results,
                                const TensorMeta& input, bool training);

TensorTriple CudaBatchNormBackward(
    const TensorMeta& grad_out, const TensorMeta& input, OptionalTensor weight,
    OptionalTensor running_mean, OptionalTensor running_var,
    OptionalTensor save_mean, OptionalTensor save_invstd, bool train,
    Mask output_mask);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_BATCH_NORM_H_
