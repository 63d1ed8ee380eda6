#include "fake/cuda_runtime.h"

#include "ATen/detail/CUDAHooksInterface.h"
#include "base/check.h"
#include "base/system.h"
#include "fake/dispatch/mode.h"

namespace faux {
namespace {

// Of CUdevice_attribute.
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;

// The driver is loaded by name, so that Faux needs no CUDA to build or to run.
template <typename... Arguments>
void CallDriver(const char* name, Arguments... arguments) {
  void* function = internal::FunctionOf("libcuda.so.1", name);
  FAUX_CHECK(function != nullptr,
             "cannot read a device profile: there is no CUDA driver");
  const int status =
      reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  FAUX_CHECK(status == 0, "cannot read a device profile: ", name,
             " gives CUDA error ", status);
}

}  // namespace

DeviceProfile ReadDeviceProfile(int index) {
  int device = 0;
  int major = 0;
  int minor = 0;
  CallDriver("cuInit", 0U);
  CallDriver("cuDeviceGet", &device, index);
  CallDriver("cuDeviceGetAttribute", &major, kCapabilityMajor, device);
  CallDriver("cuDeviceGetAttribute", &minor, kCapabilityMinor, device);
  DeviceProfile profile = {.capability = 10 * major + minor};
  const internal::RealScope real;
  const at::CUDAHooksInterface& hooks = at::detail::getCUDAHooks();
  if (hooks.isBuilt()) {
    profile.cudnn_version =
        hooks.compiledWithCuDNN() ? hooks.versionRuntimeCuDNN() : 0;
  }
  return profile;
}

}  // namespace faux
