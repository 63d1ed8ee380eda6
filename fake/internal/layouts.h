// Calls that involve a tensor that is not a plain strided one.

#ifndef FAUX_FAKE_INTERNAL_LAYOUTS_H_
#define FAUX_FAKE_INTERNAL_LAYOUTS_H_

#include <string_view>

#include "c10/core/DispatchKeySet.h"
#include "fake/internal/stack.h"
#include "meta_kernels/core/release.h"

namespace faux::internal {

class Operator;

// Sparse, nested, quantized, mkldnn or named.
inline bool HasOtherLayout(c10::DispatchKeySet keys) {
  using c10::DispatchKey;
  constexpr c10::DispatchKeySet kOther =
      c10::DispatchKeySet({DispatchKey::Sparse, DispatchKey::SparseCsr,
                           DispatchKey::NestedTensor, DispatchKey::Quantized,
                           DispatchKey::MkldnnCPU}) |
      release::kNamedTensorKeys;
  return (keys.raw_repr() & kOther.raw_repr()) != 0;
}

// Such as "sparse" or "nested".
std::string_view OtherLayoutName(c10::DispatchKeySet keys);

// `keys` are those of all the inputs.
void RunOtherLayout(const Operator& op, c10::DispatchKeySet keys, Stack& stack);

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_LAYOUTS_H_
