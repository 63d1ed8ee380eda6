// What the normalization rules share.

#ifndef FAUX_META_KERNELS_RULES_NORMS_H_
#define FAUX_META_KERNELS_RULES_NORMS_H_

#include <initializer_list>

#include "meta_kernels/core/rule.h"

namespace faux::internal {

// Weights, biases and statistics, of which any may be absent.
using NormParameters = std::initializer_list<OptionalTensor>;

// The dtype of the parameters that are present: the input's, or float32 beside
// a narrower float. Also refuses an input that is not floating.
Dtype ParameterDtype(const TensorMeta& input, NormParameters parameters);

// Refuses the parameters that are present and not of `dtype`.
void CheckParameterDtypes(NormParameters parameters, Dtype dtype);

// A contiguous gradient for `like` if it is `wanted`, else an undefined tensor.
TensorMeta GradientFor(const char* name, OptionalTensor like, bool wanted);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_NORMS_H_
