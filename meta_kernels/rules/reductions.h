// The shapes of reductions. Their results are contiguous, whatever the input.
//
//   return Reduced(self, dim, keepdim, self.dtype);

#ifndef FAUX_META_KERNELS_RULES_REDUCTIONS_H_
#define FAUX_META_KERNELS_RULES_REDUCTIONS_H_

#include <cstdint>
#include <optional>

#include "meta_kernels/core/rule.h"

namespace faux::internal {

using OptionalDims = std::optional<Dims>;
using OptionalDtype = std::optional<Dtype>;

// An absent or empty list stands for all dimensions.
TensorMeta Reduced(const TensorMeta& self, OptionalDims dims, bool keepdim,
                   Dtype dtype);

// For reductions with no identity, such as a maximum.
void CheckReducesSomething(const TensorMeta& self, OptionalDims dims);

// Values, and the int64 indices of the same layout that they were found at.
inline TensorPair WithIndices(const TensorMeta& values) {
  return {values,
          EmptyStrided(values.sizes, values.strides, values.options(kLong))};
}

// Sums and products of integers and bool are int64 unless told otherwise.
inline Dtype AccumulatedDtype(const TensorMeta& self, OptionalDtype dtype) {
  return dtype.value_or(IsIntegralOrBool(self.dtype) ? kLong : self.dtype);
}

TensorMeta Sum(const TensorMeta& self, OptionalDims dim, bool keepdim,
               OptionalDtype dtype = std::nullopt);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_REDUCTIONS_H_
