// Which fake tensors have values, and how to read them. A tensor has values if
// it derives only from constants, single random draws and small real tensors.

#ifndef FAUX_FAKE_VALUES_KNOWN_VALUES_H_
#define FAUX_FAKE_VALUES_KNOWN_VALUES_H_

#include <cstdint>
#include <memory>

#include "ATen/core/Tensor.h"
#include "fake/internal/stack.h"
#include "fake/internal/storage.h"
#include "fake/values/origin.h"

namespace faux::internal {

// For a storage, and for a tensor that is expanded beyond its storage.
inline constexpr int64_t kMostKnownBytes = int64_t{8} << 20;

// Null for a real tensor, and for one with no storage.
inline FakeStorage* StorageOf(const at::Tensor& tensor) {
  return FakeStorage::Find(tensor.unsafeGetTensorImpl()->unsafe_storage());
}

// Whether its storage has anything that a write must keep up to date.
inline bool HasContents(const c10::TensorImpl& tensor) {
  const FakeStorage* storage = FakeStorage::Find(tensor.unsafe_storage());
  return storage != nullptr && storage->contents() != nullptr;
}

bool HasKnownValues(const c10::TensorImpl& tensor);

// Whether it has plain sizes, within the limit above.
bool CanHaveValues(const c10::TensorImpl& tensor);

// Whether it requires a gradient, and does not derive from a literal.
bool IsWeight(const c10::TensorImpl& tensor);

// Of a fake tensor with no values.
Origin OriginOf(const at::Tensor& tensor);

// A real CPU tensor, not to be written to. A real `tensor` is returned as it
// is.
at::Tensor ValuesOf(const at::Tensor& tensor);

// The real results of a call whose inputs are all known, and that writes none.
Stack CallOnValues(const Operator& op, Values arguments);

// A copy of the storage of a real tensor; null unless that is small.
std::shared_ptr<const Contents> ContentsOfReal(const at::Tensor& real,
                                               bool literal);

// For the new twin of a literal, which has its layout.
inline void RememberLiteral(const at::Tensor& twin, const at::Tensor& literal) {
  if (FakeStorage* storage = StorageOf(twin)) {
    storage->set_contents(ContentsOfReal(literal, /*literal=*/true));
  }
}

}  // namespace faux::internal

#endif  // FAUX_FAKE_VALUES_KNOWN_VALUES_H_
