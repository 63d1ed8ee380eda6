// Between boxed numbers and a table's expressions.

#ifndef FAUX_FAKE_INTERNAL_NUMBERS_H_
#define FAUX_FAKE_INTERNAL_NUMBERS_H_

#include "ATen/core/ivalue.h"
#include "symbolic/symbol_table.h"

namespace faux::internal {

Expr ExprOfNumber(SymbolTable& table, const c10::IValue& number);
c10::IValue NumberOf(SymbolTable& table, Expr expr);

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_NUMBERS_H_
