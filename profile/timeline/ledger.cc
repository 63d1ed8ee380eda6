#include "profile/timeline/ledger.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "base/check.h"
#include "profile/timeline/live_tensors.h"

namespace faux::internal {
namespace {

constexpr int64_t kCudaBlockBytes = 512;
constexpr size_t kMostPoints = 2048;

}  // namespace

void Ledger::Add(Block& block) {
  const int64_t room = std::numeric_limits<int64_t>::max() - kCudaBlockBytes -
                       (std::max(level_, peak_.level) + older_);
  if (block.bytes > room) {
    overflowed_ = true;
    block.bytes = 0;
  }
  if (device_.is_cuda()) block.bytes += -block.bytes & (kCudaBlockBytes - 1);
  (block.birth == 0 ? older_ : level_) += block.bytes;
  if (block.estimated) estimated_ += block.bytes;
}

void Ledger::Remove(const Block& block) {
  if (block.bytes == 0) return;
  level_ -= block.bytes;
  if (block.estimated) estimated_ -= block.bytes;
  if (block.birth <= peak_.sample.call) ended_since_peak_.push_back(block);
  for (size_t i = points_.size();
       i > 0 && points_[i - 1].sample.call >= block.birth; --i) {
    points_[i - 1].sample[block.kind] += block.bytes;
  }
}

void Ledger::Sample(int64_t call, Place place, int64_t reserved) {
  const Point point = {level_, {.call = call, .reserved = reserved}};
  peak_tensor_level_ = std::max(peak_tensor_level_, level_ - estimated_);
  if (level_ > peak_.level) {
    peak_ = point;
    peak_place_ = place;
    ended_since_peak_.clear();
  }
  Append(point);
  while (points_.size() > kMostPoints) {
    calls_per_point_ *= 2;
    for (const Point& old : std::exchange(points_, {})) Append(old);
  }
}

void Ledger::Append(const Point& point) {
  if (points_.empty() || points_.back().sample.call / calls_per_point_ !=
                             point.sample.call / calls_per_point_) {
    points_.push_back(point);
    return;
  }
  Point& last = points_.back();
  const int64_t reserved =
      std::max(last.sample.reserved, point.sample.reserved);
  if (point.level > last.level) last = point;
  last.sample.reserved = reserved;
}

void Ledger::CheckNoOverflow() const {
  FAUX_CHECK_VALUE(!overflowed_, "the memory on ", device_,
                   " is more than 2^63 bytes");
}

int64_t Ledger::live_bytes() const {
  CheckNoOverflow();
  return level_ + older_;
}

int64_t Ledger::peak_bytes() const {
  CheckNoOverflow();
  return std::max(level_, peak_.level) + older_;
}

DeviceMemory Ledger::Report(std::span<const Block> live, int64_t now,
                            int64_t reserved) const {
  CheckNoOverflow();
  // On a copy, what is still live is sampled, and then ends.
  Ledger ended = *this;
  ended.Sample(now, {}, reserved);
  DeviceMemory memory = {.device = device_,
                         .peak = ended.peak_.sample,
                         .peak_op = std::string(ended.peak_place_.op),
                         .peak_module = std::string(ended.peak_place_.module),
                         .peak_tensor_bytes = ended.peak_tensor_level_ + older_,
                         .live = {.call = now, .reserved = reserved}};
  for (const Block& block : live) {
    memory.live[block.kind] += block.bytes;
    ended.Remove(block);
  }
  for (const Block& block : ended.ended_since_peak_) {
    memory.peak[block.kind] += block.bytes;
  }
  memory.at_peak = Grouped(ended.ended_since_peak_);
  memory.tensors_at_peak = RolledUp(ended.ended_since_peak_);
  memory.timeline.reserve(ended.points_.size() + 1);
  for (const Point& point : ended.points_) {
    memory.timeline.push_back(point.sample);
  }
  if (memory.timeline.back().call < now) memory.timeline.push_back(memory.live);
  return memory;
}

}  // namespace faux::internal
