// How the interfaces of LibTorch's releases differ. For their kernels, see
// rules/kernel_changes.h. No other part of the engine asks for the version.

#ifndef FAUX_META_KERNELS_CORE_RELEASE_H_
#define FAUX_META_KERNELS_CORE_RELEASE_H_

#include <string_view>

#include "c10/core/DispatchKeySet.h"
#include "c10/util/ThreadLocalDebugInfo.h"
#include "torch/headeronly/version.h"

static_assert(TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR >= 11,
              "Faux needs LibTorch 2.11 or later");

namespace faux::internal::release {

inline constexpr int kMinor = TORCH_VERSION_MINOR;

#if TORCH_VERSION_MINOR >= 14
inline constexpr c10::DispatchKeySet kNamedTensorKeys;

inline constexpr std::string_view kModeKindName = "FAUX_MODE";
inline constexpr c10::DebugInfoKind kModeKind(&kModeKindName);
#else
inline constexpr c10::DispatchKeySet kNamedTensorKeys(c10::DispatchKey::Named);

// Beyond the kinds that LibTorch defines.
// NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
inline constexpr auto kModeKind = static_cast<c10::DebugInfoKind>(0xFA);
#endif

}  // namespace faux::internal::release

#endif  // FAUX_META_KERNELS_CORE_RELEASE_H_
