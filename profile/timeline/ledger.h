// The memory of one device over time, in space that does not grow with the run.
// A block's kind may be learned late, as a gradient's is, so a block enters the
// samples that it lived through only when it ends.

#ifndef FAUX_PROFILE_TIMELINE_LEDGER_H_
#define FAUX_PROFILE_TIMELINE_LEDGER_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "profile/report/profile_report.h"

namespace faux::internal {

// The texts outlive the ledger.
struct Place {
  std::string_view op;
  std::string_view module;
  std::string_view source;
};

struct Block {
  int64_t bytes = 0;
  // The first call during which it lives. 0 if it is older than the profile.
  int64_t birth = 0;
  MemoryKind kind = MemoryKind::kOther;
  bool estimated = false;
  Place place;
  // Like "float32[4, 8]". Empty until a tensor is seen on it.
  std::string_view shape;
  // 0 unless an allocator is simulated.
  int64_t address = 0;
  int64_t stream = 0;
  // Whether record_stream has named another stream.
  bool shared_by_streams = false;
};

class Ledger {
 public:
  explicit Ledger(c10::Device device) : device_(device) {}

  c10::Device device() const { return device_; }

  // Rounds the block up as the device's allocator does.
  void Add(Block& block);
  void Remove(const Block& block);
  // Once `call` has allocated all that it needs.
  void Sample(int64_t call, Place place, int64_t reserved);

  // These two take constant time, and equal the totals of a report.
  int64_t live_bytes() const;
  int64_t peak_bytes() const;

  // `now` follows the last call.
  DeviceMemory Report(std::span<const Block> live, int64_t now,
                      int64_t reserved) const;

 private:
  // Levels count from the start of the profile, since an older block that is
  // found late raises all moments alike.
  struct Point {
    int64_t level;
    MemorySample sample;
  };

  void CheckNoOverflow() const;
  // Keeps the highest point of each stretch.
  void Append(const Point& point);

  c10::Device device_;
  int64_t level_ = 0;
  int64_t estimated_ = 0;
  int64_t older_ = 0;
  bool overflowed_ = false;
  Point peak_ = {};
  Place peak_place_;
  int64_t peak_tensor_level_ = 0;
  std::vector<Block> ended_since_peak_;
  std::vector<Point> points_ = {Point{}};
  int64_t calls_per_point_ = 1;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_TIMELINE_LEDGER_H_
