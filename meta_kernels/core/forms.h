// Runs a rule, and derives the in-place and out= forms from a functional one.

#ifndef FAUX_META_KERNELS_CORE_FORMS_H_
#define FAUX_META_KERNELS_CORE_FORMS_H_

#include <cstddef>
#include <cstdint>

#include "meta_kernels/core/call.h"
#include "meta_kernels/core/registry.h"
#include "meta_kernels/core/tensor_meta.h"
#include "meta_kernels/core/traits.h"

namespace faux::internal {

// What `out` becomes when a kernel writes `result` to it. For a rule of its own
// where an out= form differs from the derived one.
TensorMeta WriteOut(const TensorMeta& out, const TensorMeta& result,
                    const Traits& traits = {});

// The same for `self`, which is never resized.
TensorMeta WriteInPlace(const TensorMeta& self, const TensorMeta& result,
                        const Traits& traits = {});

// As CheckKernelDtype, for a kernel that switches on the dtype `computed` only
// once it has checked the tensor that takes `result`.
void CheckKernelDtypeLast(const TensorMeta& result, Dtype computed,
                          KernelDtypes implemented);

void RunRule(const Rule& rule, const Call& call, Results& results);

void RunInPlace(const Rule& functional, const Call& call, Results& results);

// The last `out_count` arguments are the tensors written to.
void RunOut(const Rule& functional, const Call& call, size_t out_count,
            Results& results);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_CORE_FORMS_H_
