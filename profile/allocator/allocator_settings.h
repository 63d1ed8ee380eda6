// The options of PyTorch's caching allocator.

#ifndef FAUX_PROFILE_ALLOCATOR_ALLOCATOR_SETTINGS_H_
#define FAUX_PROFILE_ALLOCATOR_ALLOCATOR_SETTINGS_H_

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace faux::internal {

struct AllocatorSettings {
  // Of PYTORCH_CUDA_ALLOC_CONF, or else PYTORCH_ALLOC_CONF.
  static AllocatorSettings Read();

  // These, changed by a text such as "expandable_segments:True,
  // max_split_size_mb:512". Throws c10::ValueError for what PyTorch refuses.
  AllocatorSettings With(std::string_view text) const;

  // Into how many steps the sizes between two powers of 2 are rounded.
  int64_t DivisionsAt(int64_t bytes) const;

  bool expandable_segments = false;
  int64_t max_split_size = std::numeric_limits<int64_t>::max();
  int64_t max_non_split_rounding = int64_t{20} << 20;
  int64_t large_segment_size = int64_t{20} << 20;
  // For each power of 2 from 1 MiB on.
  std::array<int64_t, 16> power2_divisions = {};
  double memory_fraction = 1;
  // The options that are not simulated.
  std::vector<std::string> ignored;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_ALLOCATOR_ALLOCATOR_SETTINGS_H_
