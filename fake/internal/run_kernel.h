// Runs a call through a kernel that works on tensors: a composite of LibTorch,
// a third party's Meta kernel, or a user's rule. If the kernel fails, the
// metadata of its arguments is put back.

#ifndef FAUX_FAKE_INTERNAL_RUN_KERNEL_H_
#define FAUX_FAKE_INTERNAL_RUN_KERNEL_H_

#include "c10/core/DispatchKeySet.h"
#include "fake/internal/stack.h"

namespace faux::internal {

class Operator;

void RunComposite(const Operator& op, Stack& stack);

void RunForeign(const Operator& op, Stack& stack);

// False if each of the operator's user rules is already running.
bool RunUserRule(const Operator& op, c10::DispatchKeySet keys, Stack& stack);

// Offers third-party calls to `run` before their Meta kernel. It returns false
// to decline. This is how torch.library.register_fake kernels are reached.
void SetForeignKernelRunner(bool (*run)(const Operator& op, Stack& stack));

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_RUN_KERNEL_H_
