// Puts a kernel for each operator on the Fake dispatch key, which hands calls
// to the innermost mode.

#ifndef FAUX_FAKE_DISPATCH_HOOK_H_
#define FAUX_FAKE_DISPATCH_HOOK_H_

#include <string_view>
#include <vector>

#include "fake/dispatch/operator.h"

namespace faux::internal {

// Hooks all operators defined so far. Cheap when there are no new ones. Throws
// c10::Error, at each call, if one of the patches does not apply.
void InstallHook();

// `name` is like "aten::add.Tensor"; "aten::" may be left out, and ".default"
// added. Throws c10::ValueError if there is no such operator.
Operator& FindOperator(std::string_view name);

// The same for the direct path, which makes no tensor. It hooks no other
// operator and applies no patch, which would take most of a first call's time.
Operator& FindOperatorAlone(std::string_view name);

// Of a name such as "aten::add".
std::vector<const Operator*> OverloadsOf(std::string_view name);

// In the order of their names.
std::vector<const Operator*> AllOperators();

}  // namespace faux::internal

#endif  // FAUX_FAKE_DISPATCH_HOOK_H_
