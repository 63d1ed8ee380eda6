// Operators for the audit command to survive.

#include <unistd.h>

#include <cstdlib>

#include "ATen/core/Tensor.h"
#include "torch/library.h"

namespace {

using at::Tensor;

Tensor Copy(const Tensor& x) { return x.clone(); }

Tensor Contiguous(const Tensor& x) {
  return x.clone(at::MemoryFormat::Contiguous);
}

Tensor CrashIfEmpty(const Tensor& x) {
  if (x.numel() == 0) std::abort();
  return x.clone();
}

Tensor HangIfScalar(const Tensor& x) {
  while (x.dim() == 0) pause();
  return x.clone();
}

Tensor Refuse(const Tensor& /*x*/) {
  TORCH_CHECK(false, "<no> & \"never\" \x01\xff");
}

void Define(torch::Library& library, const char* name,
            Tensor (*real)(const Tensor&), Tensor (*meta)(const Tensor&)) {
  library.def((std::string(name) + "(Tensor x) -> Tensor").c_str());
  library.impl(name, c10::DispatchKey::CPU, real);
  library.impl(name, c10::DispatchKey::Meta, meta);
}

}  // namespace

TORCH_LIBRARY(unruly, library) {
  Define(library, "crashes", CrashIfEmpty, Contiguous);
  Define(library, "fine", Copy, Copy);
  Define(library, "hangs", HangIfScalar, Copy);
  Define(library, "meta_refuses", Copy, Refuse);
  Define(library, "refuses", Refuse, Refuse);
  Define(library, "strides", Copy, Contiguous);
}
