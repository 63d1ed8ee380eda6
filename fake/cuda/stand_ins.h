// The parts of LibTorch that ask the GPU a question outside the dispatcher, and
// what answers them in a fake mode. Each passes real work on untouched. Other
// threads may be at such work while one is installed, so what that path reads
// is atomic.

#ifndef FAUX_FAKE_CUDA_STAND_INS_H_
#define FAUX_FAKE_CUDA_STAND_INS_H_

#include "c10/core/impl/LocalDispatchKeySet.h"
#include "fake/internal/mode.h"
#include "meta_kernels/device_profile.h"

namespace faux::internal {

// The GPU that this thread's calls pretend to have; null where they are real.
inline const DeviceProfile* FakedGpu() {
  return c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::Fake)
             ? nullptr
             : CurrentFakeCuda();
}

// May be called again, since PyTorch's FakeTensorMode evicts the guard where
// there is no GPU.
void InstallDeviceGuard();

// The others are called once.
void InstallCudaHooks();
void InstallAttentionChoice();
void InstallCudnnRnns();
void RedirectFrontEnd();

}  // namespace faux::internal

#endif  // FAUX_FAKE_CUDA_STAND_INS_H_
