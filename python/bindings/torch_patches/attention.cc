// The questions that torch.backends.cuda asks about attention.

#include "fake/cuda/attention.h"

#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "torch/csrc/utils/pybind.h"

namespace faux::internal {

void BindAttention(pybind11::module_& module) {
  pybind11::enum_<AttentionBackend>(module, "AttentionBackend")
      .value("flash", AttentionBackend::kFlash)
      .value("efficient", AttentionBackend::kEfficient)
      .value("cudnn", AttentionBackend::kCudnn);
  module.def("can_use_attention", &CanUseAttention);
}

}  // namespace faux::internal
