// The error of a patch whose target is not as Faux expects.

#ifndef FAUX_TORCH_PATCHES_CANNOT_APPLY_H_
#define FAUX_TORCH_PATCHES_CANNOT_APPLY_H_

#include <string_view>

#include "base/check.h"

namespace faux::internal {

// Going on would let real code run on fake tensors.
[[noreturn]] inline void ThrowCannotApply(std::string_view target,
                                          std::string_view why) {
  ThrowRuntimeError({"Faux cannot work with this LibTorch: its patch of ",
                     target, " does not apply, since ", why});
}

}  // namespace faux::internal

#endif  // FAUX_TORCH_PATCHES_CANNOT_APPLY_H_
