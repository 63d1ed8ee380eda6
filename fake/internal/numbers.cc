#include "fake/internal/numbers.h"

#include "base/check.h"
#include "fake/tensor/call_text.h"
#include "symbolic/node.h"

namespace faux::internal {

Expr ExprOfNumber(SymbolTable& table, const c10::IValue& number) {
  if (number.isInt()) return table.algebra().Integer(number.toInt());
  if (number.isBool()) return table.algebra().Truth(number.toBool());
  if (number.isDouble()) return table.algebra().Real(number.toDouble());
  if (number.isSymInt()) return ExprOf(table, *number.toSymInt().toSymNode());
  if (number.isSymBool())
    return ExprOf(table, *number.toSymBool().toSymNodeImpl());
  FAUX_CHECK_TYPE(number.isSymFloat(), DescribeValue(number),
                  " is not a number");
  return ExprOf(table, *number.toSymFloat().toSymNodeImpl());
}

c10::IValue NumberOf(SymbolTable& table, Expr expr) {
  const bool plain = expr->is_constant();
  if (expr->sort == Sort::kInteger) return SymIntOf(table, expr);
  if (expr->sort == Sort::kReal) {
    return plain ? c10::SymFloat(expr->real())
                 : c10::SymFloat(table.NodeOf(expr));
  }
  return plain ? c10::SymBool(expr->is_true())
               : c10::SymBool(table.NodeOf(expr));
}

}  // namespace faux::internal
