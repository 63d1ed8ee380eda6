#include "profile/allocator/allocator_settings.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/check.h"
#include "c10/util/env.h"

namespace faux::internal {
namespace {

using Divisions = decltype(AllocatorSettings::power2_divisions);
using Option = std::pair<std::string_view, std::string_view>;

// They change nothing in a GPU's memory.
constexpr std::string_view kOtherOptions[] = {
    "pinned_use_background_threads",    "pinned_use_cuda_host_register",
    "pinned_use_hip_host_register",     "pinned_num_register_threads",
    "pinned_reserve_segment_size_mb",   "pinned_max_round_threshold_mb",
    "pinned_max_cached_size_mb",        "pinned_free_catch_all",
    "release_lock_on_cudamalloc",       "release_lock_on_hipmalloc",
    "graph_capture_record_stream_reuse"};

Option OptionOf(std::string_view text) {
  const Option parts = absl::StrSplit(text, absl::MaxSplits(':', 1));
  return {absl::StripAsciiWhitespace(parts.first),
          absl::StripAsciiWhitespace(parts.second)};
}

// A comma within brackets ends none.
std::vector<Option> OptionsOf(std::string_view text) {
  std::vector<Option> options;
  while (!absl::StripAsciiWhitespace(text).empty()) {
    const size_t comma = text.find(',');
    const size_t end =
        text.find(',', text.find('[') < comma ? text.find(']') : 0);
    options.push_back(OptionOf(text.substr(0, end)));
    text.remove_prefix(end < text.size() ? end + 1 : text.size());
  }
  return options;
}

void Require(bool holds, const Option& option, std::string_view wanted) {
  FAUX_CHECK_VALUE(holds, "the allocator's option ", option.first, " takes ",
                   wanted, ", not '", option.second, "'");
}

int64_t BytesOf(const Option& option, int64_t least) {
  int32_t count = 0;
  Require(absl::SimpleAtoi(option.second, &count) && count >= least >> 20,
          option, "a number of at least " + std::to_string(least >> 20));
  return int64_t{count} << 20;
}

double FractionOf(const Option& option) {
  double fraction = 0;
  Require(absl::SimpleAtod(option.second, &fraction) && fraction >= 0 &&
              fraction <= 1,
          option, "a number from 0 to 1");
  return fraction;
}

// Of a number, or of a list such as [256:1,512:2,>:4].
Divisions DivisionsOf(const Option& option) {
  const auto power_of = [&](std::string_view text, bool may_be_zero) {
    uint32_t number = 0;
    Require(absl::SimpleAtoi(text, &number) &&
                (std::has_single_bit(number) || (may_be_zero && number == 0)),
            option, "powers of 2");
    return number;
  };
  Divisions divisions = {};
  const std::string_view value = option.second;
  if (!value.starts_with('[') || !value.ends_with(']')) {
    divisions.fill(power_of(value, /*may_be_zero=*/false));
    return divisions;
  }
  auto* next = divisions.begin();
  for (const auto& [size, text] :
       OptionsOf(value.substr(1, value.size() - 2))) {
    const int64_t count = power_of(text, /*may_be_zero=*/true);
    auto* last = size == ">" ? divisions.end() - 1
                             : divisions.begin() +
                                   std::min(std::countr_zero(power_of(
                                                size, /*may_be_zero=*/false)),
                                            15);
    // Only the first and the last entry stand for a range.
    std::fill(
        next == divisions.begin() || size == ">" ? std::min(next, last) : last,
        last + 1, count);
    next = last + 1;
  }
  return divisions;
}

void Apply(const Option& option, AllocatorSettings& settings) {
  const auto& [name, value] = option;
  if (name == "expandable_segments") {
    Require(value == "True" || value == "False", option, "True or False");
    settings.expandable_segments = value == "True";
  } else if (name == "max_split_size_mb") {
    settings.max_split_size = BytesOf(option, settings.large_segment_size);
  } else if (name == "max_non_split_rounding_mb") {
    settings.max_non_split_rounding =
        BytesOf(option, settings.large_segment_size);
  } else if (name == "large_segment_size_mb") {
    settings.max_non_split_rounding = settings.large_segment_size =
        BytesOf(option, int64_t{11} << 20);
  } else if (name == "roundup_power2_divisions") {
    settings.power2_divisions = DivisionsOf(option);
  } else if (name == "per_process_memory_fraction") {
    settings.memory_fraction = FractionOf(option);
  } else if (name == "garbage_collection_threshold") {
    Require(FractionOf(option) > 0 && FractionOf(option) < 1, option,
            "a number between 0 and 1");
    settings.ignored.emplace_back(name);
  } else if (name == "backend") {
    Require(value == "native" || value == "cudaMallocAsync", option,
            "native or cudaMallocAsync");
    if (value != "native") settings.ignored.emplace_back(name);
  } else {
    FAUX_CHECK_VALUE(std::ranges::count(kOtherOptions, name) > 0,
                     "the allocator has no option '", name, "'");
  }
}

}  // namespace

AllocatorSettings AllocatorSettings::Read() {
  return AllocatorSettings().With(
      c10::utils::get_env("PYTORCH_CUDA_ALLOC_CONF")
          .value_or(c10::utils::get_env("PYTORCH_ALLOC_CONF").value_or("")));
}

AllocatorSettings AllocatorSettings::With(std::string_view text) const {
  AllocatorSettings settings = *this;
  // PyTorch starts these two anew.
  settings.max_split_size = AllocatorSettings().max_split_size;
  settings.power2_divisions = {};
  std::vector<Option> options = OptionsOf(text);
  std::ranges::stable_partition(options, [](const Option& option) {
    return option.first == "large_segment_size_mb";
  });
  for (const Option& option : options) Apply(option, settings);
  return settings;
}

int64_t AllocatorSettings::DivisionsAt(int64_t bytes) const {
  const int power = std::bit_width(static_cast<uint64_t>(bytes)) - 21;
  return std::max<int64_t>(power2_divisions[std::clamp(power, 0, 15)], 1);
}

}  // namespace faux::internal
