// What Faux asks of autograd's engine, kept apart from its slow header.

#ifndef FAUX_FAKE_INTERNAL_AUTOGRAD_ENGINE_H_
#define FAUX_FAKE_INTERNAL_AUTOGRAD_ENGINE_H_

namespace faux::internal {

bool IsInBackward();

// The engine counts devices once, at the first backward pass, and starts a
// thread for each. This makes it count now.
void StartAutogradThreads();

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_AUTOGRAD_ENGINE_H_
