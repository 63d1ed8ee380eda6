// Simulates PyTorch's caching allocator for one GPU. The allocator takes
// segments from the driver, cuts them into blocks, and keeps the blocks that
// are freed. So it reserves more memory than tensors use.

#ifndef FAUX_PROFILE_ALLOCATOR_CACHING_ALLOCATOR_H_
#define FAUX_PROFILE_ALLOCATOR_CACHING_ALLOCATOR_H_

#include <array>
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "profile/allocator/allocator_settings.h"

namespace faux::internal {

class CachingAllocator {
 public:
  struct Block {
    enum class State : uint8_t { kAllocated, kCached, kUnmapped };

    int64_t size = 0;
    State state = State::kCached;
    // Its first address.
    int64_t segment = 0;
    int64_t stream = 0;
    bool small = false;
    bool expandable = false;
    // Of a cached one: whether its segment has other blocks.
    bool is_part = false;
    int64_t requested = 0;
    std::string_view source;
  };

  struct Event {
    // As in PyTorch's traces: "alloc", "segment_map" and so on.
    std::string_view action;
    int64_t address;
    int64_t size;
    int64_t stream;
    std::string_view source;
  };

  struct Level {
    void Add(int64_t change);

    int64_t current = 0;
    int64_t peak = 0;
    // Since ResetPeaks.
    int64_t recent_peak = 0;
    // The sums of all rises and of all falls.
    int64_t added = 0;
    int64_t removed = 0;
  };

  // Those of torch.cuda.memory_stats.
  enum Statistic : uint8_t {
    kAllocations,
    kSegments,
    kActive,
    kInactiveParts,
    kAllocatedBytes,
    kReservedBytes,
    kActiveBytes,
    kInactivePartBytes,
    kRequestedBytes,
  };
  // For each statistic: of both pools, of the small one and of the large one.
  using Statistics = std::array<std::array<Level, 3>, kRequestedBytes + 1>;

  // A private pool has a cache for each stream. Its number stands above these
  // bits of a `stream`.
  static constexpr int kStreamBits = 32;

  // The history keeps the latest ones.
  static constexpr size_t kMostEvents = 200'000;

  CachingAllocator(int64_t capacity, AllocatorSettings settings);

  // The block's address. Where the real allocator would fail, this one counts
  // the failure. It then gives 0 if it refuses, and else goes beyond its
  // capacity. `source` must outlive it.
  int64_t Allocate(int64_t bytes, int64_t stream, std::string_view source = {});
  void Free(int64_t address);
  // For a block that another stream uses: it serves no request until the GPU
  // has reached `moment`. Moments must not decrease from call to call.
  void FreeAt(int64_t address, double moment);
  void Reach(double moment);
  // As torch.cuda.empty_cache does.
  void ReleaseCached();
  // The cache of a private pool stays, until the pool is given up.
  void KeepPool(int64_t pool) { kept_pools_.insert(pool); }
  void GiveUpPool(int64_t pool);
  void ResetPeaks();
  void ResetSums();

  void set_capacity(int64_t bytes) { capacity_ = bytes; }
  void set_settings(AllocatorSettings settings) {
    settings_ = std::move(settings);
  }
  void set_refuses(bool refuses) { refuses_ = refuses; }

  // The driver's addresses decide between blocks of one size. A test that
  // follows a real run gives them here.
  void set_next_segment(int64_t address) { given_segment_ = address; }

  const AllocatorSettings& settings() const { return settings_; }
  const std::map<int64_t, Block>& blocks() const { return blocks_; }
  const std::deque<Event>& history() const { return history_; }
  int64_t capacity() const { return capacity_; }
  const Statistics& statistics() const { return statistics_; }
  const Level& allocated() const { return statistics_[kAllocatedBytes][0]; }
  const Level& reserved() const { return statistics_[kReservedBytes][0]; }
  // The times that it released its cache for room, and that this did not help.
  int64_t retries() const { return retries_; }
  int64_t failures() const { return failures_; }
  bool last_request_failed() const { return last_request_failed_; }

 private:
  using Place = std::map<int64_t, Block>::iterator;
  // Whether it is small, its stream, its size and its address.
  using Key = std::tuple<bool, int64_t, int64_t, int64_t>;

  static Key KeyOf(Place block);
  void Count(Statistic statistic, const Block& block, int64_t change);
  void AddCached(Place block);
  void RemoveCached(Place block);
  bool IsWholeSegment(Place block) const;
  int64_t Rounded(int64_t bytes) const;
  int64_t PageOf(const Block& block) const;
  // The neighbour in the same segment, if it has that state; or else the end.
  Place Next(Place block, Block::State state);
  Place Previous(Place block, Block::State state);
  // Gives the second part. Neither is in the cache afterwards.
  Place Split(Place block, int64_t size);
  // With its neighbours of the same state.
  Place Merge(Place block);

  // Freeing has two steps, between which another stream may delay it.
  Place Retire(int64_t address);
  void Cache(Place block);

  Place FindCached(const Block& wanted);
  Place NewSegment(const Block& wanted, int64_t size);
  Place AddSegment(const Block& wanted);
  Place GapFor(const Block& wanted);
  Place MapPages(const Block& wanted);
  void UnmapPages(Place block);
  void ReleaseSegment(Place block);
  // Of the blocks that may not be split. Whether they were enough.
  bool ReleaseOversized(const Block& wanted);
  // Whether it had to release the cache, to have `bytes` more.
  bool MakeRoom(int64_t bytes);
  // Whether the request must end here, if `bytes` more do not fit.
  bool Refuses(const Block& wanted, int64_t bytes);
  void Note(std::string_view action, int64_t address, const Block& block,
            int64_t size);

  int64_t capacity_;
  AllocatorSettings settings_;
  bool refuses_ = false;
  bool last_request_failed_ = false;
  std::map<int64_t, Block> blocks_;
  std::set<Key> cached_;
  // Those that ReleaseCached has not tried yet, so that it takes no longer than
  // the work since its last call.
  std::set<Key> untried_;
  std::set<int64_t> kept_pools_;
  std::deque<std::pair<double, Place>> waiting_;
  // Of expandable segments: whether it is small, its stream and its address.
  std::set<std::tuple<bool, int64_t, int64_t>> gaps_;
  int64_t lowest_address_ = std::numeric_limits<int64_t>::max() >> 21 << 21;
  int64_t given_segment_ = 0;
  std::deque<Event> history_;
  Statistics statistics_ = {};
  int64_t retries_ = 0;
  int64_t failures_ = 0;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_ALLOCATOR_CACHING_ALLOCATOR_H_
