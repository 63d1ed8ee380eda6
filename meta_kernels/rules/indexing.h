// What the rules that take index tensors and masks share.

#ifndef FAUX_META_KERNELS_RULES_INDEXING_H_
#define FAUX_META_KERNELS_RULES_INDEXING_H_

#include <cstdint>

#include "meta_kernels/core/rule.h"

namespace faux::internal {

// What nearly every kernel that moves elements by index implements.
inline constexpr DtypeSet kIndexable = kNumbers | kBool;

inline bool IsIndexDtype(Dtype dtype) { return (kInt | kLong).has(dtype); }

inline void CheckIndexDtype(const char* name, const TensorMeta& index) {
  FAUX_CHECK(IsIndexDtype(index.dtype), name, " must be int32 or int64, not ",
             DtypeName(index.dtype));
}

// For a CUDA kernel that has no such check, and only switches on the dtype.
inline void CheckIndexKernelDtype(const char* name, const TensorMeta& index) {
  FAUX_CHECK_IMPLEMENTED(!index.is_cuda() || IsIndexDtype(index.dtype),
                         "not implemented for ", name, " of ",
                         DtypeName(index.dtype));
  CheckIndexDtype(name, index);
}

// These kernels take a 0-dim tensor for a vector of one element.
inline Size SizeOrOne(const TensorMeta& tensor, int64_t dim) {
  return tensor.dim() == 0 ? 1 : tensor.size(dim);
}

// index_select, which is also the kernel of embedding.
TensorMeta IndexSelect(const TensorMeta& self, int64_t dim,
                       const TensorMeta& index);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_INDEXING_H_
