// Runs a call through a kernel that works on tensors: a composite of LibTorch,
// a third party's Meta kernel, or a user's rule. If the kernel fails, the
// metadata of its arguments is put back.

#ifndef FAUX_FAKE_DISPATCH_RUN_KERNEL_H_
#define FAUX_FAKE_DISPATCH_RUN_KERNEL_H_

#include "absl/functional/function_ref.h"
#include "c10/core/DispatchKeySet.h"
#include "fake/dispatch/operator.h"
#include "fake/tensor/stack.h"

namespace faux::internal {

void RunComposite(const Operator& op, Stack& stack);

// For a composite that autograd is about to run, above the hook.
void RunScreened(const Operator& op, Stack& stack,
                 absl::FunctionRef<void()> run);

void RunThirdParty(const Operator& op, Stack& stack);

// The newest that is not already running on this thread, or null.
Operator::UserRule NextUserRule(const Operator& op);

void RunUserRule(const Operator& op, const c10::KernelFunction& rule,
                 c10::DispatchKeySet keys, Stack& stack);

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

// Whether this thread is inside RunThirdParty or RunUserRule.
bool IsInStandIn();

}  // namespace faux::internal

#endif  // FAUX_FAKE_DISPATCH_RUN_KERNEL_H_
