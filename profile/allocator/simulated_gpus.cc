#include "profile/allocator/simulated_gpus.h"

#include <algorithm>
#include <string>

namespace faux::internal {
namespace {

// CUDA blocks a launch once about so many are pending.
constexpr int64_t kLaunchQueueLength = 1024;

}  // namespace

SimulatedGpus::One& SimulatedGpus::operator[](c10::DeviceIndex index) {
  const auto found = gpus_.find(index);
  if (found != gpus_.end()) return found->second;
  return gpus_.emplace(index, One{{model_.usable_bytes(), settings_}})
      .first->second;
}

std::vector<int> SimulatedGpus::indices() const {
  std::vector<int> all;
  all.reserve(gpus_.size());
  for (const auto& [index, gpu] : gpus_) all.push_back(index);
  return all;
}

void SimulatedGpus::Allocate(c10::Device device, Block& block) {
  if (!device.is_cuda() || block.bytes == 0) return;
  auto& [allocator, shortage] = (*this)[device.index()];
  const int64_t in_use = allocator.allocated().current;
  const int64_t reserved = allocator.reserved().current;
  block.address =
      allocator.Allocate(block.bytes, block.stream, block.place.source);
  if (listener_ && allocator.reserved().current != reserved)
    listener_(device.index(), allocator.reserved().current);
  if (shortage || allocator.failures() == 0) return;
  shortage = {.call = block.birth,
              .op = std::string(block.place.op),
              .module = std::string(block.place.module),
              .source = std::string(block.place.source),
              .requested_bytes = block.bytes,
              .allocated_bytes = in_use};
}

void SimulatedGpus::Free(c10::Device device, const Block& block) {
  if (block.address == 0) return;
  CachingAllocator& allocator = (*this)[device.index()].allocator;
  if (block.shared_by_streams && launches_ > reached_) {
    allocator.FreeAt(block.address, launches_);
  } else {
    allocator.Free(block.address);
  }
}

void SimulatedGpus::ReleaseCached() {
  for (auto& [index, gpu] : gpus_) {
    gpu.allocator.ReleaseCached();
    if (listener_) listener_(index, gpu.allocator.reserved().current);
  }
}

void SimulatedGpus::Launch() { WaitFor(++launches_ - kLaunchQueueLength); }

void SimulatedGpus::WaitFor(int64_t moment) {
  reached_ = std::max(reached_, std::min(moment, launches_));
  for (auto& [index, gpu] : gpus_) gpu.allocator.Reach(reached_);
}

void SimulatedGpus::Complete(DeviceMemory& memory) {
  if (!memory.device.is_cuda()) return;
  const One& gpu = (*this)[memory.device.index()];
  memory.capacity_bytes = model_.usable_bytes();
  memory.peak_reserved_bytes = gpu.allocator.reserved().peak;
  memory.shortage = gpu.shortage;
}

}  // namespace faux::internal
