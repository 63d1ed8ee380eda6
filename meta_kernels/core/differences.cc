#include "meta_kernels/core/differences.h"

#include <algorithm>
#include <array>

#include "c10/util/StringUtil.h"

namespace faux::internal {

std::vector<MetaDifference> DifferencesOf(
    const TensorMeta& first, const TensorMeta& second,
    const ComparedFields& fields, absl::FunctionRef<bool(Size, Size)> equal) {
  std::vector<MetaDifference> found;
  const auto add = [&](const char* field, const auto& a, const auto& b,
                       DimVector dims = {}) {
    found.push_back({field, c10::str(a), c10::str(b), std::move(dims)});
  };
  const auto add_dims = [&](const char* field, Sizes a, Sizes b,
                            const auto& counts) {
    DimVector dims;
    for (int64_t dim = 0; dim < first.dim(); ++dim) {
      if (counts(dim) && !equal(a[dim], b[dim])) dims.push_back(dim);
    }
    if (!dims.empty()) add(field, a, b, dims);
  };
  const auto is = [&](int64_t dim, int64_t number) {
    return std::ranges::any_of(
        std::array{first.sizes[dim], second.sizes[dim]},
        [&](Size size) { return size.is_plain() && size == number; });
  };

  if (first.dim() != second.dim()) {
    add("sizes", Sizes(first.sizes), Sizes(second.sizes));
  } else {
    add_dims("sizes", first.sizes, second.sizes,
             [](int64_t /*dim*/) { return true; });
  }
  if (found.empty() && fields.layout) {
    bool empty = false;
    for (int64_t dim = 0; dim < first.dim(); ++dim) empty |= is(dim, 0);
    add_dims("strides", first.strides, second.strides, [&](int64_t dim) {
      return fields.idle_strides || (!empty && !is(dim, 1));
    });
    if ((fields.idle_offset || !empty) && !equal(first.offset, second.offset))
      add("offset", first.offset, second.offset);
    if (fields.storage_bytes && first.dtype == second.dtype &&
        !equal(first.storage.nbytes, second.storage.nbytes))
      add("storage_bytes", first.storage.nbytes, second.storage.nbytes);
  }
  if (first.dtype != second.dtype)
    add("dtype", DtypeName(first.dtype), DtypeName(second.dtype));
  if (first.device != second.device) add("device", first.device, second.device);
  const auto word = [](bool bit) { return bit ? "true" : "false"; };
  if (fields.lazy_bits && first.conj != second.conj)
    add("conj", word(first.conj), word(second.conj));
  if (fields.lazy_bits && first.neg != second.neg)
    add("neg", word(first.neg), word(second.neg));
  return found;
}

}  // namespace faux::internal
