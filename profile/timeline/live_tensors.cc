#include "profile/timeline/live_tensors.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace faux::internal {
namespace {

// The parts of a module's path. Each that is a number is empty.
using Pattern = std::vector<std::string_view>;

struct Layers {
  // For each part of the pattern, the numbers that stood there.
  std::vector<std::set<uint64_t>> numbers;
  int64_t count = 0;
  int64_t bytes = 0;
};

// Like "0-3,7".
std::string RangesText(const std::set<uint64_t>& numbers) {
  std::string text;
  for (const uint64_t number : numbers) {
    if (!numbers.contains(number - 1)) {
      absl::StrAppend(&text, text.empty() ? "" : ",", number);
    } else if (!numbers.contains(number + 1)) {
      absl::StrAppend(&text, "-", number);
    }
  }
  return text;
}

std::string PathOf(const Pattern& pattern, const Layers& layers) {
  std::vector<std::string> parts;
  parts.reserve(pattern.size());
  for (size_t i = 0; i < pattern.size(); ++i)
    parts.push_back(absl::StrCat(pattern[i], RangesText(layers.numbers[i])));
  return absl::StrJoin(parts, ".");
}

}  // namespace

std::vector<Allocations> Grouped(std::span<const Block> blocks) {
  using Key = std::tuple<MemoryKind, std::string_view, std::string_view>;
  std::map<Key, std::pair<int64_t, int64_t>> sums;
  for (const Block& block : blocks) {
    auto& [count, bytes] =
        sums[{block.kind, block.place.op, block.place.module}];
    ++count;
    bytes += block.bytes;
  }
  std::vector<Allocations> groups;
  groups.reserve(sums.size());
  for (const auto& [key, sum] : sums) {
    const auto& [kind, op, module] = key;
    groups.push_back(
        {kind, std::string(op), std::string(module), sum.first, sum.second});
  }
  std::ranges::stable_sort(groups, std::greater(), &Allocations::bytes);
  return groups;
}

std::vector<LiveTensors> RolledUp(std::span<const Block> blocks) {
  using Text = std::string_view;
  std::map<std::tuple<Pattern, MemoryKind, Text, Text, Text>, Layers> sums;
  for (const Block& block : blocks) {
    Pattern pattern = absl::StrSplit(block.place.module, '.');
    std::vector<std::pair<size_t, uint32_t>> numbers;
    for (size_t i = 0; i < pattern.size(); ++i) {
      if (uint32_t number = 0; absl::SimpleAtoi(pattern[i], &number)) {
        numbers.emplace_back(i, number);
        pattern[i] = {};
      }
    }
    Layers& layers = sums[{pattern, block.kind, block.place.op, block.shape,
                           block.place.source}];
    layers.numbers.resize(pattern.size());
    for (const auto& [i, number] : numbers) layers.numbers[i].insert(number);
    ++layers.count;
    layers.bytes += block.bytes;
  }
  std::vector<LiveTensors> rows;
  rows.reserve(sums.size());
  for (const auto& [key, layers] : sums) {
    const auto& [pattern, kind, op, shape, source] = key;
    rows.push_back({{kind, std::string(op), PathOf(pattern, layers),
                     layers.count, layers.bytes},
                    std::string(shape),
                    std::string(source)});
  }
  std::ranges::stable_sort(rows, std::greater(), &LiveTensors::bytes);
  return rows;
}

}  // namespace faux::internal
