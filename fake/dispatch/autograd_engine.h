// What Faux asks of autograd's engine, kept apart from its slow header.

#ifndef FAUX_FAKE_DISPATCH_AUTOGRAD_ENGINE_H_
#define FAUX_FAKE_DISPATCH_AUTOGRAD_ENGINE_H_

#include <cstdint>
#include <optional>

#include "ATen/core/Tensor.h"

namespace faux::internal {

struct BackwardStep {
  // The sequence number of its node.
  uint64_t number;
  // Undefined unless the step stores the gradient of a leaf.
  at::Tensor leaf;
};

// The step that this thread is running, if any.
std::optional<BackwardStep> CurrentBackwardStep();

bool IsInBackward();

// Whether autograd would note a call on `tensor`, for either direction.
bool IsDifferentiated(const c10::TensorImpl& tensor);

// Whether NoteView does all that autograd would for a view with no gradient.
bool ViewsNeedOnlyTheirBase();

// Tells autograd that `view`, which has just been made, is one of `base`.
void NoteView(const at::Tensor& base, at::Tensor& view);

// A real tensor with data, that a backward pass from `roots` would give a
// gradient. Undefined if there is none.
at::Tensor RealLeafBelow(c10::ArrayRef<at::Tensor> roots);

// The engine counts devices once, at the first backward pass, and starts a
// thread for each. This makes it count now.
void StartAutogradThreads();

}  // namespace faux::internal

#endif  // FAUX_FAKE_DISPATCH_AUTOGRAD_ENGINE_H_
