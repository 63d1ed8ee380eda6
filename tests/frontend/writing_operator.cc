// A custom operator that writes to an argument, which the exporter wraps.

#include "ATen/core/Tensor.h"
#include "torch/library.h"

namespace {

at::Tensor Accumulate(const at::Tensor& total, const at::Tensor& rows) {
  total.add_(rows.sum(0));
  return rows.sum(1);
}

TORCH_LIBRARY(writing, library) {
  library.def("accumulate(Tensor(a!) total, Tensor rows) -> Tensor");
  library.impl("accumulate", c10::DispatchKey::CompositeExplicitAutograd,
               Accumulate);
}

}  // namespace
