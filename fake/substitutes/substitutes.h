// Finds the code of the substitute that an operator's record names.

#ifndef FAUX_FAKE_SUBSTITUTES_SUBSTITUTES_H_
#define FAUX_FAKE_SUBSTITUTES_SUBSTITUTES_H_

#include <string_view>

#include "fake/dispatch/operator.h"
#include "meta_kernels/core/substitute.h"

namespace faux::internal {

// By a name such as "aten::add.Tensor".
Substitutes SubstitutesFor(std::string_view name);

// Each gives the code of its own file's kinds, and null for the others.
SubstituteCode KeepingSymbols(Substitute kind);
SubstituteCode ReadingNoData(Substitute kind);
SubstituteCode ReadingLengths(Substitute kind);
SubstituteCode ProtectingRealTensors(Substitute kind);

// These go along a dimension whose length LibTorch's kernels need as a number.
MaybeResults Istft(const Operator& op, Values arguments);
MaybeResults Quantile(const Operator& op, Values arguments);
MaybeResults Recurrent(const Operator& op, Values arguments);
MaybeResults Stft(const Operator& op, Values arguments);

// These make a tensor whose sizes LibTorch's kernels need as numbers.
MaybeResults AffineGrid(const Operator& op, Values arguments);
MaybeResults BlockDiag(const Operator& op, Values arguments);
MaybeResults Eye(const Operator& op, Values arguments);
MaybeResults Factory(const Operator& op, Values arguments);
MaybeResults Randperm(const Operator& op, Values arguments);

// Follows the calls that the operator's record lists, on tensors.
MaybeResults MakeInnerCalls(const Operator& op, Values arguments);

// The results of an operator such as "aten::slice.Tensor".
Stack Called(std::string_view name, Stack arguments);

}  // namespace faux::internal

#endif  // FAUX_FAKE_SUBSTITUTES_SUBSTITUTES_H_
