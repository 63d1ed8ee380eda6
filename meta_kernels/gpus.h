// The GPUs that users can name.

#ifndef FAUX_META_KERNELS_GPUS_H_
#define FAUX_META_KERNELS_GPUS_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "meta_kernels/device_profile.h"

namespace faux::internal {

struct Gpu {
  // What a process's allocator can have.
  int64_t usable_bytes() const;
  // In bytes for each second, and for PCIe in one direction.
  double memory_speed() const {
    return 2e6 * memory_megahertz * memory_bus_bits / 8;
  }
  double pcie_speed() const {
    return capability >= 90 ? 64e9 : capability >= 80 ? 32e9 : 16e9;
  }

  std::string_view name;
  // As in DeviceProfile.
  int capability;
  // As CUDA reports it, which is less than the nominal size.
  int64_t total_bytes;
  // Libraries choose between implementations by these.
  int multiprocessors;
  int memory_megahertz;
  int memory_bus_bits;
  int cache_mebibytes;
  // From the data sheet, for dense 16-bit products that sum in float32, and for
  // float32.
  double half_teraflops;
  double float_teraflops;
  // In one direction, if NVLink joins all GPUs of a usual machine.
  int nvlink_gigabytes = 0;
};

std::span<const Gpu> AllGpus();

// The name may have capitals and spaces, as in "RTX 4090". Null if there is
// none such.
const Gpu* FindGpu(std::string_view name);

// Like "t4, a100-40gb, h100".
std::string GpuNames();

// The profile's model. If it names none, the most common one of its
// capability, or of the nearest older one.
const Gpu& GpuOf(const DeviceProfile& profile);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_GPUS_H_
