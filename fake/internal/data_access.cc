#include "fake/internal/data_access.h"

// A stub's interface lists the instruction sets that LibTorch was built for.
#define HAVE_AVX2_CPU_DEFINITION
#define HAVE_AVX512_CPU_DEFINITION

#include <cstddef>
#include <cstdint>
#include <ostream>

#include "ATen/core/Formatting.h"
#include "ATen/native/DispatchStub.h"
#include "ATen/native/MaxPooling.h"
#include "ATen/native/Resize.h"
#include "ATen/ops/empty.h"
#include "ATen/ops/one_hot_native.h"
#include "ATen/ops/tensor.h"
#include "ATen/ops/zeros.h"
#include "c10/core/Storage.h"
#include "c10/core/StorageImpl.h"
#include "fake/cuda/stand_ins.h"
#include "fake/internal/call_text.h"
#include "fake/internal/mode.h"
#include "fake/internal/redirect.h"
#include "fake/internal/tensor.h"
#include "fake/values/known_values.h"
#include "fake/values/recipe.h"
#include "meta_kernels/core/check.h"
#include "meta_kernels/core/dtypes.h"
#include "meta_kernels/core/validate.h"

namespace faux::internal {
namespace {

void ThrowNoData(const c10::StorageImpl* storage) {
  if (!IsFake(*storage)) return Original<ThrowNoData>()(storage);
  ThrowDataDependent({kNoData});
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

template <typename T>
at::Tensor TensorOfValues(c10::ArrayRef<T> values,
                          const at::TensorOptions& options) {
  constexpr auto kSelf = &TensorOfValues<T>;
  if (FakedGpu() == nullptr) return Original<kSelf>()(values, options);
  at::Tensor result = at::empty({std::ssize(values)}, options);
  CheckKernelDtype(MetaOf(result), kNumbers - kHalfFloats);
  if (CanHaveValues(*result.unsafeGetTensorImpl())) {
    const Backstage backstage;
    RememberLiteral(
        result, Original<kSelf>()(values, at::TensorOptions(result.dtype())));
  }
  return result;
}

// On the CPU, LibTorch reads the values only to refuse those out of range.
at::Tensor OneHot(const at::Tensor& self, int64_t classes) {
  const c10::TensorImpl& impl = *self.unsafeGetTensorImpl();
  if (!IsFake(impl) || HasKnownValues(impl) || !self.is_cpu() || classes <= 0 ||
      self.scalar_type() != kLong) {
    return Original<OneHot>()(self, classes);
  }
  c10::SymDimVector sizes(self.sym_sizes());
  sizes.emplace_back(classes);
  return at::zeros_symint(sizes, self.options())
      .scatter_(-1, self.unsqueeze(-1), 1);
}

// With no gradient to compute, max_pool1d allocates its result and calls the
// CPU kernel through a stub.
void MaxPool1d(at::Tensor& output, const at::Tensor& input,
               const at::native::PoolingParams1D& parameters) {
  if (IsFake(*output.unsafeGetTensorImpl())) {
    return CheckKernelDtype(MetaOf(input), kFloating);
  }
  // A second stub of the same type picks the same kernel.
  static decltype(at::native::max_pool1d_stub) untouched;
  untouched(c10::kCPU, output, input, parameters);
}

}  // namespace

void RedirectDataAccess() {
  RedirectMethod<ThrowNoData>(&c10::StorageImpl::throw_data_ptr_access_error);
  Redirect<ShareData>(c10::isSharedStorageAlias);
  Redirect<ResizeBytes>(at::native::resize_bytes_cpu);
  Redirect<Print>(at::print);
  Redirect<OneHot>(at::native::one_hot);
#define FAUX_REDIRECT(T, unused) Redirect<&TensorOfValues<T>>(at::tensor);
  AT_FORALL_SCALAR_TYPES_AND3(Bool, Half, BFloat16, FAUX_REDIRECT)
  AT_FORALL_COMPLEX_TYPES(FAUX_REDIRECT)
#undef FAUX_REDIRECT

  // The table is the stub's only member, and has no setter for the CPU.
  auto& stub = at::native::max_pool1d_stub;
  static_assert(sizeof(stub) == sizeof(at::native::DispatchStubImpl));
  reinterpret_cast<at::native::DispatchStubImpl&>(stub).cpu_dispatch_ptr =
      reinterpret_cast<void*>(MaxPool1d);
}

}  // namespace faux::internal
