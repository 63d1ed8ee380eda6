// What the rules for LAPACK's and cuSOLVER's operators share. They take batches
// of matrices, and most lay their results out column by column.
//
//   CheckSquare("A", a);
//   return {ColumnMajor(a.sizes, a.options()), Info(a)};

#ifndef FAUX_META_KERNELS_RULES_LINALG_H_
#define FAUX_META_KERNELS_RULES_LINALG_H_

#include <tuple>

#include "meta_kernels/core/rule.h"

namespace faux::internal {

using FourTensors = std::tuple<TensorMeta, TensorMeta, TensorMeta, TensorMeta>;

inline constexpr DtypeSet kLapackDtypes = kFullFloats | kComplex;

// For a kernel that computes its result elsewhere and copies it to `out`.
inline constexpr Traits kCopiesOut = {.out_dtype = OutDtype::kCastable,
                                      .out_strides = OutStrides::kContiguous,
                                      .overlap = Overlap::kWithItself};

void CheckSquare(const char* name, const TensorMeta& matrices);

// Refuses dtypes that are neither floating nor complex.
void CheckInexact(const char* name, const TensorMeta& matrices);

// The same for all but kLapackDtypes.
void CheckFullPrecision(const char* name, const TensorMeta& matrices);

// For a kernel that returns early when there is nothing to compute.
inline void CheckLapackDtypeUnlessEmpty(const TensorMeta& matrices) {
  if (!matrices.empty()) CheckKernelDtype(matrices, kLapackDtypes);
}

// These take a tensor of at least two dimensions.
inline Sizes BatchSizes(const TensorMeta& matrices) {
  return matrices.sizes_but_last(2);
}
inline Size DiagonalLength(const TensorMeta& matrices) {
  return Min(matrices.size(-2), matrices.size(-1));
}
inline SizeVector MatrixSizes(const TensorMeta& like, Size rows, Size columns) {
  return Concat(BatchSizes(like), {rows, columns});
}

// As in NumPy, the right-hand side `b` may hold vectors instead of matrices.
inline bool HoldsVectors(const TensorMeta& a, const TensorMeta& b) {
  return b.dim() == 1 || a.sizes_but_last(1).equals(b.sizes);
}

// One number for each element on each matrix's diagonal.
TensorMeta PerDiagonalElement(const TensorMeta& matrices, Dtype dtype);

// LAPACK's error code for each matrix.
inline TensorMeta Info(const TensorMeta& matrices) {
  return Empty(BatchSizes(matrices), matrices.options(kInt));
}

// Stands for a result that was not asked for.
inline TensorMeta Omitted(Options options) { return Empty({0}, options); }

// With fewer than two dimensions, it is contiguous.
TensorMeta ColumnMajor(Sizes sizes, Options options);

bool IsColumnMajor(const TensorMeta& tensor);

// Whether a kernel older than structured ones computes `result` in `out`
// itself: if that has the result's dtype, and is empty or laid out like it.
bool ComputesInPlace(const TensorMeta& out, const TensorMeta& result);

// What `out` becomes under such a kernel. In place, an empty one takes the
// result's strides even if it had its sizes.
TensorMeta WriteLapackOut(const TensorMeta& out, const TensorMeta& result,
                          bool in_place);

inline TensorMeta WriteLapackOut(const TensorMeta& out,
                                 const TensorMeta& result) {
  return WriteLapackOut(out, result, ComputesInPlace(out, result));
}

// For a structured kernel whose `result` may have a conjugation pending. That
// reaches `out` only if it has the strides that the kernel works in.
TensorMeta WriteConjugatedOut(const TensorMeta& out, const TensorMeta& result);

// The factors, the pivots and the error codes.
TensorTriple LuFactor(const TensorMeta& a, bool pivot);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_LINALG_H_
