// Uninitialized tensors, and copies between tensors.

#include <utility>

#include "meta_kernels/core/rule.h"

namespace faux::internal {
namespace {

TensorMeta PinIfAsked(TensorMeta tensor, const FactoryOptions& options) {
  FAUX_CHECK(!options.pin_memory || tensor.device.is_cpu(),
             "only CPU tensors can be pinned, not ", tensor.device);
  tensor.storage.pinned = options.pin_memory;
  return tensor;
}

TensorMeta EmptyFactory(Sizes size, const FactoryOptions& options,
                        std::optional<MemoryFormat> memory_format) {
  return PinIfAsked(Empty(size, options.OrDefault(),
                          memory_format.value_or(MemoryFormat::Contiguous)),
                    options);
}

TensorMeta EmptyStridedFactory(Sizes size, Sizes stride,
                               const FactoryOptions& options) {
  return PinIfAsked(EmptyStrided(size, stride, options.OrDefault()), options);
}

TensorMeta EmptyLikeFactory(const TensorMeta& self,
                            const FactoryOptions& options,
                            std::optional<MemoryFormat> memory_format) {
  return PinIfAsked(EmptyLike(self, options.Or(self.options()),
                              memory_format.value_or(MemoryFormat::Preserve)),
                    options);
}

TensorMeta ToCopy(const TensorMeta& self, const FactoryOptions& options,
                  bool non_blocking,
                  std::optional<MemoryFormat> memory_format) {
  TensorMeta copy = EmptyLike(self, options.Or(self.options()),
                              memory_format.value_or(MemoryFormat::Preserve));
  copy.storage.pinned = non_blocking && self.is_cuda() && copy.device.is_cpu();
  return copy;
}

TensorMeta Clone(const TensorMeta& self,
                 std::optional<MemoryFormat> memory_format) {
  return EmptyLike(self, memory_format.value_or(MemoryFormat::Preserve));
}

TensorMeta CopyInto(const TensorMeta& self, const TensorMeta& src) {
  FAUX_CHECK(!self.zero, "self is a zero tensor, which cannot be written to");
  const bool same_elements =
      self.storage.id == src.storage.id && self.offset == src.offset &&
      self.sizes == src.sizes && self.strides == src.strides;
  if (same_elements) return self;
  CheckNoInternalOverlap(self);
  CheckNoPartialOverlap(self, src);
  CheckExpandsTo("src", src, self.sizes);
  return self;
}

FAUX_RULES(rules) {
  rules.Add("empty.memory_format", EmptyFactory);
  rules.Add("empty_strided", EmptyStridedFactory);
  rules.Add("empty_like", EmptyLikeFactory);
  rules.Add("_to_copy", ToCopy);
  rules.Add("clone", Clone);
  rules.Add("copy_", CopyInto, {.devices = Devices::kCheckedByRule});
}

}  // namespace
}  // namespace faux::internal
