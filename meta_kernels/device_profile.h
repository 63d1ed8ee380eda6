// The GPU that fake CUDA stands for. It decides which kernels PyTorch would
// pick, such as flash or cuDNN attention.
//
//   faux::FakeMode mode({.cuda = faux::DeviceProfile::Named("ampere")});

#ifndef FAUX_META_KERNELS_DEVICE_PROFILE_H_
#define FAUX_META_KERNELS_DEVICE_PROFILE_H_

#include <cstdint>
#include <string_view>

#include "torch/headeronly/version.h"

namespace faux {

// The defaults describe Hopper (H100, H200), with the cuDNN that this release
// of PyTorch installs.
struct DeviceProfile {
  // A model ("h100", "a100-40gb"), an architecture ("volta", "turing",
  // "ampere", "ada", "hopper", "blackwell") or a capability ("sm_86"). Throws
  // c10::ValueError otherwise.
  static DeviceProfile Named(std::string_view name);

  // The compute capability as ten times major plus minor.
  int capability = 90;
  // As cudnnGetVersion() gives it; 0 for no cuDNN.
  int64_t cudnn_version = TORCH_VERSION_MINOR >= 16   ? 92801
                          : TORCH_VERSION_MINOR >= 14 ? 92400
                                                      : 91900;
  // Set by Named, for a model. A profile then tells whether a job fits.
  std::string_view model = {};
};

}  // namespace faux

#endif  // FAUX_META_KERNELS_DEVICE_PROFILE_H_
