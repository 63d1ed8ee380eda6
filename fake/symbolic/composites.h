// Composites of LibTorch that read plain sizes, and so would specialize, have
// a form here that keeps the symbols.

#ifndef FAUX_FAKE_SYMBOLIC_COMPOSITES_H_
#define FAUX_FAKE_SYMBOLIC_COMPOSITES_H_

#include "ATen/core/dispatch/Dispatcher.h"
#include "fake/internal/stack.h"

namespace faux::internal {

bool HasSymbolicComposite(const c10::OperatorHandle& op);

// False, with the stack as it was, if LibTorch's own kernel is to run.
bool RunSymbolicComposite(const c10::OperatorHandle& op, Stack& stack);

// Where only hints or values would tell, it asserts that they are.
bool AreEqual(c10::SymIntArrayRef a, c10::SymIntArrayRef b);

// A copy of the whole storage, viewed as the tensor is.
at::Tensor CopyWithStrides(const at::Tensor& tensor);

}  // namespace faux::internal

#endif  // FAUX_FAKE_SYMBOLIC_COMPOSITES_H_
