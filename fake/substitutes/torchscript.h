// TorchScript optimizes a function at its first runs
// and keeps the result, with constants folded and kernels fused. Real runs must
// not get what it made of fake tensors.

#ifndef FAUX_FAKE_SUBSTITUTES_TORCHSCRIPT_H_
#define FAUX_FAKE_SUBSTITUTES_TORCHSCRIPT_H_

namespace faux::internal {

// Called once, before the first mode starts.
void RedirectTorchScript();

}  // namespace faux::internal

#endif  // FAUX_FAKE_SUBSTITUTES_TORCHSCRIPT_H_
