// The TensorImpl of fake tensors. It differs from LibTorch's only once its
// sizes are symbolic: a kernel that asks for plain sizes specializes them, with
// guards, and questions of layout guard no more than they must.

#ifndef FAUX_FAKE_SYMBOLIC_TENSOR_IMPL_H_
#define FAUX_FAKE_SYMBOLIC_TENSOR_IMPL_H_

#include <cstdint>

#include "c10/core/TensorImpl.h"

namespace faux::internal {

class FakeTensorImpl final : public c10::TensorImpl {
 public:
  using TensorImpl::TensorImpl;

  void AddKey(c10::DispatchKey key) { key_set_ = key_set_.add(key); }

  c10::intrusive_ptr<TensorImpl> shallow_copy_and_detach(
      const c10::VariableVersion& version,
      bool allow_metadata_change) const override;
  c10::intrusive_ptr<TensorImpl> shallow_copy_and_detach(
      c10::VariableVersion&& version,
      bool allow_metadata_change) const override;

 private:
  int64_t size_custom(int64_t dim) const override;
  c10::IntArrayRef sizes_custom() const override;
  c10::IntArrayRef strides_custom() const override;
  int64_t numel_custom() const override;
  int64_t storage_offset_custom() const override;
  c10::SymBool sym_is_contiguous_custom(
      c10::MemoryFormat format) const override;
  c10::SymBool sym_is_non_overlapping_and_dense_custom() const override;
  bool is_strides_like_custom(c10::MemoryFormat format) const override;

  // The plain sizes and strides, which a symbolic tensor has no other use for.
  c10::impl::SizesAndStrides& Specialized() const;
};

}  // namespace faux::internal

#endif  // FAUX_FAKE_SYMBOLIC_TENSOR_IMPL_H_
