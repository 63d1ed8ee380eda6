// How the interfaces of LibTorch's releases differ. For their kernels, see
// meta_kernels/rules/kernel_changes.h. A device profile, cuBLAS's workspaces
// and torch_patches/keys.h also ask for the version.

#ifndef FAUX_BASE_RELEASE_H_
#define FAUX_BASE_RELEASE_H_

#include <array>
#include <string>

#include "c10/core/DispatchKeySet.h"
#include "torch/headeronly/version.h"

static_assert(TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR >= 11,
              "Faux needs LibTorch 2.11 or later");

namespace faux::internal::release {

inline constexpr int kMinor = TORCH_VERSION_MINOR;
inline constexpr std::array kTestedMinors = {11, 14, 16};

// What is unchecked or switched off on that release. Empty for a tested one.
std::string NoticeFor(int minor);

#if TORCH_VERSION_MINOR >= 14
inline constexpr c10::DispatchKeySet kNamedTensorKeys;
#else
inline constexpr c10::DispatchKeySet kNamedTensorKeys(c10::DispatchKey::Named);
#endif

}  // namespace faux::internal::release

#endif  // FAUX_BASE_RELEASE_H_
