// A thread's ThreadLocalDebugInfo is a stack that others
// share: LibTorch's profiler, for one, must find its entry on top. So the modes
// that users start stay beneath the entries of others, and leave from anywhere.

#ifndef FAUX_TORCH_PATCHES_MODE_CHAIN_H_
#define FAUX_TORCH_PATCHES_MODE_CHAIN_H_

#include <memory>

#include "c10/util/ThreadLocalDebugInfo.h"

namespace faux::internal {

// It becomes the innermost entry of kModeKind.
void InsertIntoChain(std::shared_ptr<c10::DebugInfoBase> entry);

// Entries are told apart by their owner, since one mode may have several.
void RemoveFromChain(const std::shared_ptr<c10::DebugInfoBase>& entry);

}  // namespace faux::internal

#endif  // FAUX_TORCH_PATCHES_MODE_CHAIN_H_
