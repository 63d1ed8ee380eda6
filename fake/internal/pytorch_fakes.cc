#include "fake/internal/pytorch_fakes.h"

#include "fake/internal/tensor.h"
#include "meta_kernels/core/check.h"

namespace faux::internal {
namespace {

using c10::DispatchKey;

bool AnyArgument(const Operator& op, const Stack& stack,
                 bool (*matches)(const c10::TensorImpl&)) {
  bool any = false;
  ForEachTensor(torch::jit::last(stack, op.schema().arguments().size()),
                [&](const at::Tensor& tensor) {
                  any |= matches(*tensor.unsafeGetTensorImpl());
                });
  return any;
}

}  // namespace

bool IsFakeOfPyTorch(const c10::TensorImpl& tensor) {
  if (tensor.key_set().has(DispatchKey::Fake)) return !IsFake(tensor);
  // Python's have a meta storage, and the keys of the device that they claim.
  return tensor.is_python_dispatch() && tensor.unsafe_storage() &&
         tensor.unsafe_storage().device_type() == c10::kMeta &&
         !tensor.key_set().has_backend(c10::BackendComponent::MetaBit);
}

void CheckOneKindOfFake(const Operator& op, const Stack& stack) {
  FAUX_CHECK(!AnyArgument(op, stack, IsFakeOfPyTorch) ||
                 !AnyArgument(op, stack, IsFake),
             op.name(), " got fake tensors of Faux and of PyTorch's ",
             "FakeTensorMode, which do not mix");
}

PyTorchFakeKernel::PyTorchFakeKernel(const Operator& op) : op_(op) {
  if (op.handle().hasComputedKernelForDispatchKey(DispatchKey::Fake)) {
    kernel_.emplace(
        op.handle().getComputedKernelForDispatchKey(DispatchKey::Fake));
  }
}

bool PyTorchFakeKernel::TakeCall(c10::DispatchKeySet keys, Stack& stack) const {
  if (!kernel_ || AnyArgument(op_, stack, IsFake)) return false;
  kernel_->callBoxed(op_.handle(), keys, &stack);
  return true;
}

}  // namespace faux::internal
