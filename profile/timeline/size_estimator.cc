#include "profile/timeline/size_estimator.h"

#include <cstdint>
#include <optional>

#include "symbolic/node.h"
#include "symbolic/symbol_table.h"

namespace faux::internal {

int64_t SizeEstimator::operator()(const c10::SymInt& size) {
  if (const std::optional<int64_t> plain = size.maybe_as_int()) return *plain;
  const SymbolicNode* node = SymbolicNode::Find(*size.toSymNodeImplUnowned());
  std::optional<int64_t> bound;
  if (node != nullptr) {
    SymbolTable& table = node->table();
    const auto lock = table.Lock();
    if (const Expr hint = table.Hint(node->expr())) {
      used_hint_ = true;
      return hint->value;
    }
    bound = Interval::Finite(table.facts().Range(node->Current()).high);
  }
  (bound ? used_bound_ : found_no_bound_) = true;
  return bound.value_or(0);
}

}  // namespace faux::internal
