// Composites of LibTorch that read plain sizes, and so would specialize, have
// a form here that keeps the symbols.

#ifndef FAUX_FAKE_SUBSTITUTES_SYMBOLIC_COMPOSITES_H_
#define FAUX_FAKE_SUBSTITUTES_SYMBOLIC_COMPOSITES_H_

#include "fake/tensor/stack.h"

namespace faux::internal {

// Where only hints or values would tell, it asserts that they are.
bool AreEqual(c10::SymIntArrayRef a, c10::SymIntArrayRef b);

// A copy of the whole storage, viewed as the tensor is.
at::Tensor CopyWithStrides(const at::Tensor& tensor);

}  // namespace faux::internal

#endif  // FAUX_FAKE_SUBSTITUTES_SYMBOLIC_COMPOSITES_H_
