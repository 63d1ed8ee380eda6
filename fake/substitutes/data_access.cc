#include "fake/substitutes/data_access.h"

#include "ATen/core/Formatting.h"
#include "ATen/native/Resize.h"
#include "ATen/ops/empty.h"
#include "ATen/ops/tensor.h"
#include "base/check.h"
#include "c10/core/Storage.h"
#include "c10/core/StorageImpl.h"
#include "fake/dispatch/mode.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/tensor.h"
#include "fake/values/known_values.h"
#include "fake/values/recipe.h"
#include "meta_kernels/core/dtypes.h"
#include "meta_kernels/core/validate.h"
#include "torch_patches/redirect.h"

namespace faux::internal {
namespace {

// LibTorch's error speaks of another kind of tensor.
void ThrowNoData(const c10::StorageImpl* storage) {
  if (!IsFake(*storage)) return Original<ThrowNoData>()(storage);
  RefuseData();
}

// is_alias_of asks this of two distinct storages.
bool ShareData(const c10::Storage& a, const c10::Storage& b) {
  return !IsFake(*a.unsafeGetStorageImpl()) &&
         !IsFake(*b.unsafeGetStorageImpl()) && Original<ShareData>()(a, b);
}

// Composites resize their out= tensors this way on the CPU.
void ResizeBytes(c10::StorageImpl* storage, size_t nbytes) {
  if (!IsFake(*storage)) return Original<ResizeBytes>()(storage, nbytes);
  FAUX_CHECK(storage->resizable(), "the storage is not resizable, but needs ",
             nbytes, " bytes");
  FakeStorage::Find(storage)->Reallocate(static_cast<int64_t>(nbytes));
}

std::ostream& Print(std::ostream& out, const at::Tensor& tensor,
                    int64_t line_size) {
  if (IsFake(*tensor.unsafeGetTensorImpl())) {
    return out << "fake " << DescribeValue(tensor);
  }
  const RealScope real;
  return Original<Print>()(out, tensor, line_size);
}

// LibTorch's copies the values through a data pointer.
template <typename T>
at::Tensor TensorOfValues(c10::ArrayRef<T> values,
                          const at::TensorOptions& options) {
  constexpr auto kSelf = &TensorOfValues<T>;
  if (FakedGpu() == nullptr) return Original<kSelf>()(values, options);
  at::Tensor result = at::empty({std::ssize(values)}, options);
  CheckKernelDtype(MetaOf(result), kNumbers - kHalfFloats);
  if (CanHaveValues(*result.unsafeGetTensorImpl())) {
    const UnseenRealCalls unseen;
    StorageOf(result)->Attach(ContentsOfReal(
        Original<kSelf>()(values, at::TensorOptions(result.dtype())),
        /*literal=*/true));
  }
  return result;
}

}  // namespace

void RedirectDataAccess() {
  RedirectMethod<ThrowNoData>(&c10::StorageImpl::throw_data_ptr_access_error,
                              Reach::kLibTorchToo);
  Redirect<ShareData>(c10::isSharedStorageAlias, Reach::kLibTorchToo);
  Redirect<ResizeBytes>(at::native::resize_bytes_cpu, Reach::kLibTorchToo);
  Redirect<Print>(at::print);
#define FAUX_REDIRECT(T, unused) Redirect<&TensorOfValues<T>>(at::tensor);
  AT_FORALL_SCALAR_TYPES_AND3(Bool, Half, BFloat16, FAUX_REDIRECT)
  AT_FORALL_COMPLEX_TYPES(FAUX_REDIRECT)
#undef FAUX_REDIRECT
}

}  // namespace faux::internal
