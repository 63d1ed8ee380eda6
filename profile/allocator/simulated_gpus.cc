#include "profile/allocator/simulated_gpus.h"

#include <algorithm>
#include <string>

#include "c10/util/Exception.h"
#include "profile/report/units.h"

namespace faux::internal {

SimulatedGpus::One& SimulatedGpus::operator[](c10::DeviceIndex index) {
  const auto found = gpus_.find(index);
  if (found != gpus_.end()) return found->second;
  One& gpu = gpus_.emplace(index, One{{0, settings()}}).first->second;
  gpu.fraction = settings().memory_fraction;
  gpu.allocator.set_refuses(raises_);
  UpdateCapacity(gpu);
  return gpu;
}

const AllocatorSettings& SimulatedGpus::settings() {
  if (!settings_) settings_ = AllocatorSettings::Read();
  return *settings_;
}

void SimulatedGpus::ChangeSettings(std::string_view text) {
  settings_ = settings().With(text);
  for (auto& [index, gpu] : gpus_) gpu.allocator.set_settings(settings());
}

std::vector<std::string> SimulatedGpus::ignored_options() const {
  return settings_ ? settings_->ignored : std::vector<std::string>();
}

void SimulatedGpus::set_raises(bool raises) {
  raises_ = raises;
  for (auto& [index, gpu] : gpus_) gpu.allocator.set_refuses(raises);
}

void SimulatedGpus::UpdateCapacity(One& gpu) const {
  const auto allowed = static_cast<int64_t>(
      gpu.fraction * static_cast<double>(model_.total_bytes));
  gpu.allocator.set_capacity(std::max<int64_t>(
      std::min(model_.usable_bytes() - gpu.outside_bytes, allowed) - margin_,
      1));
}

void SimulatedGpus::SetFraction(c10::DeviceIndex index, double fraction) {
  (*this)[index].fraction = fraction;
  UpdateCapacity((*this)[index]);
}

void SimulatedGpus::HoldOutside(c10::DeviceIndex index, Shortage need) {
  One& gpu = (*this)[index];
  gpu.outside_bytes += need.requested_bytes;
  UpdateCapacity(gpu);
  // The allocator does not give its cache up for another library.
  need.allocated_bytes = gpu.allocator.reserved().current;
  if (!gpu.shortage &&
      need.allocated_bytes + gpu.outside_bytes > model_.usable_bytes())
    gpu.shortage = std::move(need);
}

std::vector<int> SimulatedGpus::indices() const {
  std::vector<int> all;
  all.reserve(gpus_.size());
  for (const auto& [index, gpu] : gpus_) all.push_back(index);
  return all;
}

void SimulatedGpus::Allocate(c10::Device device, Block& block) {
  if (!device.is_cuda() || block.bytes == 0) return;
  One& gpu = (*this)[device.index()];
  CachingAllocator& allocator = gpu.allocator;
  const int64_t in_use = allocator.allocated().current;
  const int64_t reserved = allocator.reserved().current;
  block.address =
      allocator.Allocate(block.bytes, block.stream, block.place.source);
  if (listener_ && allocator.reserved().current != reserved)
    listener_(device.index(), allocator.reserved().current);
  TORCH_CHECK_WITH(OutOfMemoryError, block.address != 0,
                   "CUDA out of memory. Tried to allocate ",
                   BytesText(block.bytes), ". The simulated GPU ",
                   int{device.index()}, " has ",
                   BytesText(allocator.capacity()), " for tensors, of which ",
                   BytesText(in_use), " is in use.");
  if (gpu.shortage || !allocator.last_request_failed()) return;
  gpu.shortage = {.call = block.birth,
                  .op = std::string(block.place.op),
                  .module = std::string(block.place.module),
                  .source = std::string(block.place.source),
                  .requested_bytes = block.bytes,
                  .allocated_bytes = in_use};
}

void SimulatedGpus::Free(c10::Device device, const Block& block,
                         double horizon) {
  if (block.address == 0) return;
  CachingAllocator& allocator = (*this)[device.index()].allocator;
  if (block.shared_by_streams && horizon > reached_) {
    allocator.FreeAt(block.address, horizon);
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

void SimulatedGpus::Reach(double moment) {
  reached_ = moment;
  for (auto& [index, gpu] : gpus_) gpu.allocator.Reach(reached_);
}

void SimulatedGpus::Complete(DeviceMemory& memory) {
  if (!memory.device.is_cuda()) return;
  const One& gpu = (*this)[memory.device.index()];
  memory.capacity_bytes = gpu.allocator.capacity();
  memory.outside_bytes =
      model_.total_bytes - model_.usable_bytes() + gpu.outside_bytes;
  memory.peak_reserved_bytes = gpu.allocator.reserved().peak;
  memory.shortage = gpu.shortage;
}

}  // namespace faux::internal
