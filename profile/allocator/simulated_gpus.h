// The allocators of the GPUs that a profile follows, and where each first ran
// out of memory.

#ifndef FAUX_PROFILE_ALLOCATOR_SIMULATED_GPUS_H_
#define FAUX_PROFILE_ALLOCATOR_SIMULATED_GPUS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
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
    // What libraries have taken from the driver themselves.
    int64_t outside_bytes = 0;
    // Of all its memory, the most that the allocator may take.
    double fraction = 1;
  };

  explicit SimulatedGpus(const Gpu& model) : model_(model) {}

  const Gpu& model() const { return model_; }
  // The environment's are read at the first use, as PyTorch does.
  const AllocatorSettings& settings();
  void ChangeSettings(std::string_view text);
  std::vector<std::string> ignored_options() const;
  // Whether Allocate throws c10::OutOfMemoryError where a real GPU would.
  void set_raises(bool raises);
  void SetFraction(c10::DeviceIndex index, double fraction);
  // Takes memory from the allocator's reach. `need` names who asks, and how
  // much.
  void HoldOutside(c10::DeviceIndex index, Shortage need);
  // Keeps so much free on each GPU that is not yet in use.
  void set_margin(int64_t bytes) { margin_ = bytes; }
  One& operator[](c10::DeviceIndex index);
  std::vector<int> indices() const;

  // Gives the block an address on its stream, if it is on a GPU and not empty.
  void Allocate(c10::Device device, Block& block);
  // Work that may still use the block ends at `horizon`.
  void Free(c10::Device device, const Block& block, double horizon);
  void ReleaseCached();

  // It hears of each change in what a GPU's allocator reserves.
  using Listener = std::function<void(c10::DeviceIndex, int64_t reserved)>;
  void set_listener(Listener listener) { listener_ = std::move(listener); }

  // The GPUs have done all work up to that moment.
  void Reach(double moment);

  // Adds what the allocator knows.
  void Complete(DeviceMemory& memory);

 private:
  void UpdateCapacity(One& gpu) const;

  const Gpu& model_;
  std::optional<AllocatorSettings> settings_;
  bool raises_ = false;
  int64_t margin_ = 0;
  std::map<c10::DeviceIndex, One> gpus_;
  Listener listener_;
  double reached_ = 0;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_ALLOCATOR_SIMULATED_GPUS_H_
