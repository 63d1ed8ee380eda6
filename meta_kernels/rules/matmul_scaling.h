// How the float8 and float4 operands of a product are scaled.

#ifndef FAUX_META_KERNELS_RULES_MATMUL_SCALING_H_
#define FAUX_META_KERNELS_RULES_MATMUL_SCALING_H_

#include <cstdint>

#include "meta_kernels/core/rule.h"

namespace faux::internal {

inline constexpr Dtype kFloat4 = c10::kFloat4_e2m1fn_x2;

// What one scale applies to, by the numbers of at::blas::ScalingType.
enum class Scaling : uint8_t {
  kTensor,
  kRow,
  kBlock1x16,
  kBlock1x32,
  kBlock1x128,
  kBlock128x128,
};

// An operand with the scales and recipes that a `_v2` operator takes for it.
// Returns the scaling that they spell, or raises ValueError.
Scaling ParseRecipe(const TensorMeta& matrix, TensorList scales, Dims recipe,
                    Dims swizzle);

// Whether the scales cover blocks so small that tensor cores apply them.
inline bool IsMicroscaling(Scaling scaling) {
  return scaling == Scaling::kBlock1x16 || scaling == Scaling::kBlock1x32;
}

// How many values a row of `columns` elements holds.
inline Size UnpackedColumns(Dtype dtype, Size columns) {
  return dtype == kFloat4 ? columns * 2 : columns;
}

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_MATMUL_SCALING_H_
