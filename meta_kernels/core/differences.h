// The one comparator of metadata. Its callers choose the fields, and say when
// two symbolic sizes count as equal.

#ifndef FAUX_META_KERNELS_CORE_DIFFERENCES_H_
#define FAUX_META_KERNELS_CORE_DIFFERENCES_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "meta_kernels/core/dims.h"
#include "meta_kernels/core/tensor_meta.h"

namespace faux::internal {

// Rank, sizes, dtype and device always count.
struct ComparedFields {
  // The strides and the offset that address an element.
  bool layout = true;
  // Those that address none: of a size of 1, or of an empty tensor.
  bool idle_strides = false;
  bool idle_offset = false;
  bool storage_bytes = false;
  bool lazy_bits = true;
};

struct MetaDifference {
  // Such as "sizes" or "dtype"; docs/reference/formats.md lists them.
  const char* field;
  // The whole field of each tensor.
  std::string first;
  std::string second;
  // Where two lists of one length differ.
  DimVector dims;
};

// Layouts are compared only if the sizes agree.
std::vector<MetaDifference> DifferencesOf(
    const TensorMeta& first, const TensorMeta& second,
    const ComparedFields& fields,
    absl::FunctionRef<bool(Size, Size)> equal = std::equal_to<Size>());

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_CORE_DIFFERENCES_H_
