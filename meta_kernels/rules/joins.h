// The joins that other rules make of their intermediates.

#ifndef FAUX_META_KERNELS_RULES_JOINS_H_
#define FAUX_META_KERNELS_RULES_JOINS_H_

#include <cstdint>

#include "meta_kernels/core/rule.h"

namespace faux::internal {

TensorMeta Cat(TensorList tensors, int64_t dim);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_JOINS_H_
