// What CUDA's kernels over lists of tensors demand of them.

#ifndef FAUX_META_KERNELS_RULES_FOREACH_H_
#define FAUX_META_KERNELS_RULES_FOREACH_H_

#include "meta_kernels/core/rule.h"

namespace faux::internal {

// Whether one kernel can walk the lists in step: all tensors are dense and
// share a dtype and a device, and those at one position share a layout. The
// lists have one length, which is not 0.
bool CanFuse(c10::ArrayRef<TensorList> lists);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_FOREACH_H_
