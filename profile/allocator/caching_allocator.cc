#include "profile/allocator/caching_allocator.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <iterator>
#include <limits>
#include <ranges>
#include <utility>

#include "base/check.h"

namespace faux::internal {

namespace {

using enum CachingAllocator::Block::State;

constexpr int64_t kSmallestBlock = 512;
constexpr int64_t kMostSmallBytes = int64_t{1} << 20;
constexpr int64_t kSmallSegment = int64_t{2} << 20;
// From here on, a block gets a segment of its own size.
constexpr int64_t kLeastOwnSegment = int64_t{10} << 20;
// The addresses of an expandable segment, and the limit of any block.
constexpr int64_t kMostBytes = int64_t{1} << 52;

int64_t RoundUp(int64_t bytes, int64_t step) {
  return (bytes + step - 1) / step * step;
}

}  // namespace

void CachingAllocator::Level::Add(int64_t change) {
  current += change;
  (change > 0 ? added : removed) += std::abs(change);
  peak = std::max(peak, current);
  recent_peak = std::max(recent_peak, current);
}

CachingAllocator::CachingAllocator(int64_t capacity, AllocatorSettings settings)
    : capacity_(capacity), settings_(std::move(settings)) {}

int64_t CachingAllocator::Allocate(int64_t bytes, int64_t stream,
                                   std::string_view source) {
  FAUX_CHECK_VALUE(bytes > 0 && bytes < kMostBytes - allocated().current,
                   "the allocator cannot simulate ", bytes,
                   " more bytes; its limit is 4 PiB");
  const int64_t size = Rounded(bytes);
  const bool expands = settings_.expandable_segments;
  last_request_failed_ = false;
  const Block wanted = {.size = size,
                        .stream = stream,
                        .small = size <= kMostSmallBytes,
                        .expandable = expands,
                        .source = source};
  Place block = FindCached(wanted);
  if (block == blocks_.end())
    block = expands ? MapPages(wanted) : AddSegment(wanted);
  if (block == blocks_.end()) return 0;
  RemoveCached(block);

  const int64_t rest = block->second.size - size;
  if (wanted.small || expands
          ? rest >= kSmallestBlock
          : rest > kMostSmallBytes && size < settings_.max_split_size) {
    AddCached(Split(block, size));
  }
  block->second.state = kAllocated;
  block->second.requested = bytes;
  block->second.source = source;
  for (const Statistic blocks : {kAllocations, kActive})
    Count(blocks, wanted, 1);
  for (const Statistic sum : {kAllocatedBytes, kActiveBytes})
    Count(sum, wanted, block->second.size);
  Count(kRequestedBytes, wanted, bytes);
  Note("alloc", block->first, block->second, bytes);
  return block->first;
}

CachingAllocator::Place CachingAllocator::Retire(int64_t address) {
  const auto block = blocks_.find(address);
  FAUX_CHECK_VALUE(block != blocks_.end() && block->second.state == kAllocated,
                   "no block is allocated at ", address);
  Count(kAllocations, block->second, -1);
  Count(kAllocatedBytes, block->second, -block->second.size);
  return block;
}

void CachingAllocator::Cache(Place block) {
  Note("free_completed", block->first, block->second, block->second.requested);
  Count(kActive, block->second, -1);
  Count(kActiveBytes, block->second, -block->second.size);
  Count(kRequestedBytes, block->second, -block->second.requested);
  block->second.state = kCached;
  block->second.source = {};
  Merge(block);
}

void CachingAllocator::Free(int64_t address) { Cache(Retire(address)); }

void CachingAllocator::FreeAt(int64_t address, double moment) {
  waiting_.emplace_back(moment, Retire(address));
}

void CachingAllocator::Reach(double moment) {
  while (!waiting_.empty() && waiting_.front().first <= moment) {
    Cache(waiting_.front().second);
    waiting_.pop_front();
  }
}

void CachingAllocator::ReleaseCached() {
  Reach(std::numeric_limits<int64_t>::max());
  for (const Key& key : std::exchange(untried_, {})) {
    const auto block = blocks_.find(std::get<3>(key));
    if (kept_pools_.contains(block->second.stream >> kStreamBits)) continue;
    block->second.expandable ? UnmapPages(block) : ReleaseSegment(block);
  }
}

void CachingAllocator::GiveUpPool(int64_t pool) {
  kept_pools_.erase(pool);
  for (const Key& key : cached_) {
    if (!blocks_.at(std::get<3>(key)).is_part) untried_.insert(key);
  }
}

void CachingAllocator::ReleaseSegment(Place block) {
  Note("segment_free", block->first, block->second, block->second.size);
  Count(kSegments, block->second, -1);
  Count(kReservedBytes, block->second, -block->second.size);
  RemoveCached(block);
  blocks_.erase(block);
}

// The smallest one that is large enough, or else the largest ones.
bool CachingAllocator::ReleaseOversized(const Block& wanted) {
  const auto from = [&](int64_t size) {
    return cached_.lower_bound({wanted.small, wanted.stream, size, 0});
  };
  int64_t missing = std::max(wanted.size, settings_.max_split_size);
  const auto end = cached_.lower_bound({wanted.small, wanted.stream + 1, 0, 0});
  auto key = from(missing);
  while (missing > 0 && from(settings_.max_split_size) != end) {
    if (key == end) --key;
    // The settings may have changed since it was split.
    if (!IsWholeSegment(blocks_.find(std::get<3>(*key)))) return false;
    missing -= std::get<2>(*key);
    ReleaseSegment(blocks_.find(std::get<3>(*key)));
    key = end;
  }
  return missing <= 0;
}

void CachingAllocator::ResetPeaks() {
  for (Level& level : statistics_ | std::views::join)
    level.recent_peak = level.current;
}

void CachingAllocator::ResetSums() {
  for (Level& level : statistics_ | std::views::join)
    level.added = level.removed = 0;
}

void CachingAllocator::Count(Statistic statistic, const Block& block,
                             int64_t change) {
  statistics_[statistic][0].Add(change);
  statistics_[statistic][block.small ? 1 : 2].Add(change);
}

bool CachingAllocator::IsWholeSegment(Place block) const {
  const auto after = std::next(block);
  return block->second.segment == block->first &&
         (after == blocks_.end() || after->second.segment != block->first);
}

void CachingAllocator::AddCached(Place block) {
  Block& facts = block->second;
  cached_.insert(KeyOf(block));
  facts.is_part = !facts.expandable && !IsWholeSegment(block);
  if (!facts.is_part) return void(untried_.insert(KeyOf(block)));
  Count(kInactiveParts, facts, 1);
  Count(kInactivePartBytes, facts, facts.size);
}

void CachingAllocator::RemoveCached(Place block) {
  if (cached_.erase(KeyOf(block)) == 0) return;
  if (!block->second.is_part) return void(untried_.erase(KeyOf(block)));
  Count(kInactiveParts, block->second, -1);
  Count(kInactivePartBytes, block->second, -block->second.size);
}

CachingAllocator::Key CachingAllocator::KeyOf(Place block) {
  const auto& [address, facts] = *block;
  return {facts.small, facts.stream, facts.size, address};
}

int64_t CachingAllocator::Rounded(int64_t bytes) const {
  const int64_t divisions = settings_.DivisionsAt(bytes);
  if (divisions == 1 || bytes <= kSmallestBlock * divisions)
    return RoundUp(bytes, kSmallestBlock);
  const auto power = std::bit_floor(static_cast<uint64_t>(bytes));
  return RoundUp(bytes, static_cast<int64_t>(power) / divisions);
}

int64_t CachingAllocator::PageOf(const Block& block) const {
  return block.small ? kSmallSegment : settings_.large_segment_size;
}

CachingAllocator::Place CachingAllocator::Next(Place block,
                                               Block::State state) {
  const auto next = std::next(block);
  const bool fits = next != blocks_.end() && next->second.state == state &&
                    next->second.segment == block->second.segment;
  return fits ? next : blocks_.end();
}

CachingAllocator::Place CachingAllocator::Previous(Place block,
                                                   Block::State state) {
  const bool fits = block->first != block->second.segment &&
                    std::prev(block)->second.state == state;
  return fits ? std::prev(block) : blocks_.end();
}

CachingAllocator::Place CachingAllocator::Split(Place block, int64_t size) {
  Block rest = block->second;
  rest.size -= size;
  block->second.size = size;
  return blocks_.emplace_hint(std::next(block), block->first + size, rest);
}

CachingAllocator::Place CachingAllocator::Merge(Place block) {
  const Block::State state = block->second.state;
  const auto join = [&](Place first, Place second) {
    for (const Place each : {first, second}) {
      RemoveCached(each);
      gaps_.erase({each->second.small, each->second.stream, each->first});
    }
    first->second.size += second->second.size;
    blocks_.erase(second);
    return first;
  };
  if (const auto next = Next(block, state); next != blocks_.end())
    join(block, next);
  if (const auto previous = Previous(block, state); previous != blocks_.end())
    block = join(previous, block);
  if (state == kCached) {
    AddCached(block);
  } else {
    gaps_.emplace(block->second.small, block->second.stream, block->first);
  }
  return block;
}

CachingAllocator::Place CachingAllocator::FindCached(const Block& wanted) {
  const auto place_of = [&](std::set<Key>::iterator key) {
    const bool in_pool = key != cached_.end() &&
                         std::get<0>(*key) == wanted.small &&
                         std::get<1>(*key) == wanted.stream;
    return in_pool ? blocks_.find(std::get<3>(*key)) : blocks_.end();
  };
  // A block that can grow counts as so large, and is kept for last.
  const auto room_of = [&](Place block) {
    const auto gap = Next(block, kUnmapped);
    return block->second.size + (gap != blocks_.end() ? gap->second.size : 0);
  };
  auto key = cached_.lower_bound({wanted.small, wanted.stream, wanted.size, 0});
  auto best = place_of(key);
  if (best == blocks_.end()) return best;
  while (settings_.expandable_segments) {
    const auto next = place_of(++key);
    if (next == blocks_.end() || room_of(next) >= room_of(best)) break;
    best = next;
  }
  // Blocks that may not be split serve only requests of about their size.
  const int64_t too_large =
      wanted.size < settings_.max_split_size
          ? settings_.max_split_size
          : wanted.size + settings_.max_non_split_rounding;
  return best->second.size < too_large ? best : blocks_.end();
}

CachingAllocator::Place CachingAllocator::NewSegment(const Block& wanted,
                                                     int64_t size) {
  // The driver mostly goes from high addresses to low ones.
  FAUX_CHECK_VALUE(size < lowest_address_, "the allocator has no address left");
  lowest_address_ -= size;
  Block block = wanted;
  block.size = size;
  block.source = {};
  block.segment =
      given_segment_ != 0 ? std::exchange(given_segment_, 0) : lowest_address_;
  return blocks_.emplace(block.segment, block).first;
}

CachingAllocator::Place CachingAllocator::AddSegment(const Block& wanted) {
  const int64_t size = wanted.size < kLeastOwnSegment
                           ? PageOf(wanted)
                           : RoundUp(wanted.size, kSmallSegment);
  if (reserved().current + size > capacity_ && !ReleaseOversized(wanted)) {
    ++retries_;
    ReleaseCached();
  } else {
    MakeRoom(size);
  }
  if (Refuses(wanted, size)) return blocks_.end();
  const auto block = NewSegment(wanted, size);
  Count(kSegments, wanted, 1);
  Count(kReservedBytes, wanted, size);
  Note("segment_alloc", block->first, block->second, size);
  return block;
}

// The first gap that has enough addresses with the free blocks around it.
CachingAllocator::Place CachingAllocator::GapFor(const Block& wanted) {
  for (auto key = gaps_.lower_bound({wanted.small, wanted.stream, 0});
       key != gaps_.end() && std::get<0>(*key) == wanted.small &&
       std::get<1>(*key) == wanted.stream;
       ++key) {
    auto first = blocks_.find(std::get<2>(*key));
    if (Previous(first, kCached) != blocks_.end()) --first;
    int64_t room = 0;
    // The segment ends in a gap that is larger than any request.
    for (auto each = first; each->second.state != kAllocated; ++each) {
      room += each->second.size;
      if (room >= wanted.size) return first;
    }
  }
  const auto block = NewSegment(wanted, 4 * kMostBytes);
  block->second.state = kUnmapped;
  return Merge(block);
}

CachingAllocator::Place CachingAllocator::MapPages(const Block& wanted) {
  const auto missing = [&](Place first) {
    int64_t bytes = 0;
    for (int64_t left = wanted.size; left > 0; left -= first++->second.size) {
      if (first->second.state != kUnmapped) continue;
      bytes += std::min(first->second.size, RoundUp(left, PageOf(wanted)));
    }
    return bytes;
  };
  auto block = GapFor(wanted);
  if (MakeRoom(missing(block))) block = GapFor(wanted);
  if (Refuses(wanted, missing(block))) return blocks_.end();

  while (block->second.state == kUnmapped || block->second.size < wanted.size) {
    const bool is_gap = block->second.state == kUnmapped;
    const auto gap = is_gap ? block : std::next(block);
    const int64_t size = RoundUp(
        wanted.size - (is_gap ? 0 : block->second.size), PageOf(wanted));
    gaps_.erase({wanted.small, wanted.stream, gap->first});
    if (size < gap->second.size)
      gaps_.emplace(wanted.small, wanted.stream, Split(gap, size)->first);
    gap->second.state = kCached;
    Count(kReservedBytes, wanted, gap->second.size);
    Note("segment_map", gap->first, gap->second, gap->second.size);
    block = Merge(gap);
  }
  return block;
}

void CachingAllocator::UnmapPages(Place block) {
  const int64_t page = PageOf(block->second);
  const int64_t offset = block->first - block->second.segment;
  const int64_t begin = RoundUp(offset, page) - offset;
  const int64_t size = (block->second.size - begin) / page * page;
  if (size <= 0) return;
  RemoveCached(block);
  if (begin > 0) {
    const auto before = std::exchange(block, Split(block, begin));
    AddCached(before);
  }
  if (size < block->second.size) AddCached(Split(block, size));
  block->second.state = kUnmapped;
  Count(kReservedBytes, block->second, -size);
  Note("segment_unmap", block->first, block->second, size);
  Merge(block);
}

bool CachingAllocator::MakeRoom(int64_t bytes) {
  if (reserved().current + bytes <= capacity_) return false;
  ++retries_;
  ReleaseCached();
  return true;
}

bool CachingAllocator::Refuses(const Block& wanted, int64_t bytes) {
  if (reserved().current + bytes <= capacity_) return false;
  // Past the first, a job that goes on would fill the history with these.
  if (refuses_ || failures_ == 0)
    Note("oom", std::max<int64_t>(capacity_ - reserved().current, 0), wanted,
         wanted.size);
  ++failures_;
  last_request_failed_ = true;
  return refuses_;
}

void CachingAllocator::Note(std::string_view action, int64_t address,
                            const Block& block, int64_t size) {
  if (history_.size() == kMostEvents) history_.pop_front();
  history_.push_back({action, address, size, block.stream, block.source});
}

}  // namespace faux::internal
