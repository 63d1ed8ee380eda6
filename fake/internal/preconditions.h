// What some of LibTorch's composite kernels assume without a check. On other
// input they crash, or loop as long as a size that only a fake tensor can have.

#ifndef FAUX_FAKE_INTERNAL_PRECONDITIONS_H_
#define FAUX_FAKE_INTERNAL_PRECONDITIONS_H_

#include "ATen/core/function_schema.h"
#include "fake/internal/stack.h"

namespace faux::internal {

struct NamedArguments {
  const c10::FunctionSchema& schema;
  Values values;
};

// Throws if the kernel must not run.
using Precondition = void (*)(const NamedArguments&);

// Null for most operators.
Precondition PreconditionOf(const c10::FunctionSchema& schema);

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_PRECONDITIONS_H_
