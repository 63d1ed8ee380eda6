#include "ATen/Dispatch.h"
#include "c10/core/DeviceGuard.h"
#include "examples/custom_op/row_scale.h"
#include "examples/custom_op/row_scale_kernel.h"
#include "torch/library.h"

namespace example {
namespace {

at::Tensor RowScaleOnCuda(const at::Tensor& x, const at::Tensor& scale) {
  const c10::DeviceGuard device(x.device());
  at::Tensor out = NewScaledRows(x, scale);
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "row_scale", [&] {
    LaunchRowScale(x.contiguous().const_data_ptr<scalar_t>(),
                   scale.contiguous().const_data_ptr<scalar_t>(),
                   out.mutable_data_ptr<scalar_t>(), x.size(0), x.size(1));
  });
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(example, CUDA, library) {
  library.impl("row_scale", RowScaleOnCuda);
}

}  // namespace example
