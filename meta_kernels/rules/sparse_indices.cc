// The operators on dense tensors that belong to sparse layouts. Those on sparse
// tensors are in fake/sparse.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/kernel_changes.h"

namespace faux::internal {
namespace {

TensorMeta CooToCsrIndices(const TensorMeta& self, Size size, bool out_int32) {
  CheckRank("self", self, 0, 1);
  FAUX_CHECK(!release::kCooToCsrChecksSize || size >= 0,
             "size must not be negative, but is ", size);
  TensorMeta result = Empty({size + 1}, self.options(out_int32 ? kInt : kLong));
  CheckKernelDtype(self, kIntegers);
  return result;
}

TensorMeta CsrToCooIndices(const TensorMeta& crow_indices,
                           const TensorMeta& col_indices, bool out_int32) {
  CheckRank("col_indices", col_indices, crow_indices.dim());
  CheckKernelDtype(crow_indices, kIntegers);
  const bool has_rows = crow_indices.size(-1) != 1;
  if (has_rows && col_indices.size(-1) != 0) {
    // Each batch of rows labels one batch of columns.
    const Size labels =
        Product(crow_indices.sizes_but_last(1)) * col_indices.size(-1);
    FAUX_CHECK(labels == col_indices.numel() || labels == 1,
               "crow_indices with sizes ", Sizes(crow_indices.sizes),
               " and col_indices with sizes ", Sizes(col_indices.sizes),
               " have different numbers of batches");
  }
  return Empty({col_indices.dim() + 1, col_indices.numel()},
               crow_indices.options(out_int32 ? kInt : kLong));
}

TensorMeta CsrToCooIndicesOut(const TensorMeta& crow_indices,
                              const TensorMeta& col_indices, bool out_int32,
                              Unused /*transpose*/, const TensorMeta& out) {
  TensorMeta written =
      WriteOut(out, CsrToCooIndices(crow_indices, col_indices, out_int32));
  CheckContiguous("out", written);
  return written;
}

void MakesSparseTensor(const NamedCall& call) {
  CheckRepeats(call.size("indices", 0));
  FAUX_CHECK(call["out"].is_none() || call.tensor("out").layout == c10::kSparse,
             "out must be sparse");
}

FAUX_RULES(rules) {
  rules.Add("_convert_indices_from_coo_to_csr", CooToCsrIndices);
  rules.Add("_convert_indices_from_csr_to_coo", CsrToCooIndices);
  rules.Add("_convert_indices_from_csr_to_coo.out", CsrToCooIndicesOut);
  rules.ReadsData({"_to_sparse", "_to_sparse.sparse_dim", "_to_sparse_bsc",
                   "_to_sparse_bsr", "_to_sparse_csc", "_to_sparse_csr",
                   "_validate_compressed_sparse_indices"});

  rules.Describe({"_coalesce", "_coalesced_", "_dimI", "_dimV", "_indices",
                  "_nnz", "_sparse_coo_tensor_with_dims",
                  "_sparse_coo_tensor_with_dims_and_tensors",
                  "_sparse_sparse_matmul", "_to_dense", "_values",
                  "copy_sparse_to_sparse_", "hspmm", "resize_as_sparse_",
                  "sparse_mask", "sparse_resize_", "sparse_resize_and_clear_"},
                 {.needs_sparse = true});
  rules.Describe("sparse_coo_tensor", {.precondition = MakesSparseTensor});
}

}  // namespace
}  // namespace faux::internal
