// Real copies of arguments that differ from them in one respect.

#ifndef FAUX_CROSSREF_VALUES_ALTERED_COPIES_H_
#define FAUX_CROSSREF_VALUES_ALTERED_COPIES_H_

#include "fake/tensor/stack.h"
#include "meta_kernels/core/dtypes.h"

namespace faux::internal {

// Floating-point tensors and dtype arguments become `dtype`. Strides, offsets
// and aliasing stay. `op` may be null.
Stack CastCopies(const class Operator* op, Values arguments, Dtype dtype);

// With floating-point values off by a few roundings. What changes much with
// them, as at a tie or a singular matrix, has no one right answer.
Stack NudgedCopies(Values arguments);

bool HasHalfFloats(Values arguments);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_VALUES_ALTERED_COPIES_H_
