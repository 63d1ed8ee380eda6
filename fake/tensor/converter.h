// Makes fake twins of real tensors.

#ifndef FAUX_FAKE_TENSOR_CONVERTER_H_
#define FAUX_FAKE_TENSOR_CONVERTER_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

#include "ATen/core/Tensor.h"
#include "absl/container/flat_hash_map.h"
#include "base/pointer_map.h"
#include "c10/core/Storage.h"
#include "c10/util/intrusive_ptr.h"
#include "fake/tensor/locks.h"
#include "fake/tensor/storage.h"
#include "meta_kernels/core/tensor_meta.h"

namespace faux::internal {

// Whether sizes, strides, offset and storage size are equal.
bool SameLayout(const at::Tensor& a, const at::Tensor& b);

// Twins for one call. They keep metadata, identity and aliasing, but no
// autograd history. The originals must outlive this.
class Twins {
 public:
  Twins() = default;
  // Puts all twins on one device.
  explicit Twins(c10::Device device) : device_(device) {}

  at::Tensor Of(const at::Tensor& original);
  c10::Storage Of(const c10::Storage& original);

  // Makes `twin`, with its storage, the answer for `original`.
  void Pair(const at::Tensor& original, const at::Tensor& twin);

  std::optional<c10::Device> device() const { return device_; }

 private:
  std::optional<c10::Device> device_;
  PointerMap<at::Tensor> tensors_;
  PointerMap<c10::Storage> storages_;
};

// Remembers its twins, without keeping the real tensors alive. Thread-safe.
class Converter {
 public:
  // Gives what the twin of a real tensor's storage is to have, or null.
  using AttachmentFor =
      std::function<std::shared_ptr<const Attachment>(const at::Tensor&)>;

  explicit Converter(AttachmentFor attachment_for)
      : attachment_for_(std::move(attachment_for)) {}

  // A fake mode must be active.
  at::Tensor Convert(const at::Tensor& real);
  c10::Storage TwinOf(const c10::Storage& real);

 private:
  struct TensorEntry {
    // Keeps the address from being reused.
    c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> real;
    TensorMeta converted_as;
    at::Tensor twin;
  };
  struct StorageEntry {
    c10::weak_intrusive_ptr<c10::StorageImpl> real;
    c10::Storage twin;
  };

  at::Tensor TwinOf(const at::Tensor& real);
  at::Tensor MakeTwin(const at::Tensor& real);
  at::Tensor MakeView(const at::Tensor& real);
  void ForgetDeadTensors();

  const AttachmentFor attachment_for_;
  YieldingMutex mutex_;
  absl::flat_hash_map<const void*, TensorEntry> tensors_;
  absl::flat_hash_map<const void*, StorageEntry> storages_;
  size_t next_sweep_ = 64;
};

}  // namespace faux::internal

#endif  // FAUX_FAKE_TENSOR_CONVERTER_H_
