// Puts a kernel for each operator on the Fake dispatch key, which hands calls
// to the innermost mode.

#ifndef FAUX_FAKE_INTERNAL_HOOK_H_
#define FAUX_FAKE_INTERNAL_HOOK_H_

#include <string_view>
#include <vector>

#include "ATen/core/stack.h"
#include "c10/core/DispatchKeySet.h"

namespace faux::internal {

class Operator;

// Modes include this key, and hooked operators fall through it. The others stop
// there and get hooked, which the dispatcher forbids while it announces them.
inline constexpr c10::DispatchKey kUnhookedOperatorKey =
    c10::DispatchKey::TESTING_ONLY_GenericMode;

// Hooks all operators defined so far. Cheap when there are no new ones.
void InstallHook();

// `name` is like "aten::add.Tensor"; "aten::" may be left out, and ".default"
// added. Throws c10::ValueError if there is no such operator.
Operator& FindOperator(std::string_view name);

// Of a name such as "aten::add".
std::vector<const Operator*> OverloadsOf(std::string_view name);

// In the order of their names.
std::vector<const Operator*> AllOperators();

// Continues a call with the kernels below the hook.
void PassOn(const Operator& op, c10::DispatchKeySet keys,
            torch::jit::Stack& stack);

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_HOOK_H_
