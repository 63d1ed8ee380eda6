#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/check.h"
#include "c10/util/env.h"
#include "profile/allocator/caching_allocator.h"

namespace faux::internal {

namespace {

int64_t Count(std::string_view name, std::string_view value) {
  int32_t count = 0;
  FAUX_CHECK_VALUE(absl::SimpleAtoi(value, &count) && count > 0,
                   "the allocator's option ", name,
                   " takes a positive number, not '", value, "'");
  return count;
}

}  // namespace

AllocatorSettings AllocatorSettings::Parse(std::string_view text) {
  AllocatorSettings settings;
  bool in_list = false;
  for (const std::string_view option :
       absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(option, absl::MaxSplits(':', 1));
    const std::string_view name = absl::StripAsciiWhitespace(parts.first);
    const std::string_view value = absl::StripAsciiWhitespace(parts.second);
    const bool starts_list = value.starts_with('[');
    if (in_list || starts_list) {
      if (starts_list) settings.ignored.emplace_back(name);
      in_list = !value.ends_with(']');
    } else if (name == "expandable_segments") {
      FAUX_CHECK_VALUE(value == "True" || value == "False",
                       "the allocator's option ", name,
                       " takes True or False, not '", value, "'");
      settings.expandable_segments = value == "True";
    } else if (name == "max_split_size_mb") {
      settings.max_split_size = Count(name, value) << 20;
    } else if (name == "max_non_split_rounding_mb") {
      settings.max_non_split_rounding = Count(name, value) << 20;
    } else if (name == "large_segment_size_mb") {
      settings.large_segment_size = std::max<int64_t>(Count(name, value), 10)
                                    << 20;
    } else if (name == "roundup_power2_divisions") {
      settings.power2_divisions = Count(name, value);
    } else if (!name.starts_with("pinned_") && value != "native") {
      settings.ignored.emplace_back(name);
    }
  }
  return settings;
}

AllocatorSettings AllocatorSettings::Read() {
  return Parse(
      c10::utils::get_env("PYTORCH_CUDA_ALLOC_CONF")
          .value_or(c10::utils::get_env("PYTORCH_ALLOC_CONF").value_or("")));
}

}  // namespace faux::internal
