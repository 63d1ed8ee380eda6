// The operators that the docs use as a reader's own.

#include "ATen/ops/cat.h"
#include "ATen/ops/mul.h"
#include "torch/library.h"

TORCH_LIBRARY(mylib, library) {
  library.def(
      "scale(Tensor x, float factor) -> Tensor",
      [](const at::Tensor& x, double factor) { return at::mul(x, factor); });
  library.def("double_rows(Tensor x) -> Tensor",
              [](const at::Tensor& x) { return at::cat({x, x}); });
}
