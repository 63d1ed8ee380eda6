#include "frontend/internal/lazy_tensors.h"

#include <algorithm>
#include <utility>

#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"
#include "fake/value.h"

namespace faux::internal {

namespace {

bool IsPlainFake(const c10::TensorImpl& tensor) {
  return IsFake(tensor) && !HasOtherLayout(tensor.key_set()) &&
         AttachmentOf(tensor) == nullptr;
}

}  // namespace

LazyTensor& LazyTensors::Add(const TensorMeta& meta,
                             c10::VariableVersion version) {
  LazyTensor& lazy = tensors_.emplace_back(meta, std::move(version));
  lazy.meta.origin = &lazy;
  lazy.meta.same_tensor = false;
  lazy.meta.storage.group = 0;
  return lazy;
}

LazyTensor& LazyTensors::AddInput(const TensorMeta& meta) {
  LazyTensor& lazy = Add(meta, c10::VariableVersion(0));
  lazy.meta.storage.id = &storages_.emplace_back(meta.storage.nbytes);
  return lazy;
}

const void* LazyTensors::IdOf(const c10::Storage& storage) {
  const void*& id = ids_[storage.unsafeGetStorageImpl()];
  if (id == nullptr)
    id = &storages_.emplace_back(
        Storage{.address = storage.getWeakStorageImpl()});
  return id;
}

uint64_t LazyTensors::NumberOf(const void* id) {
  std::optional<uint64_t>& number = At(id).number;
  if (!number) number = NewStorageId();
  return *number;
}

LazyTensor* LazyTensors::Find(const at::Tensor& tensor) {
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  if (!IsPlainFake(impl)) return nullptr;
  LazyTensor*& lazy = by_tensor_[&impl];
  if (lazy == nullptr)
    lazy = &tensors_.emplace_back(TensorMeta(), impl.version_counter(), tensor);
  return lazy;
}

bool LazyTensors::Read(const LazyTensor& lazy, TensorMeta& meta) {
  if (lazy.tensor.defined()) {
    if (!IsPlainFake(*lazy.tensor.unsafeGetTensorImpl())) return false;
    meta = MetaOf(lazy.tensor);
    meta.origin = &lazy;
    meta.storage.id = IdOf(lazy.tensor.storage());
    At(meta.storage.id).materialized = lazy.tensor.storage();
  } else {
    meta = lazy.meta;
  }
  // A call on tensors may have grown it.
  Storage& storage = At(meta.storage.id);
  if (storage.materialized)
    storage.nbytes = Size(storage.materialized.sym_nbytes());
  meta.storage.nbytes = storage.nbytes;
  return true;
}

const at::Tensor& LazyTensors::Materialize(LazyTensor& lazy) {
  if (lazy.tensor.defined()) return lazy.tensor;
  Storage& storage = At(lazy.meta.storage.id);
  if (!storage.materialized) {
    storage.materialized = MakeFakeStorage(
        {.nbytes = storage.nbytes, .pinned = lazy.meta.storage.pinned},
        lazy.meta.device);
    ids_[storage.materialized.unsafeGetStorageImpl()] = lazy.meta.storage.id;
  }
  lazy.tensor = MakeFakeTensorLike(lazy.meta, storage.materialized);
  lazy.tensor.unsafeGetTensorImpl()->set_version_counter(lazy.version);
  if (lazy.meta.requires_grad) lazy.tensor.set_requires_grad(true);
  by_tensor_[lazy.tensor.unsafeGetTensorImpl()] = &lazy;
  return lazy.tensor;
}

// It leaves no guard: symbols are interned, so equal ones have equal bits.
bool LazyTensors::KeepsLayout(const TensorMeta& written) {
  const auto same = [](Sizes a, Sizes b) {
    return std::ranges::equal(a, b, {}, std::bit_cast<int64_t, Size>,
                              std::bit_cast<int64_t, Size>);
  };
  TensorMeta before;
  return written.origin != nullptr && Read(OriginOf(written), before) &&
         before.storage.id == written.storage.id &&
         before.conj == written.conj && same(before.sizes, written.sizes) &&
         same(before.strides, written.strides) &&
         same({before.offset, before.storage.nbytes},
              {written.offset, written.storage.nbytes});
}

bool LazyTensors::AddResults(const Plan& plan, Results& results,
                             c10::SmallVectorImpl<LazyTensor*>& tensors) {
  for (const TensorMeta& result : results.tensors) {
    if (result.same_tensor &&
        (plan.changes_layout_only || !KeepsLayout(result)))
      return false;
  }
  for (TensorMeta& result : results.tensors) {
    if (!result.defined() || result.storage.id != nullptr) continue;
    const TensorMeta* first = EarlierInGroup(results.tensors, result);
    result.storage.id = first == nullptr
                            ? &storages_.emplace_back(result.storage.nbytes)
                            : first->storage.id;
  }
  for (const TensorMeta& result : results.tensors) {
    if (!result.defined()) {
      tensors.push_back(nullptr);
    } else if (result.same_tensor) {
      tensors.push_back(&OriginOf(result));
      if (plan.writes) tensors.back()->version.bump();
    } else {
      const bool is_view = plan.returns_views && result.origin != nullptr;
      tensors.push_back(&Add(result, is_view ? OriginOf(result).version
                                             : c10::VariableVersion(0)));
    }
  }
  return true;
}

}  // namespace faux::internal
