// Products with a matrix that keeps two of each four elements, by cuSPARSELt.

#include "meta_kernels/core/rule.h"

namespace faux::internal {
namespace {

void CheckSupported(const TensorMeta& tensor, const Environment& environment) {
  FAUX_CHECK_IMPLEMENTED(tensor.is_cuda(),
                         "2:4 sparsity needs CUDA, but the tensor is on ",
                         tensor.device);
  const bool is_float8 = tensor.dtype == c10::kFloat8_e4m3fn;
  FAUX_CHECK(
      is_float8 || (DtypeSet(kHalfFloats) | kFloat | kChar).has(tensor.dtype),
      "2:4 sparsity does not take ", DtypeName(tensor.dtype));
  const int capability = environment.cuda.capability;
  if (capability < (is_float8 ? 90 : 80) || capability > 90)
    ThrowUnsupported({"2:4 sparsity in ", DtypeName(tensor.dtype),
                      " is not known for sm_", capability});
}

// The kept half of the values, and then their places.
TensorMeta Compress(const TensorMeta& input, const Environment& environment) {
  CheckSupported(input, environment);
  const Size rows = input.size(0);
  const Size columns = input.size(1);
  if (input.dim() != 2 || !input.is_contiguous() || input.empty() ||
      rows % 64 != 0 || columns % 64 != 0) {
    ThrowUnsupported(
        {"cuSPARSELt keeps to itself how it pads any but a contiguous matrix "
         "with multiples of 64 for sizes"});
  }
  return Empty({rows, columns / 2 + columns / (input.itemsize() == 2 ? 16 : 8)},
               input.options());
}

TensorMeta SparseMm(const TensorMeta& compressed, const TensorMeta& dense,
                    OptionalTensor /*bias*/, OptionalTensor /*alpha*/,
                    std::optional<Dtype> out_dtype, bool transpose_result,
                    int64_t /*algorithm*/, int64_t /*split_k*/,
                    int64_t /*split_k_mode*/, const Environment& environment) {
  CheckSupported(compressed, environment);
  CheckRank("compressed_A", compressed, 2);
  CheckRank("dense_B", dense, 2);
  if (dense.dtype != compressed.dtype || dense.empty() ||
      dense.sizes[0] % 64 != 0) {
    ThrowUnsupported(
        {"dense_B must have the dtype of compressed_A and a multiple of 64 for "
         "its rows; cuSPARSELt does not check that"});
  }
  const bool is_narrow = dense.itemsize() == 1;
  const DtypeSet wider =
      kHalfFloats |
      (dense.dtype == kChar ? DtypeSet(kInt)
                            : DtypeSet(kFloat) | c10::kFloat8_e4m3fn);
  FAUX_CHECK(!out_dtype || (is_narrow && wider.has(*out_dtype)),
             "a product in ", DtypeName(dense.dtype), " cannot give ",
             DtypeName(*out_dtype));
  const Size columns = dense.sizes[1];
  FAUX_CHECK(columns * dense.itemsize() % 16 == 0, "the ", columns,
             " columns of dense_B must fill a multiple of 16 bytes");
  FAUX_CHECK(!is_narrow || !dense.is_contiguous(),
             "dense_B must be column-major in ", DtypeName(dense.dtype));
  const Size rows = compressed.sizes[0];
  return Empty(
      {transpose_result ? columns : rows, transpose_result ? rows : columns},
      dense.options(out_dtype.value_or(dense.dtype)));
}

FAUX_RULES(rules) {
  rules.Add("_cslt_compress", Compress);
  rules.Add("_cslt_sparse_mm", SparseMm);
}

}  // namespace
}  // namespace faux::internal
