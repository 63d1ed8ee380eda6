#include "fake/internal/tensor_info.h"

#include "base/check.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"
#include "meta_kernels/core/strides.h"

namespace faux::internal {

namespace {

void CheckNotNegative(const char* name, Sizes values) {
  for (const Size value : values) {
    FAUX_CHECK_VALUE(
        value.is_plain()
            ? value >= 0
            : value.sym().sym_ge(0).expect_true(__FILE__, __LINE__),
        "a tensor's ", name, " must not be negative, but ", value, " is");
  }
}

// As SpannedBytes, but with no branch on whether the tensor is empty.
Size ReachedBytes(const TensorMeta& meta) {
  Size last = meta.offset;
  Size any = 1;
  for (int64_t dim = 0; dim < meta.dim(); ++dim) {
    last += (meta.sizes[dim] - 1) * meta.strides[dim];
    any *= Min(meta.sizes[dim], 1);
  }
  return any * (last + 1) * meta.itemsize();
}

}  // namespace

void ReadAnyInfo(const TensorInfo& info, TensorMeta& meta) {
  FAUX_CHECK_VALUE(
      static_cast<uint8_t>(info.dtype) < static_cast<uint8_t>(Dtype::Undefined),
      "a tensor needs a dtype");
  if (c10::isQIntType(info.dtype))
    ThrowUnsupported({"quantized tensors are not supported"});
  ReadKind(info, meta);
  meta.sizes.Assign(AsSizes(info.sizes));
  meta.strides.Assign(AsSizes(info.strides));
  meta.offset = Size(info.offset);
  CheckNotNegative("sizes", meta.sizes);
  CheckNotNegative("strides", meta.strides);
  CheckNotNegative("offset", meta.offset);
  if (meta.strides.empty()) meta.strides = FormatStrides(meta.sizes);
  FAUX_CHECK_VALUE(meta.sizes.size() == meta.strides.size(), "sizes ",
                   Sizes(meta.sizes), " and strides ", Sizes(meta.strides),
                   " differ in length");
  meta.storage.nbytes =
      info.storage_bytes ? Size(*info.storage_bytes) : ReachedBytes(meta);
  CheckNotNegative("storage size", meta.storage.nbytes);
}

Value ValueOf(const c10::IValue& value,
              absl::FunctionRef<uint64_t(const c10::Storage&)> id_of) {
  if (value.isTensorList() || value.isOptionalTensorList()) {
    Value::List list;
    for (const c10::IValue& item : value.toListRef())
      list.push_back(ValueOf(item, id_of));
    return list;
  }
  if (!value.isTensor()) return value;
  const at::Tensor& tensor = value.toTensor();
  if (!tensor.defined()) return {};
  if (HasOtherLayout(tensor.key_set())) {
    ThrowUnsupported({"a TensorInfo cannot describe ", DescribeValue(value)});
  }
  return Value(InfoMaker{MetaOf(tensor), id_of(tensor.storage())});
}

}  // namespace faux::internal
