// For functions that Faux defines in LibTorch's stead.

#ifndef FAUX_FAKE_INTERNAL_INTERPOSE_H_
#define FAUX_FAKE_INTERNAL_INTERPOSE_H_

#include <dlfcn.h>

#include "meta_kernels/core/check.h"

namespace faux::internal {

// LibTorch's definition of such a function.
template <typename Function>
Function* Original(Function* ours) {
  Dl_info symbol = {};
  dladdr(reinterpret_cast<void*>(ours), &symbol);
  void* original = symbol.dli_sname == nullptr
                       ? nullptr
                       : dlsym(RTLD_NEXT, symbol.dli_sname);
  FAUX_CHECK(original != nullptr, "link Faux before LibTorch");
  return reinterpret_cast<Function*>(original);
}

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_INTERPOSE_H_
