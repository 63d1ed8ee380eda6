// The allocators of the GPUs that a profile follows, and where each first ran
// out of memory.

#ifndef FAUX_PROFILE_ALLOCATOR_SIMULATED_GPUS_H_
#define FAUX_PROFILE_ALLOCATOR_SIMULATED_GPUS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "meta_kernels/gpus.h"
#include "profile/allocator/caching_allocator.h"
#include "profile/report/profile_report.h"
#include "profile/timeline/ledger.h"

namespace faux::internal {

class SimulatedGpus {
 public:
  struct One {
    CachingAllocator allocator;
    std::optional<Shortage> shortage;
  };

  explicit SimulatedGpus(const Gpu& model) : model_(model) {}

  const Gpu& model() const { return model_; }
  const AllocatorSettings& settings() const { return settings_; }
  One& operator[](c10::DeviceIndex index);
  std::vector<int> indices() const;

  // Gives the block an address on its stream, if it is on a GPU and not empty.
  void Allocate(c10::Device device, Block& block);
  void Free(c10::Device device, const Block& block);
  void ReleaseCached();

  // It hears of each change in what a GPU's allocator reserves.
  using Listener = std::function<void(c10::DeviceIndex, int64_t reserved)>;
  void set_listener(Listener listener) { listener_ = std::move(listener); }

  // Time counts in launched kernels. The program is taken to be faster than the
  // GPUs, so they lag as far as the driver's queue allows, until it waits.
  int64_t now() const { return launches_; }
  void Launch();
  void WaitFor(int64_t moment);

  // Adds what the allocator knows.
  void Complete(DeviceMemory& memory);

 private:
  const Gpu& model_;
  const AllocatorSettings settings_ = AllocatorSettings::Read();
  std::map<c10::DeviceIndex, One> gpus_;
  Listener listener_;
  int64_t launches_ = 0;
  int64_t reached_ = 0;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_ALLOCATOR_SIMULATED_GPUS_H_
