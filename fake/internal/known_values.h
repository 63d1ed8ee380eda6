// Small literals, such as torch.tensor(0.0), keep their values beside their
// fake storage, and so does what rules derive from them alone. Optimizers read
// their step counts that way.

#ifndef FAUX_FAKE_INTERNAL_KNOWN_VALUES_H_
#define FAUX_FAKE_INTERNAL_KNOWN_VALUES_H_

#include "ATen/core/Tensor.h"
#include "fake/internal/stack.h"
#include "fake/internal/tensor.h"

namespace faux::internal {

class Operator;

inline bool HasKnownValues(const c10::TensorImpl& tensor) {
  const c10::Storage& storage = tensor.unsafe_storage();
  return IsFake(tensor) && storage &&
         storage.unsafeGetStorageImpl()
                 ->_mutable_data_ptr_no_checks()
                 .get_context() != nullptr;
}

// Gives a new fake tensor the values of a real one, if it is small.
void RememberValues(const at::Tensor& fake, const at::Tensor& real);

// Forgets the values of the arguments that the call writes to.
void ForgetWrittenValues(const Operator& op, Values arguments);

// RunPlannedRule for a call with at least one input whose values are known.
void RunRuleOnKnownValues(const Operator& op, Stack& stack);

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_KNOWN_VALUES_H_
