// The direct path: a call goes from metadata to metadata, with no tensor and no
// dispatcher. It gives what a call on fake tensors gives with autocast off.

#ifndef FAUX_INFER_DIRECT_H_
#define FAUX_INFER_DIRECT_H_

#include <string>

#include "infer/caller.h"
#include "infer/evaluate.h"
#include "infer/plan.h"
#include "meta_kernels/core/call.h"
#include "meta_kernels/core/inner_calls.h"

namespace faux::internal {

class DirectCaller : public Caller {
 public:
  virtual bool grad_enabled() const = 0;
  // Gives `results` the `requires_grad` that autograd would. False if it
  // cannot tell.
  virtual bool Differentiate(const Plan& plan,
                             c10::ArrayRef<Argument> arguments,
                             Results& results) const = 0;
  // Null where a user's rule takes the operator's calls.
  virtual const Plan* PlanOf(InnerOperator& op) const = 0;
  // For an error.
  virtual std::string Describe(const Plan& plan,
                               c10::ArrayRef<Argument> arguments) const = 0;

 protected:
  ~DirectCaller() = default;
};

inline bool IsFakeable(Device device) {
  return device.is_cpu() || device.is_cuda() || device.is_meta();
}

// Whether a fake tensor could have this metadata.
inline bool CanBeFake(const TensorMeta& tensor) {
  return IsFakeable(tensor.device) && IsCountable(tensor.sizes);
}

// For a plan that is `direct`, on inputs that a fake tensor could have. False
// for a call that needs tensors after all: one that writes to a tensor with a
// gradient, one with lazy bits or another layout, or one that a composite
// declines. Results have the `requires_grad` that autograd would give them.
bool EvaluateDirectly(const Plan& plan, c10::ArrayRef<Argument> arguments,
                      const DirectCaller& caller, Results& results);

// The same, for a caller that has seen the call to be ordinary, which spares
// two more passes over its arguments. It has tensors, all on the CPU or all on
// one GPU, with no lazy bit and no gradient, and has at most one list of them.
bool EvaluateOrdinaryCall(const Plan& plan, c10::ArrayRef<Argument> arguments,
                          const DirectCaller& caller, Results& results);

}  // namespace faux::internal

#endif  // FAUX_INFER_DIRECT_H_
