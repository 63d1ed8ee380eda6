// What TensorIterator makes of its operands: a common shape, dtype and device,
// and a result laid out like them.
//
//   const Dtype dtype = ResultType({&self, &other});
//   return Elementwise({&self, &other}, dtype, dtype);

#ifndef FAUX_META_KERNELS_CORE_ELEMENTWISE_H_
#define FAUX_META_KERNELS_CORE_ELEMENTWISE_H_

#include "c10/util/ArrayRef.h"
#include "meta_kernels/core/dtypes.h"
#include "meta_kernels/core/tensor_meta.h"

namespace faux::internal {

using Operands = c10::ArrayRef<const TensorMeta*>;

// A scalar argument in the form in which kernels pass it to TensorIterator.
TensorMeta WrappedNumber(const Scalar& value);

// Type promotion, as torch.result_type.
Dtype ResultType(Operands operands);

// The device of the operands, among which CPU scalars may mix.
Device CommonDevice(Operands operands);

// A new tensor of `dtype` with the operands' broadcast shape. On the CPU,
// operands that are not of the `common` dtype are first copied to it, which
// can change the result's strides.
TensorMeta Elementwise(Operands operands, Dtype common, Dtype dtype);

// The same for a kernel that takes its operands' dtypes as they are.
TensorMeta Elementwise(Operands operands, Dtype dtype);

// The same with type promotion, as `a + b`.
inline TensorMeta Elementwise(Operands operands) {
  const Dtype dtype = ResultType(operands);
  return Elementwise(operands, dtype, dtype);
}

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_CORE_ELEMENTWISE_H_
