// The profile of a GPU in this machine.
//
//   faux::FakeMode mode({.cuda = faux::ReadDeviceProfile(0)});

#ifndef FAUX_FAKE_CUDA_RUNTIME_H_
#define FAUX_FAKE_CUDA_RUNTIME_H_

#include "meta_kernels/device_profile.h"  // IWYU pragma: export

namespace faux {

// Makes no CUDA context. The cuDNN version is LibTorch's, or the default if
// LibTorch is CPU-only. Throws c10::Error if there is no such GPU.
DeviceProfile ReadDeviceProfile(int index = 0);

}  // namespace faux

#endif  // FAUX_FAKE_CUDA_RUNTIME_H_
