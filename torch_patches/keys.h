// The dispatch keys and the slot of thread state that Faux borrows. LibTorch
// has none to spare for a library.

#ifndef FAUX_TORCH_PATCHES_KEYS_H_
#define FAUX_TORCH_PATCHES_KEYS_H_

#include <string_view>

#include "base/release.h"
#include "c10/core/DispatchKeySet.h"
#include "c10/util/ThreadLocalDebugInfo.h"

namespace faux::internal {

// It lies above autograd, so a call outside any mode can enter one before a
// composite allocates real temporaries. Fake tensors carry it, and modes
// exclude it, so it costs nothing inside one.
inline constexpr c10::DispatchKey kEntryKey = c10::DispatchKey::DeferredInit;

// New operators stop here to be hooked, which the dispatcher forbids while it
// announces them. It also screens composites that never reach the hook, and
// takes a common call to its rule when autograd has nothing to record. Modes
// include it, and most operators fall through it.
inline constexpr c10::DispatchKey kUnhookedOperatorKey =
    c10::DispatchKey::TESTING_ONLY_GenericMode;

// Tensors with symbolic sizes carry it. It lies above autograd, so a guard can
// name the composite that caused it, and a substitute can take its place.
inline constexpr c10::DispatchKey kSymbolicKey =
    c10::DispatchKey::TESTING_ONLY_GenericWrapper;

// The hook has a kernel for each operator on the Fake key, since later releases
// own its fallback.
inline constexpr c10::DispatchKeySet kFakeTensorKeys({c10::DispatchKey::Fake,
                                                      kEntryKey});

// The current mode lives in ThreadLocalDebugInfo, since the threads of autograd
// inherit that.
#if TORCH_VERSION_MINOR >= 14
// Its address is the kind, so the process has one.
extern const std::string_view kModeKindName;
inline constexpr c10::DebugInfoKind kModeKind(&kModeKindName);
#else
// Beyond the kinds that LibTorch defines.
// NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
inline constexpr auto kModeKind = static_cast<c10::DebugInfoKind>(0xFA);
#endif

}  // namespace faux::internal

#endif  // FAUX_TORCH_PATCHES_KEYS_H_
