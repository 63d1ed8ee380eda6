#include "fake/values/known_values.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/check.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"
#include "fake/values/knowledge.h"
#include "fake/values/outside_memory.h"
#include "fake/values/recipe.h"

namespace faux::internal {
namespace {

// Masks and tokens are integers or bools, and weights are not.
constexpr size_t kMostRealIntegerBytes = size_t{1} << 20;
constexpr size_t kMostRealFloatBytes = size_t{4} << 10;

bool IsSmall(const at::Tensor& real) {
  return CanHaveValues(*real.unsafeGetTensorImpl()) &&
         real.storage().nbytes() <=
             (c10::isIntegralType(real.scalar_type(), /*includeBool=*/true)
                  ? kMostRealIntegerBytes
                  : kMostRealFloatBytes);
}

}  // namespace

bool CanHaveValues(const c10::TensorImpl& tensor) {
  if (tensor.has_symbolic_sizes_strides() || tensor.is_meta() ||
      tensor._is_zerotensor() || !tensor.unsafe_storage()) {
    return false;
  }
  const c10::SymInt nbytes = tensor.unsafe_storage().sym_nbytes();
  return !nbytes.is_heap_allocated() && nbytes <= kMostKnownBytes &&
         tensor.numel() <=
             kMostKnownBytes / static_cast<int64_t>(tensor.itemsize());
}

bool IsWeight(const c10::TensorImpl& tensor) {
  const Attachment* kind = AttachmentOf(tensor);
  return tensor.requires_grad() && (kind == nullptr || !kind->on_weights);
}

bool HasKnownValues(const c10::TensorImpl& tensor) {
  if (AttachmentOf(tensor) == nullptr || IsWeight(tensor) ||
      !CanHaveValues(tensor)) {
    return false;
  }
  const auto known = KnowledgeOf(*FakeStorage::Find(tensor.unsafe_storage()));
  return known != nullptr && known->Includes(tensor);
}

Origin OriginOf(const at::Tensor& tensor) {
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  const FakeStorage* storage = FakeStorage::Find(impl.unsafe_storage());
  Origin origin = storage != nullptr ? storage->origin() : Origin();
  if (origin.reason == Origin::Reason::kWeight &&
      AttachmentOf(impl) != nullptr && !IsWeight(impl)) {
    origin.reason = Origin::Reason::kTooCostly;
  }
  return origin;
}

at::Tensor ValuesOf(const at::Tensor& tensor) {
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  if (!IsFake(impl)) return tensor;
  const auto known = KnowledgeOf(*StorageOf(tensor));
  if (known == nullptr || !known->Includes(impl)) {
    ThrowDataDependent(
        {"another thread has written unknown values to ", MetaOf(impl)});
  }
  return TensorOver(known->contents->Kept().Get(), MetaOf(impl));
}

Stack CallOnValues(const Operator& op, Values arguments) {
  Stack real = arguments.vec();
  for (c10::IValue& argument : real) argument = MapTensors(argument, ValuesOf);
  return CallOnCpu(op, std::move(real));
}

bool MayBeData(const at::Tensor& tensor) {
  constexpr size_t kMostFloatBytes = size_t{1} << 20;
  return CanHaveValues(*tensor.unsafeGetTensorImpl()) &&
         !tensor.requires_grad() &&
         (c10::isIntegralType(tensor.scalar_type(), /*includeBool=*/true) ||
          tensor.storage().nbytes() <= kMostFloatBytes);
}

std::shared_ptr<const Attachment> ContentsOfReal(const at::Tensor& real,
                                                 bool literal,
                                                 bool keeps_data) {
  if (HasOtherLayout(real.key_set()) || !real.has_storage()) return nullptr;
  const c10::Storage& storage = real.storage();
  // A literal has memory of its own, unless torch.from_numpy made it.
  const bool borrowed = literal && real.is_cpu() && !storage.resizable();
  Knowledge known;
  if (IsSmall(real) || (keeps_data && MayBeData(real))) {
    known.on_weights = literal && storage.nbytes() <= kTinyBytes;
    known.contents = Contents::TryCopy(OnCpu(storage));
    if (borrowed) known.outside = OutsideMemory::OfBorrowed(storage);
    if (!literal) known.outside = OutsideMemory::OfTensor(real);
    if (known.outside != nullptr) known.seen = known.contents;
  } else if (borrowed && storage.nbytes() <= kMostKnownBytes) {
    known.outside = OutsideMemory::Lost();
  }
  if (known.contents == nullptr && known.outside == nullptr) return nullptr;
  return std::make_shared<const Knowledge>(std::move(known));
}

}  // namespace faux::internal
