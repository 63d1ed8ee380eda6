// Runs a call through a rule of meta_kernels, and wraps its results.

#ifndef FAUX_FAKE_INTERNAL_RUN_RULE_H_
#define FAUX_FAKE_INTERNAL_RUN_RULE_H_

#include "fake/internal/stack.h"

namespace faux::internal {

class Operator;

// Inputs change only once the rule has succeeded.
void RunPlannedRule(const Operator& op, Stack& stack);

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_RUN_RULE_H_
