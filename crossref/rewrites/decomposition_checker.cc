#include "crossref/rewrites/decomposition_checker.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "c10/core/InferenceMode.h"
#include "crossref/internal/checker.h"
#include "crossref/rewrites/compare_callables.h"
#include "fake/dispatch/autograd_engine.h"
#include "fake/tensor/call_text.h"

namespace faux::internal {

namespace {

constexpr const char* kNoDecomposition = "it has no decomposition";

}  // namespace

DecompositionChecker::DecompositionChecker(Decompositions table,
                                           DecompositionOptions options)
    : table_(std::move(table)), options_(std::move(options)) {
  for (const auto& [name, tolerance] : options_.tolerances) {
    tolerances_[&FindOperator(name)] = tolerance;
  }
}

void DecompositionChecker::Around(const Operator& op, Stack& stack,
                                  absl::FunctionRef<void(Stack&)> real) {
  if (RunningDecomposition::Includes(op)) return real(stack);
  const auto entry = table_.find(&op);
  if (entry == table_.end()) {
    report_.Record(op, NotCompared(kNoDecomposition));
    return real(stack);
  }
  const Values arguments = torch::jit::last(stack, op.plan().arguments.size());
  Verdict verdict = IsTraced(arguments)
                        ? NotCompared("PyTorch is tracing it on symbols")
                        : Judge(op, entry->second, arguments);
  for (Finding& finding : verdict.findings) {
    finding.check = "decomposition";
    finding.call = DescribeCall(op.schema(), arguments);
    if (IsInBackward()) finding.phase = Phase::kBackward;
  }
  report_.Record(op, std::move(verdict));
  real(stack);
}

Verdict DecompositionChecker::Judge(const Operator& op,
                                    const Decomposition& decomposition,
                                    Values arguments) const {
  const RunningDecomposition running(op);
  const auto tolerance = tolerances_.find(&op);
  const c10::impl::LocalDispatchKeySet in_mode =
      c10::impl::tls_local_dispatch_key_set();
  bool recurse = options_.recurse;
  const auto candidate = [&](Stack& stack) {
    if (!std::exchange(recurse, false)) return decomposition(stack);
    const c10::impl::ForceDispatchKeyGuard watched(in_mode);
    decomposition(stack);
  };
  return CompareCallables(
      op, [&](Stack& stack) { op.handle().callBoxed(stack); }, candidate,
      arguments,
      {.metadata = {.check_strides = options_.check_strides,
                    .check_aliasing = options_.check_aliasing},
       .tolerance = tolerance == tolerances_.end()
                        ? std::nullopt
                        : std::optional(tolerance->second),
       .gradients = options_.check_gradients && !op.plan().writes &&
                    op.HasDerivative() && !IsInBackward() &&
                    !c10::InferenceMode::is_enabled()});
}

std::vector<std::string> DecompositionChecker::missing() const {
  std::vector<std::string> names;
  for (const Skipped& skipped : report().skipped) {
    if (skipped.reason == kNoDecomposition) names.push_back(skipped.op);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace faux::internal
