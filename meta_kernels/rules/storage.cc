// Operators that resize, replace or ask about a tensor's storage.

#include "meta_kernels/core/rule.h"

namespace faux::internal {
namespace {

TensorMeta Resize(const TensorMeta& self, Sizes size,
                  std::optional<MemoryFormat> memory_format) {
  TensorMeta result = Resized(self, size, memory_format);
  // New strides alone do not grow the storage, even if they reach past it.
  if (memory_format && size.equals(self.sizes)) result.storage = self.storage;
  return result;
}

TensorMeta ResizeAs(const TensorMeta& self, const TensorMeta& the_template,
                    std::optional<MemoryFormat> memory_format) {
  if (memory_format == MemoryFormat::Preserve) {
    memory_format = the_template.suggest_memory_format();
  }
  return Resize(self, the_template.sizes, memory_format);
}

// A storage argument arrives as a tensor of its bytes.
TensorMeta SetStorage(const TensorMeta& self, const TensorMeta& source,
                      Size storage_offset, Sizes size, Sizes stride) {
  FAUX_CHECK(storage_offset >= 0, "storage_offset ", storage_offset,
             " is negative");
  TensorMeta layout = stride.empty()
                          ? Empty(size, self.options())
                          : EmptyStrided(size, stride, self.options());
  layout.offset = storage_offset;
  TensorMeta result = self;
  result.storage = source.storage;
  result.offset = storage_offset;
  const bool keeps_layout = size.equals(self.sizes) &&
                            (stride.empty() || stride.equals(self.strides));
  if (keeps_layout) {
    FAUX_CHECK(SpannedBytes(layout) <= source.storage.nbytes, "self needs ",
               SpannedBytes(layout), " bytes, but the storage has ",
               source.storage.nbytes);
    return result;
  }
  result.sizes = layout.sizes;
  result.strides = layout.strides;
  result.storage.nbytes = Max(source.storage.nbytes, SpannedBytes(result));
  return result;
}

TensorMeta SetWholeStorage(const TensorMeta& self, const TensorMeta& source) {
  return SetStorage(self, source, 0, {source.storage.nbytes / self.itemsize()},
                    {});
}

TensorMeta SetTensor(const TensorMeta& self, const TensorMeta& source) {
  return SetStorage(self, source, source.offset, source.sizes, source.strides);
}

TensorMeta SetEmpty(const TensorMeta& self) {
  TensorMeta result = Resized(self, {0});
  result.storage = {};
  result.offset = 0;
  return result;
}

bool IsSetTo(const TensorMeta& self, const TensorMeta& tensor) {
  return self.storage.id == tensor.storage.id && self.offset == tensor.offset &&
         self.sizes == tensor.sizes && self.strides == tensor.strides;
}

bool IsPinned(const TensorMeta& self) { return self.storage.pinned; }

TensorMeta PinMemory(const TensorMeta& self) {
  FAUX_CHECK(self.device.is_cpu(), "only CPU tensors can be pinned, not ",
             self.device);
  TensorMeta pinned = EmptyStrided(self.sizes, self.strides, self.options());
  CheckNoInternalOverlap(pinned);
  pinned.storage.pinned = true;
  return pinned;
}

// The out= form may fail after it has grown the storage of `source`.
void SourceIsWideEnough(const NamedCall& call) {
  if (call["source"].kind == Argument::Kind::kTensor &&
      !call["out"].is_none() &&
      call.tensor("self").itemsize() > call.tensor("source").itemsize()) {
    ThrowUnsupported({"self has wider elements than source"});
  }
}

FAUX_RULES(rules) {
  rules.Add("resize_", Resize);
  rules.Add("resize_as_", ResizeAs, {.devices = Devices::kCheckedByRule});
  rules.Add("set_.source_Storage_storage_offset", SetStorage);
  rules.Add("set_.source_Storage", SetWholeStorage);
  rules.Add("set_.source_Tensor", SetTensor);
  rules.Add("set_", SetEmpty);
  rules.Add("is_set_to", IsSetTo, {.devices = Devices::kCheckedByRule});
  rules.Add("is_pinned", IsPinned);
  rules.Add("_pin_memory", PinMemory);
  rules.ReadsData({"_local_scalar_dense"});

  rules.Describe("_local_scalar_dense",
                 {.values = ValueEffect::kReadsItem, .flops = NoFlops});
  rules.Describe("_pin_memory", {.values = ValueEffect::kCopiesFirstArgument});
  rules.Describe({"resize", "resize_", "resize_as", "resize_as_"},
                 {.values = ValueEffect::kResizes, .addresses_storage = true});
  rules.Describe({"set_", "set_data", "_resize_output", "_resize_output_",
                  "_copy_from_and_resize"},
                 {.addresses_storage = true});
  rules.Describe(
      "set", {.precondition = SourceIsWideEnough, .addresses_storage = true});
}

}  // namespace
}  // namespace faux::internal
