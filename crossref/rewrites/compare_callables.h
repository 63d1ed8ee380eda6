// Runs a reference and what should replace it on copies of the same arguments.

#ifndef FAUX_CROSSREF_REWRITES_COMPARE_CALLABLES_H_
#define FAUX_CROSSREF_REWRITES_COMPARE_CALLABLES_H_

#include <optional>

#include "crossref/internal/compare.h"
#include "crossref/tolerance.h"
#include "crossref/values/run.h"

namespace faux::internal {

struct CallableChecks {
  CrossRefOptions metadata;
  std::optional<Tolerance> tolerance;
  // Of the arguments that require them.
  bool gradients = true;
};

// Metadata, values, the inputs afterwards, and gradients. Both start from the
// same random state, which is then put back. An operator runs below autograd
// first, and again above it for the gradients.
Verdict CompareCallables(const Callee& callee, Callable reference,
                         Callable candidate, Values arguments,
                         const CallableChecks& checks);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_REWRITES_COMPARE_CALLABLES_H_
