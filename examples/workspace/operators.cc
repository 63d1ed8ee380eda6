// Two operators, of which one has a wrong Meta kernel.

#include "ATen/core/Tensor.h"
#include "torch/library.h"

namespace {

at::Tensor Copy(const at::Tensor& x) { return x.clone(); }

at::Tensor ContiguousLike(const at::Tensor& x) {
  return x.new_empty_symint(x.sym_sizes());
}

}  // namespace

TORCH_LIBRARY(mine, library) {
  library.def("right(Tensor x) -> Tensor");
  library.def("wrong(Tensor x) -> Tensor");
  library.impl("right", c10::kCPU, Copy);
  library.impl("right", c10::kMeta, Copy);
  library.impl("wrong", c10::kCPU, Copy);
  library.impl("wrong", c10::kMeta, ContiguousLike);
}
