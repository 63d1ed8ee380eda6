#include "fake/symbolic/entry.h"

#include <optional>

#include "fake/symbolic/composites.h"
#include "fake/symbolic/plain_kernels.h"
#include "fake/symbolic/symbol_table.h"

namespace faux::internal {

void EnterSymbolicCall(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                       Stack* stack) {
  keys =
      keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kSymbolicKey);
  // The calls of a backward pass count as outermost.
  std::optional<OperatorScope> scope;
  if (op.operator_name().name != "aten::_backward")
    scope.emplace(op.operator_name());
  // Autocast calls the operator again. The other composites have derivatives of
  // their own, and give way only at the hook.
  const bool decomposes_next =
      !keys.has_any(c10::autocast_dispatch_keyset) &&
      HasSymbolicComposite(op) &&
      op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd);
  if (decomposes_next && RunSymbolicComposite(op, *stack)) return;
  SpecializeIfRefused(*stack, op.schema().arguments().size(),
                      [&] { op.redispatchBoxed(keys, stack); });
}

}  // namespace faux::internal
