// Runs a rule on symbolic sizes. A rule branches freely, for instance on
// whether a size is 1, so it runs for each case and the results are compared:
// a branch that changes nothing leaves no guard, and one that only a failing
// call would take becomes an assertion.

#ifndef FAUX_FAKE_SYMBOLIC_SYMBOLIC_RULE_H_
#define FAUX_FAKE_SYMBOLIC_SYMBOLIC_RULE_H_

#include "absl/functional/function_ref.h"
#include "meta_kernels/core/call.h"

namespace faux::internal {

class SymbolTable;

// That of the call's symbols, or null if it has none.
SymbolTable* TableOf(const Call& call);
SymbolTable* TableOf(const TensorMeta& tensor);

void RunOnSymbols(SymbolTable& table, absl::FunctionRef<void(Results&)> rule,
                  Results& results);

}  // namespace faux::internal

#endif  // FAUX_FAKE_SYMBOLIC_SYMBOLIC_RULE_H_
