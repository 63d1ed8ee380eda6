// Symbolic tensors carry a key above autograd, where composites have not yet
// decomposed. There the call gets its name for guards, and a composite of
// LibTorch that cannot take symbols gives way to one that can.

#ifndef FAUX_FAKE_SYMBOLIC_ENTRY_H_
#define FAUX_FAKE_SYMBOLIC_ENTRY_H_

#include "ATen/core/dispatch/Dispatcher.h"
#include "fake/internal/stack.h"

namespace faux::internal {

inline constexpr c10::DispatchKey kSymbolicKey =
    c10::DispatchKey::TESTING_ONLY_GenericWrapper;

// The key's fallback. It sees only the outermost call.
void EnterSymbolicCall(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                       Stack* stack);

}  // namespace faux::internal

#endif  // FAUX_FAKE_SYMBOLIC_ENTRY_H_
