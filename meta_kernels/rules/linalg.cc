#include "meta_kernels/rules/linalg.h"

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {

void CheckSquare(const char* name, const TensorMeta& matrices) {
  CheckMinRank(name, matrices, 2);
  FAUX_CHECK(matrices.size(-2) == matrices.size(-1), name,
             " must hold square matrices, but has sizes ",
             Sizes(matrices.sizes));
}

void CheckInexact(const char* name, const TensorMeta& matrices) {
  CheckInexact(name, matrices.dtype);
}

void CheckFullPrecision(const char* name, const TensorMeta& matrices) {
  FAUX_CHECK_WITH(
      release::kDtypeError, kLapackDtypes.has(matrices.dtype), name,
      " must be floating or complex in single or double precision, not ",
      DtypeName(matrices.dtype));
}

TensorMeta PerDiagonalElement(const TensorMeta& matrices, Dtype dtype) {
  return Empty(Concat(BatchSizes(matrices), DiagonalLength(matrices)),
               matrices.options(dtype));
}

TensorMeta ColumnMajor(Sizes sizes, Options options) {
  TensorMeta matrices = Empty(sizes, options);
  const int64_t last = matrices.dim() - 1;
  if (last >= 1) {
    matrices.strides[last - 1] = 1;
    matrices.strides[last] = Max(sizes[last - 1], 1);
  }
  return matrices;
}

bool IsColumnMajor(const TensorMeta& tensor) {
  return tensor.dim() >= 2 && Transpose(tensor, -2, -1).is_contiguous();
}

bool ComputesInPlace(const TensorMeta& out, const TensorMeta& result) {
  if (out.dtype != result.dtype) return false;
  if (out.empty()) return true;
  if (out.sizes != result.sizes) return false;
  return result.is_contiguous() ? out.is_contiguous() : IsColumnMajor(out);
}

TensorMeta WriteLapackOut(const TensorMeta& out, const TensorMeta& result,
                          bool in_place) {
  TensorMeta written = WriteOut(out, result, kCopiesOut);
  if (in_place && out.empty()) written.strides = result.strides;
  return written;
}

TensorMeta WriteConjugatedOut(const TensorMeta& out, const TensorMeta& result) {
  TensorMeta written = WriteOut(out, result);
  if (result.conj && written.strides == result.strides) {
    written.conj = !written.conj;
  }
  return written;
}

TensorTriple LuFactor(const TensorMeta& a, bool pivot) {
  CheckMinRank("A", a, 2);
  CheckLapackDtypeUnlessEmpty(a);
  FAUX_CHECK(pivot || a.is_cuda() || a.empty(),
             "pivot=False is only available on CUDA");
  return {ColumnMajor(a.sizes, a.options()), PerDiagonalElement(a, kInt),
          Info(a)};
}

}  // namespace faux::internal
