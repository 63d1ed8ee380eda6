// The tensors and storages of one run of a graph. A tensor is metadata alone
// until a node needs the tensor itself, and from then on that is the truth.

#ifndef FAUX_FRONTEND_INTERNAL_LAZY_TENSORS_H_
#define FAUX_FRONTEND_INTERNAL_LAZY_TENSORS_H_

#include <deque>
#include <optional>

#include "ATen/core/Tensor.h"
#include "absl/container/flat_hash_map.h"
#include "infer/plan.h"
#include "meta_kernels/core/call.h"

namespace faux::internal {

// The `origin` of its metadata is the LazyTensor itself.
struct LazyTensor {
  TensorMeta meta;
  // Views share it with their base.
  c10::VariableVersion version;
  at::Tensor tensor;
};

// The symbol table must outlive it, since metadata only borrows its symbols.
class LazyTensors {
 public:
  // On a storage of its own.
  LazyTensor& AddInput(const TensorMeta& meta);

  // Null for a tensor that metadata does not describe in full. It keeps the
  // tensor alive.
  LazyTensor* Find(const at::Tensor& tensor);

  // False if metadata no longer describes it in full.
  bool Read(const LazyTensor& lazy, TensorMeta& meta);

  // A fake mode must be active.
  const at::Tensor& Materialize(LazyTensor& lazy);

  // Takes in the results of a direct call, and gives a tensor for each, or null
  // for an undefined one. False, with nothing changed, if the call would change
  // the layout of an input.
  bool AddResults(const Plan& plan, Results& results,
                  c10::SmallVectorImpl<LazyTensor*>& tensors);

  // As in TensorInfo. They rise in the order in which these are asked.
  uint64_t NumberOf(const void* id);
  uint64_t NumberOf(const c10::Storage& storage) {
    return NumberOf(IdOf(storage));
  }

 private:
  // The `storage.id` of metadata is its address.
  struct Storage {
    Size nbytes;
    std::optional<uint64_t> number;
    // Only of one that a LazyTensor refers to; a profile must see others end.
    c10::Storage materialized;
    // Or a freed storage's address could come back as a new one's.
    std::optional<c10::weak_intrusive_ptr<c10::StorageImpl>> address;
  };

  static Storage& At(const void* id) {
    return *static_cast<Storage*>(const_cast<void*>(id));
  }

  const void* IdOf(const c10::Storage& storage);
  LazyTensor& Add(const TensorMeta& meta, c10::VariableVersion version);
  bool KeepsLayout(const TensorMeta& written);

  std::deque<LazyTensor> tensors_;
  std::deque<Storage> storages_;
  absl::flat_hash_map<const c10::TensorImpl*, LazyTensor*> by_tensor_;
  absl::flat_hash_map<const c10::StorageImpl*, const void*> ids_;
};

inline LazyTensor& OriginOf(const TensorMeta& meta) {
  return *static_cast<LazyTensor*>(const_cast<void*>(meta.origin));
}

}  // namespace faux::internal

#endif  // FAUX_FRONTEND_INTERNAL_LAZY_TENSORS_H_
