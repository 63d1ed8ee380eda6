#include "meta_kernels/core/allocate.h"

#include <optional>

#include "base/check.h"
#include "meta_kernels/core/strides.h"
#include "meta_kernels/core/tensor_meta.h"
#include "symbolic/size.h"

namespace faux::internal {
namespace {

void CheckNotNegative(const char* name, Sizes values) {
  for (const Size value : values) {
    FAUX_CHECK(value >= 0, name, " must not be negative, but are ", values);
  }
}

// Not an initializer list, which would first clear the whole struct.
TensorMeta Unplaced(Sizes sizes, Options options) {
  TensorMeta tensor;
  tensor.sizes.Assign(sizes);
  tensor.device = options.device;
  tensor.dtype = options.dtype;
  return tensor;
}

}  // namespace

[[gnu::flatten]] TensorMeta Empty(Sizes sizes, Options options,
                                  MemoryFormat format) {
  CheckNotNegative("sizes", sizes);
  TensorMeta tensor = Unplaced(sizes, options);
  SetFormatStrides(sizes, format, tensor.strides);
  tensor.storage.nbytes = Product(sizes) * tensor.itemsize();
  return tensor;
}

[[gnu::flatten]] TensorMeta EmptyStrided(Sizes sizes, Sizes strides,
                                         Options options) {
  FAUX_CHECK(sizes.size() == strides.size(), "sizes ", sizes, " and strides ",
             strides, " differ in length");
  CheckNotNegative("sizes", sizes);
  CheckNotNegative("strides", strides);
  TensorMeta tensor = Unplaced(sizes, options);
  tensor.strides.Assign(strides);
  tensor.storage.nbytes = SpannedBytes(tensor);
  return tensor;
}

TensorMeta EmptyLike(const TensorMeta& like, Options options,
                     MemoryFormat format) {
  if (format != MemoryFormat::Preserve) {
    return Empty(like.sizes, options, format);
  }
  return EmptyStrided(like.sizes, PreservedStrides(like), options);
}

TensorMeta Resized(TensorMeta tensor, Sizes sizes,
                   std::optional<MemoryFormat> format) {
  if (!format && sizes.equals(tensor.sizes)) return tensor;
  CheckNotNegative("sizes", sizes);
  tensor.strides =
      FormatStrides(sizes, format.value_or(MemoryFormat::Contiguous));
  tensor.sizes = SizeVector(sizes);
  tensor.storage.nbytes = Max(tensor.storage.nbytes, SpannedBytes(tensor));
  return tensor;
}

}  // namespace faux::internal
