// The members of LibTorch's classes that Faux reaches, though they are not
// public.

#ifndef FAUX_TORCH_PATCHES_PRIVATE_MEMBERS_H_
#define FAUX_TORCH_PATCHES_PRIVATE_MEMBERS_H_

#include "c10/core/DispatchKeySet.h"
#include "c10/core/StorageImpl.h"
#include "c10/core/TensorImpl.h"

namespace faux::internal {

// Whether reading the data pointer throws. The public way to set it allocates
// room for a message, which costs a tenth of a call.
inline bool& ThrowsOnAccess(c10::StorageImpl& storage);

// Kernels make sparse tensors without the keys of a fake tensor.
inline c10::DispatchKeySet& KeysOf(c10::TensorImpl& tensor);

// An explicit instantiation may name a private member.
template <bool c10::StorageImpl::* kFlag,
          c10::DispatchKeySet c10::TensorImpl::* kKeys>
struct MemberAccess {
  friend bool& ThrowsOnAccess(c10::StorageImpl& storage) {
    return storage.*kFlag;
  }
  friend c10::DispatchKeySet& KeysOf(c10::TensorImpl& tensor) {
    return tensor.*kKeys;
  }
};

template struct MemberAccess<&c10::StorageImpl::throw_on_immutable_data_ptr_,
                             &c10::TensorImpl::key_set_>;

}  // namespace faux::internal

#endif  // FAUX_TORCH_PATCHES_PRIVATE_MEMBERS_H_
