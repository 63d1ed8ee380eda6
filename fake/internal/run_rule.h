// Runs a call through a rule of meta_kernels, and wraps its results.

#ifndef FAUX_FAKE_INTERNAL_RUN_RULE_H_
#define FAUX_FAKE_INTERNAL_RUN_RULE_H_

#include <span>

#include "fake/internal/stack.h"
#include "meta_kernels/core/call.h"

namespace faux::internal {

class Operator;

// Inputs change only once the rule has succeeded.
void RunPlannedRule(const Operator& op, Stack& stack);

// The same for an operator that returns just tensors. False, with nothing
// changed, where RunPlannedRule would raise an error.
bool TryPlannedRule(const Operator& op, const Call& call,
                    std::span<at::Tensor> tensors);

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_RUN_RULE_H_
