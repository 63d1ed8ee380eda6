// A fake sparse tensor is LibTorch's own sparse TensorImpl with the fake keys,
// over fake tensors of indices and values: its members. Nothing here goes
// through the dispatcher on a sparse tensor.

#ifndef FAUX_FAKE_SPARSE_SPARSE_TENSOR_H_
#define FAUX_FAKE_SPARSE_SPARSE_TENSOR_H_

#include <ostream>

#include "ATen/core/Tensor.h"
#include "c10/core/DispatchKeySet.h"
#include "c10/util/SmallVector.h"

namespace faux::internal {

// Indices and values for COO; compressed indices, plain indices and values for
// the other layouts.
using Members = c10::SmallVector<at::Tensor, 3>;

inline bool IsSparse(c10::DispatchKeySet keys) {
  return keys.has(c10::DispatchKey::Sparse) ||
         keys.has(c10::DispatchKey::SparseCsr);
}

// Empty for a tensor that is not sparse.
Members MembersOf(const at::Tensor& tensor);

// LibTorch's kernels make sparse tensors without the fake keys. This adds them
// if `tensor` is sparse and its members are fake, and says whether it did.
bool AdoptSparse(const at::Tensor& tensor);

// A fake tensor like `original`, over fake `members`, with no autograd history.
at::Tensor MakeSparseTwin(const at::Tensor& original, const Members& members);

// Gives a COO tensor other sizes and members.
void SetCooMembers(const at::Tensor& tensor, c10::IntArrayRef sizes,
                   const at::Tensor& indices, const at::Tensor& values);

// Like: sparse_coo float32[4, 6]{nnz=3, sparse_dim=2, dense_dim=0, coalesced}
void PrintSparse(std::ostream& out, const at::Tensor& tensor);

}  // namespace faux::internal

#endif  // FAUX_FAKE_SPARSE_SPARSE_TENSOR_H_
