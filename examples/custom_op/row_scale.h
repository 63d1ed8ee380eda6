// example::row_scale(x, scale) multiplies each row of a matrix by its own
// factor. Its backward pass uses example::row_dots(a, b), the rows' dot
// products.

#ifndef FAUX_EXAMPLES_CUSTOM_OP_ROW_SCALE_H_
#define FAUX_EXAMPLES_CUSTOM_OP_ROW_SCALE_H_

#include "ATen/core/Tensor.h"

namespace example {

// The Meta kernels. Real kernels start with them, so that all agree on what is
// valid, and on the result's metadata.
at::Tensor NewScaledRows(const at::Tensor& x, const at::Tensor& scale);
at::Tensor NewRowDots(const at::Tensor& a, const at::Tensor& b);

}  // namespace example

#endif  // FAUX_EXAMPLES_CUSTOM_OP_ROW_SCALE_H_
