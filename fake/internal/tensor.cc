#include "fake/internal/tensor.h"

#include <cstdint>
#include <utility>

#include "fake/symbolic/entry.h"
#include "fake/symbolic/tensor_impl.h"
#include "meta_kernels/core/allocate.h"
#include "meta_kernels/core/check.h"

namespace faux::internal {
namespace {

using c10::DispatchKey;

c10::DispatchKeySet BackendKeys(c10::Device device) {
  if (device.is_cpu()) return c10::DispatchKeySet(DispatchKey::CPU);
  if (device.is_cuda()) return c10::DispatchKeySet(DispatchKey::CUDA);
  if (device.is_meta()) return c10::DispatchKeySet(DispatchKey::Meta);
  ThrowUnsupported({"fake tensors on ", device, " are not supported"});
}

c10::DispatchKeySet WithLazyKeys(c10::DispatchKeySet keys,
                                 const TensorMeta& meta) {
  constexpr c10::DispatchKeySet kNotInherited(
      {DispatchKey::Conjugate, DispatchKey::Negative, DispatchKey::ZeroTensor,
       kSymbolicKey});
  keys = (keys - kNotInherited) | kFakeTensorKeys;
  if (meta.conj) keys = keys.add(DispatchKey::Conjugate);
  if (meta.neg) keys = keys.add(DispatchKey::Negative);
  if (meta.zero) keys = keys.add(DispatchKey::ZeroTensor);
  return keys;
}

bool HasPlainLayout(const TensorMeta& meta) {
  bool plain = meta.offset.is_plain();
  for (int64_t dim = 0; dim < meta.dim(); ++dim) {
    plain &= meta.sizes[dim].is_plain() && meta.strides[dim].is_plain();
  }
  return plain;
}

c10::IntArrayRef AsIntegers(Sizes sizes) {
  return {reinterpret_cast<const int64_t*>(sizes.data()), sizes.size()};
}

StorageMeta ReadStorage(const c10::StorageImpl& storage) {
  return {.id = &storage,
          .nbytes = Size(storage.sym_nbytes()),
          .pinned = storage.allocator() == &pinned_allocator};
}

}  // namespace

[[gnu::flatten]] TensorMeta MetaOf(const c10::TensorImpl& tensor) {
  const c10::Storage& storage = tensor.unsafe_storage();
  // All calls come first, so that the compiler writes each field just once. An
  // initializer list would first clear the whole struct, which is slow.
  const Sizes sizes = AsSizes(tensor.sym_sizes());
  const Sizes strides = AsSizes(tensor.sym_strides());
  const Size offset = tensor.has_symbolic_sizes_strides()
                          ? Size(tensor.sym_storage_offset())
                          : Size(tensor.storage_offset());
  const StorageMeta bytes =
      storage ? ReadStorage(*storage.unsafeGetStorageImpl()) : StorageMeta();
  const Device device = tensor.device();
  const Dtype dtype = tensor.dtype().toScalarType();
  const bool requires_grad = tensor.requires_grad();
  TensorMeta meta;
  meta.sizes.Assign(sizes);
  meta.strides.Assign(strides);
  meta.offset = offset;
  meta.storage = bytes;
  meta.origin = &tensor;
  meta.device = device;
  meta.dtype = dtype;
  meta.conj = tensor.is_conj();
  meta.neg = tensor.is_neg();
  meta.zero = tensor._is_zerotensor();
  meta.wrapped_number = tensor.is_wrapped_number();
  meta.requires_grad = requires_grad;
  return meta;
}

TensorMeta MetaOf(const c10::Storage& storage) {
  const StorageMeta bytes = ReadStorage(*storage.unsafeGetStorageImpl());
  TensorMeta meta = Empty({bytes.nbytes}, {kByte, storage.device()});
  meta.storage = bytes;
  return meta;
}

[[gnu::flatten]] at::Tensor MakeFakeTensor(const TensorMeta& meta,
                                           c10::Storage storage) {
  const auto dtype = caffe2::TypeMeta::fromScalarType(meta.dtype);
  const auto* base = static_cast<const c10::TensorImpl*>(meta.origin);
  auto tensor = base != nullptr
                    ? c10::make_intrusive<FakeTensorImpl>(
                          c10::TensorImpl::VIEW, std::move(storage),
                          WithLazyKeys(base->key_set(), meta), dtype)
                    : c10::make_intrusive<FakeTensorImpl>(
                          std::move(storage),
                          WithLazyKeys(BackendKeys(meta.device), meta), dtype);
  SetLayout(*tensor, meta);
  return at::Tensor(
      c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim(
          tensor.release()));
}

at::Tensor MakeFakeTensorLike(TensorMeta meta, c10::Storage storage) {
  meta.origin = nullptr;
  at::Tensor tensor = MakeFakeTensor(meta, std::move(storage));
  if (meta.wrapped_number) {
    tensor.unsafeGetTensorImpl()->set_wrapped_number(true);
  }
  return tensor;
}

void SetLayout(c10::TensorImpl& tensor, const TensorMeta& meta) {
  if (HasPlainLayout(meta) && !tensor.has_symbolic_sizes_strides()) {
    tensor.set_sizes_and_strides(AsIntegers(meta.sizes),
                                 AsIntegers(meta.strides), meta.offset.value());
  } else {
    tensor.set_sizes_and_strides(AsSymInts(meta.sizes), AsSymInts(meta.strides),
                                 meta.offset.sym());
    if (auto* own = dynamic_cast<FakeTensorImpl*>(&tensor)) {
      own->AddKey(kSymbolicKey);
    }
  }
}

}  // namespace faux::internal
