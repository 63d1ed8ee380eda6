// Keeps known values up to date across a call, and answers from them.

#ifndef FAUX_FAKE_VALUES_FOLLOW_CALL_H_
#define FAUX_FAKE_VALUES_FOLLOW_CALL_H_

#include "absl/functional/function_ref.h"
#include "fake/internal/stack.h"

namespace faux::internal {

class Operator;

// RunPlannedRule for a call that has an input with contents, or that makes
// values of its own. Those count only with `from_constants`.
void RunRuleWithValues(const Operator& op, bool from_constants, Stack& stack);

// For a kernel whose work on fake tensors may only stand in for the real work:
// what it writes and what it makes is unknown afterwards.
void RunOpaque(const Operator& op, Stack& stack, absl::FunctionRef<void()> run);

}  // namespace faux::internal

#endif  // FAUX_FAKE_VALUES_FOLLOW_CALL_H_
