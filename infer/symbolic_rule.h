// Runs a rule on symbolic sizes. A rule branches freely, for instance on
// whether a size is 1, so it runs for each case and the results are compared:
// a branch that changes nothing leaves no guard, and one that only a failing
// call would take becomes an assertion.

#ifndef FAUX_INFER_SYMBOLIC_RULE_H_
#define FAUX_INFER_SYMBOLIC_RULE_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "infer/caller.h"
#include "meta_kernels/core/call.h"

namespace faux::internal {

// That of the call's symbols, or null if it has none.
SymbolTable* TableOf(c10::ArrayRef<Argument> arguments);
SymbolTable* TableOf(const TensorMeta& tensor);

// The symbolic sizes and integers among them. It needs the table's lock.
std::vector<Expr> SizesOf(SymbolTable& table,
                          c10::ArrayRef<Argument> arguments);

using RuleRun = absl::FunctionRef<void(const Context&, Results&)>;

void RunOnSymbols(SymbolTable& table, const Caller& caller,
                  c10::ArrayRef<Argument> arguments, RuleRun rule,
                  Results& results);

}  // namespace faux::internal

#endif  // FAUX_INFER_SYMBOLIC_RULE_H_
