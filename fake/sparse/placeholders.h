// The rule of an operator that exists only for tensors that are not strided. It
// names their layout, in `faux ops` and in the error for a call on dense ones.

#ifndef FAUX_FAKE_SPARSE_PLACEHOLDERS_H_
#define FAUX_FAKE_SPARSE_PLACEHOLDERS_H_

#include <cstddef>
#include <string_view>

#include "c10/core/ScalarType.h"
#include "fake/internal/stack.h"
#include "meta_kernels/core/registry.h"

namespace c10 {
class OperatorHandle;
}  // namespace c10

namespace faux::internal {

// `name` is like "to_mkldnn.out". Null for an operator on strided tensors.
const Rule* FindLayoutPlaceholder(const c10::OperatorHandle& op,
                                  std::string_view name);

// Such a rule has its layout for a name.
bool IsLayoutPlaceholder(const Rule& rule);

// A factory's dtype comes just before its layout, at `layout_index`.
inline bool AsksForQuantized(Values arguments, size_t layout_index) {
  return layout_index > 0 && arguments[layout_index - 1].isInt() &&
         c10::isQIntType(arguments[layout_index - 1].toScalarType());
}

}  // namespace faux::internal

#endif  // FAUX_FAKE_SPARSE_PLACEHOLDERS_H_
