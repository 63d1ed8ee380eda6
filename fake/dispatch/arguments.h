// Presents boxed arguments to a rule or a precondition.

#ifndef FAUX_FAKE_DISPATCH_ARGUMENTS_H_
#define FAUX_FAKE_DISPATCH_ARGUMENTS_H_

#include "fake/dispatch/operator.h"
#include "fake/tensor/stack.h"
#include "infer/argument_list.h"

namespace faux::internal {

// Borrows from `values`, which must outlive it.
class UnboxedArguments {
 public:
  UnboxedArguments(const Plan& plan, Values values);

  c10::ArrayRef<Argument> get() const { return arguments_; }
  std::span<TensorMeta> tensors() { return list_.tensors(); }

 private:
  ArgumentList list_;
  c10::ArrayRef<Argument> arguments_;
};

// The other way.
Stack BoxedArguments(const Plan& plan, c10::ArrayRef<Argument> arguments,
                     absl::FunctionRef<at::Tensor(const TensorMeta&)> tensor_of,
                     absl::FunctionRef<Size(Size)> size_of);

void CheckPrecondition(const Operator& op, Values arguments);

}  // namespace faux::internal

#endif  // FAUX_FAKE_DISPATCH_ARGUMENTS_H_
