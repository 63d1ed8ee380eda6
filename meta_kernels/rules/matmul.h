// The matrix products that other kernels are made of.

#ifndef FAUX_META_KERNELS_RULES_MATMUL_H_
#define FAUX_META_KERNELS_RULES_MATMUL_H_

#include "meta_kernels/core/rule.h"

namespace faux::internal {

inline constexpr KernelDtypes kBlasDtypes = {kNumbers, kFloating | kComplex};

// With such a `beta`, kernels ignore the tensor that is added.
inline bool IsZeroFactor(const Scalar& beta) {
  return !beta.isSymbolic() && beta.toComplexDouble() == 0.0;
}

// Refuses what `sum.mul_(beta)` refuses, which is all that a kernel does for a
// product without terms.
void CheckScalable(const TensorMeta& sum, const Scalar& beta);

// Refuses anything but two matrices whose inner sizes agree.
void CheckMultipliable(const TensorMeta& mat1, const TensorMeta& mat2);

TensorMeta Mm(const TensorMeta& self, const TensorMeta& mat2);
TensorMeta Bmm(const TensorMeta& self, const TensorMeta& mat2);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_MATMUL_H_
