#include "fake/symbolic/entry.h"

#include "fake/symbolic/plain_kernels.h"
#include "fake/symbolic/symbol_table.h"

namespace faux::internal {

void EnterSymbolicCall(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                       Stack* stack) {
  keys = keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kSymbolicKey);
  // The calls of a backward pass count as outermost.
  if (op.operator_name().name == "aten::_backward") {
    return op.redispatchBoxed(keys, stack);
  }
  const c10::impl::ExcludeDispatchKeyGuard outermost(kSymbolicKey);
  const OperatorScope scope(op.operator_name());
  SpecializeIfRefused(*stack, op.schema().arguments().size(),
                      [&] { op.redispatchBoxed(keys, stack); });
}

}  // namespace faux::internal
