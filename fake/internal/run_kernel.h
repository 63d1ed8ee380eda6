// Runs a call through a kernel that works on tensors: a composite of LibTorch,
// a third party's Meta kernel, or a user's rule. If the kernel fails, the
// metadata of its arguments is put back.

#ifndef FAUX_FAKE_INTERNAL_RUN_KERNEL_H_
#define FAUX_FAKE_INTERNAL_RUN_KERNEL_H_

#include "absl/functional/function_ref.h"
#include "c10/core/DispatchKeySet.h"
#include "fake/internal/preconditions.h"
#include "fake/internal/stack.h"

namespace faux::internal {

class Operator;

void RunComposite(const Operator& op, Stack& stack);

// For a composite that autograd is about to run, above the hook.
void RunScreened(const Operator& op, Stack& stack,
                 absl::FunctionRef<void()> run);

void RunForeign(const Operator& op, Stack& stack);

// False if each of the operator's user rules is already running.
bool RunUserRule(const Operator& op, c10::DispatchKeySet keys, Stack& stack);

// How torch.library.register_fake kernels are reached. They go before a third
// party's Meta kernel.
struct FakeKernels {
  bool (*has)(const Operator& op);
  // False if the operator has none.
  bool (*run)(const Operator& op, Stack& stack);
};

// `kernels` must live as long as the process.
void SetFakeKernels(const FakeKernels* kernels);

bool HasFakeKernel(const Operator& op);

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_RUN_KERNEL_H_
