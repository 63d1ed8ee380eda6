// Three functions of LibTorch touch data without going through the dispatcher,
// and offer no hook. The definitions here come first in a C++ program that
// links Faux, and pass real tensors on. Where LibTorch was loaded first, as in
// Python, they go unused, and those functions throw a plain c10::Error on fake
// tensors.

#include "fake/internal/interpose.h"

#include <cstdint>
#include <ostream>

#include "ATen/core/Formatting.h"
#include "ATen/ops/empty.h"
#include "ATen/ops/tensor.h"
#include "c10/core/StorageImpl.h"
#include "c10/core/impl/LocalDispatchKeySet.h"
#include "fake/internal/call_text.h"
#include "fake/internal/mode.h"
#include "fake/internal/tensor.h"
#include "meta_kernels/core/check.h"

namespace faux::internal {
namespace {

template <typename T>
at::Tensor TensorOfValues(c10::ArrayRef<T> values,
                          const at::TensorOptions& options) {
  if (CurrentFakeCuda() != nullptr &&
      !c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::Fake)) {
    return at::empty({std::ssize(values)}, options);
  }
  static auto* const original =
      Original<at::Tensor(c10::ArrayRef<T>, const at::TensorOptions&)>(
          at::tensor);
  return original(values, options);
}

}  // namespace
}  // namespace faux::internal

void c10::StorageImpl::throw_data_ptr_access_error() const {
  if (faux::internal::IsFake(*this)) {
    faux::internal::ThrowDataDependent(
        {"a fake tensor has no data to read or write"});
  }
  const bool has_message =
      extra_meta_ != nullptr && extra_meta_->custom_data_ptr_error_msg_;
  faux::internal::ThrowRuntimeError(
      {has_message ? extra_meta_->custom_data_ptr_error_msg_->c_str()
                   : "Cannot access data pointer of Storage that is invalid."});
}

namespace at {

std::ostream& print(std::ostream& stream, const Tensor& tensor,
                    int64_t linesize) {
  if (faux::internal::IsFake(*tensor.unsafeGetTensorImpl())) {
    return stream << "fake " << faux::internal::DescribeValue(tensor);
  }
  static auto* const original = faux::internal::Original<std::ostream&(
      std::ostream&, const Tensor&, int64_t)>(print);
  const faux::internal::RealScope real;
  return original(stream, tensor, linesize);
}

#define FAUX_TENSOR_OF(T, unused)                                   \
  Tensor tensor(ArrayRef<T> values, const TensorOptions& options) { \
    return faux::internal::TensorOfValues(values, options);         \
  }
AT_FORALL_SCALAR_TYPES_AND3(Bool, Half, BFloat16, FAUX_TENSOR_OF)
AT_FORALL_COMPLEX_TYPES(FAUX_TENSOR_OF)
#undef FAUX_TENSOR_OF

}  // namespace at
