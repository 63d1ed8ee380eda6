// Values that are one of two, as data decides. Sizes and strides that differ
// become bounded unknowns, and each tensor has a storage of its own.

#ifndef FAUX_FAKE_INTERNAL_EITHER_H_
#define FAUX_FAKE_INTERNAL_EITHER_H_

#include "fake/tensor/stack.h"
#include "symbolic/symbol_table.h"

namespace faux::internal {

// Throws c10::Error if the two differ in dtype, device or rank. With no table,
// any other difference raises DataDependentError.
Stack EitherOf(SymbolTable* table, Values first, Values second);

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_EITHER_H_
