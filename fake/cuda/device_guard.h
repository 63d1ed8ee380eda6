// Stands in for CUDA's devices, streams and events while a fake mode is the
// thread's innermost, and leaves the real ones alone otherwise.

#ifndef FAUX_FAKE_CUDA_DEVICE_GUARD_H_
#define FAUX_FAKE_CUDA_DEVICE_GUARD_H_

#include "c10/core/Device.h"

namespace faux::internal {

// Called once, before the first mode starts.
void InstallFakeCuda();

// The device as a tensor reports it: "cuda" gains the current index, and "cpu"
// and "meta" lose theirs.
c10::Device ResolveDevice(c10::Device device);

}  // namespace faux::internal

#endif  // FAUX_FAKE_CUDA_DEVICE_GUARD_H_
