// A real call whose tensors are kept, so that values can be compared.

#ifndef FAUX_CROSSREF_VALUES_RUN_H_
#define FAUX_CROSSREF_VALUES_RUN_H_

#include <functional>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "crossref/internal/literals.h"
#include "crossref/internal/outcome.h"

namespace faux::internal {

struct Run {
  bool raised() const { return outcome.raised(); }

  // As they are after the call.
  Stack arguments;
  Stack results;
  Outcome outcome;
};

// Replaces the arguments, which are all of the stack, with the results.
using Callable = absl::FunctionRef<void(Stack&)>;

Run Perform(Callable call, Stack arguments);

Run RunOperator(const Operator& op, Stack arguments);

std::vector<at::Tensor> TensorsIn(Values values);

// A backward pass from the run's results and inputs that have a history. Its
// results are the gradients of `leaves`, with zeros for unused ones. The
// incoming gradients depend on sizes and dtypes alone, and have `layout`.
Run Differentiate(const Run& forward, const std::vector<at::Tensor>& leaves,
                  std::optional<Layout> layout = std::nullopt);

// Those of the arguments that require gradients.
std::vector<at::Tensor> LeavesOf(Values arguments);

// Whether a backward pass failed only because nobody wrote it.
bool LacksDerivative(const Outcome& backward);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_VALUES_RUN_H_
