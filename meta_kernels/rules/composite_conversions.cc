// The calls that composites make to convert a tensor, or to see that they need
// not.

#include "meta_kernels/core/inner_calls.h"
#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"

namespace faux::internal {

namespace {

using Format = std::optional<MemoryFormat>;

// The schemas of `to` differ only in how they name these.
struct Target {
  std::optional<Dtype> dtype;
  std::optional<c10::Layout> layout;
  std::optional<Device> device;
  std::optional<bool> pin_memory;
};

TensorMeta To(const InnerCalls& inner, const TensorMeta& self, const Target& to,
              bool non_blocking, bool copy, Format format) {
  const bool fits =
      !copy && to.dtype.value_or(self.dtype) == self.dtype &&
      to.device.value_or(self.device) == self.device &&
      (format.value_or(MemoryFormat::Preserve) == MemoryFormat::Preserve ||
       inner.Holds([&] { return self.suggest_memory_format() == format; }));
  if (fits) return Itself(self);
  return inner.Call<"_to_copy">(self, to.dtype, to.layout, to.device,
                                to.pin_memory, non_blocking, format);
}

TensorMeta ToDtypeSteps(const InnerCalls& inner, const TensorMeta& self,
                        Dtype dtype, bool non_blocking, bool copy,
                        Format format) {
  return To(inner, self, {.dtype = dtype}, non_blocking, copy, format);
}

TensorMeta ToDevice(const InnerCalls& inner, const TensorMeta& self,
                    Device device, Dtype dtype, bool non_blocking, bool copy,
                    Format format) {
  return To(inner, self, {.dtype = dtype, .device = device}, non_blocking, copy,
            format);
}

TensorMeta ToOptions(const InnerCalls& inner, const TensorMeta& self,
                     std::optional<Dtype> dtype, std::optional<int64_t> layout,
                     std::optional<Device> device,
                     std::optional<bool> pin_memory, bool non_blocking,
                     bool copy, Format format) {
  // The direct path takes no other layout.
  const auto strided = layout ? std::optional(c10::kStrided) : std::nullopt;
  return To(inner, self, {dtype, strided, device, pin_memory}, non_blocking,
            copy, format);
}

TensorMeta TypeAs(const InnerCalls& inner, const TensorMeta& self,
                  const TensorMeta& other) {
  return To(inner, self, {other.dtype, c10::kStrided, other.device},
            /*non_blocking=*/false, /*copy=*/false, std::nullopt);
}

TensorMeta ContiguousSteps(const InnerCalls& inner, const TensorMeta& self,
                           MemoryFormat format) {
  inner.DeclineUnless(format != MemoryFormat::Preserve);
  if (inner.Holds([&] { return self.is_contiguous(format); }))
    return Itself(self);
  return inner.Call<"clone">(self, format);
}

TensorMeta InactiveDropout(const InnerCalls& inner, const TensorMeta& input,
                           double p, bool train) {
  inner.DeclineUnless(p == 0 || (!train && p > 0 && p <= 1));
  return Itself(input);
}

// The exporter puts one before each conversion.
void AssertMetadata(const InnerCalls& inner, const TensorMeta& tensor,
                    std::optional<Sizes> sizes, std::optional<Sizes> strides,
                    std::optional<Dtype> dtype, std::optional<Device> device) {
  inner.DeclineUnless(dtype.value_or(tensor.dtype) == tensor.dtype &&
                      device.value_or(tensor.device) == tensor.device);
  if (sizes) inner.Expect([&] { return sizes->equals(tensor.sizes); });
  if (strides) inner.Expect([&] { return strides->equals(tensor.strides); });
}

FAUX_RULES(rules) {
  rules.Decompose("to.dtype", ToDtypeSteps);
  rules.Decompose("to.device", ToDevice);
  rules.Decompose("to.dtype_layout", ToOptions);
  rules.Decompose("type_as", TypeAs);
  rules.Decompose("contiguous", ContiguousSteps);
  rules.Decompose("dropout", InactiveDropout);
  rules.Decompose("_assert_tensor_metadata", AssertMetadata);
  rules.Replace({"_assert_tensor_metadata"}, Substitute::kAssertMetadata);
  rules.Replace({"_has_compatible_shallow_copy_type"},
                Substitute::kCanTakeData);
  rules.Replace({"item"}, Substitute::kItem);
}

}  // namespace

}  // namespace faux::internal
