// Presents boxed arguments to a rule, without heap use for common calls.

#ifndef FAUX_FAKE_INTERNAL_ARGUMENTS_H_
#define FAUX_FAKE_INTERNAL_ARGUMENTS_H_

#include <cstddef>

#include "c10/util/SmallVector.h"
#include "fake/internal/operator.h"
#include "fake/internal/stack.h"
#include "meta_kernels/core/call.h"

namespace faux::internal {

// The global switches, and the GPU of this thread's mode.
Environment CurrentEnvironment();

// Borrows from `values`, which must outlive it.
class UnboxedArguments {
 public:
  UnboxedArguments(const Plan& plan, Values values);
  UnboxedArguments(const UnboxedArguments&) = delete;
  UnboxedArguments& operator=(const UnboxedArguments&) = delete;

  Call call() const;

 private:
  void Reserve(const Plan& plan, Values values);
  void AddTensor(const c10::IValue& value);
  void UnboxList(Slot::Type type, Values items, Argument& argument);
  void Unbox(Slot::Type type, const c10::IValue& value, Argument& argument);

  // Arguments point into the others, which therefore never grow past Reserve.
  c10::SmallVector<Argument, 12> arguments_;
  c10::SmallVector<TensorMeta, 8> tensors_;
  c10::SmallVector<Size, 32> integers_;
  c10::SmallVector<Scalar, 4> scalars_;
  c10::SmallVector<double, 4> doubles_;
};

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_ARGUMENTS_H_
