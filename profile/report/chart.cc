#include "profile/report/chart.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "profile/report/units.h"

namespace faux::internal {
namespace {

constexpr double kLeft = 70;
constexpr double kRight = 970;
constexpr double kTop = 26;
constexpr double kBottom = 300;
constexpr int64_t kMostTicks = 8;

// The least of 1, 2, 5, 10 and so on that gives few enough ticks.
int64_t RoundStep(int64_t last) {
  for (int64_t power = 1;; power *= 10) {
    for (const int64_t digit : {1, 2, 5}) {
      if (last / (digit * power) < kMostTicks) return digit * power;
    }
  }
}

int64_t TopOf(const DeviceMemory& memory) {
  const int64_t used =
      std::max({memory.peak.total(), memory.peak_reserved_bytes, int64_t{1}});
  // Under a far capacity, the job would be a flat line.
  return used > memory.capacity_bytes / 16
             ? std::max(used, memory.capacity_bytes)
             : used;
}

class Chart {
 public:
  explicit Chart(const DeviceMemory& memory)
      : memory_(memory),
        last_call_(std::max<int64_t>(memory.live.call, 1)),
        top_bytes_(TopOf(memory)) {}

  std::string Svg(std::span<const TrainingStep> steps) {
    DrawAxes();
    if (memory_.capacity_bytes > 0) {
      DrawArea("reserved", "reserved",
               [](const MemorySample& sample) { return sample.reserved; });
    }
    // Each area reaches down to the axis, and those below it are drawn over it.
    for (const MemoryKind top : kMemoryKinds | std::views::reverse) {
      DrawArea(NameOf(top), TitleOf(top), [&](const MemorySample& sample) {
        int64_t bytes = 0;
        for (const MemoryKind kind : kMemoryKinds)
          bytes += kind <= top ? sample[kind] : 0;
        return bytes;
      });
    }
    DrawSteps(steps);
    DrawLine("peak", X(memory_.peak.call), kTop, X(memory_.peak.call), kBottom);
    if (memory_.capacity_bytes > 0) DrawCapacity();
    return absl::StrCat(
        R"(<svg viewBox="0 0 1000 330" role="img" aria-label="Memory over time">)",
        body_, "</svg>");
  }

 private:
  double X(int64_t call) const {
    return kLeft + (kRight - kLeft) * static_cast<double>(call) /
                       static_cast<double>(last_call_);
  }
  double Y(int64_t bytes) const {
    return kBottom - (kBottom - kTop) * static_cast<double>(bytes) /
                         static_cast<double>(top_bytes_);
  }

  void DrawLine(std::string_view kind, double x1, double y1, double x2,
                double y2) {
    absl::StrAppendFormat(
        &body_, R"(<line class="%s" x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f"/>)",
        kind, x1, y1, x2, y2);
  }

  void DrawText(std::string_view text, double x, double y,
                std::string_view anchor) {
    absl::StrAppendFormat(
        &body_, R"(<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>)", x, y,
        anchor, text);
  }

  void DrawAxes() {
    const auto step = static_cast<int64_t>(
        std::bit_ceil(static_cast<uint64_t>(top_bytes_ / kMostTicks + 1)));
    for (int64_t tick = 0; tick <= top_bytes_ / step; ++tick) {
      const double y = Y(tick * step);
      DrawLine("grid", kLeft, y, kRight, y);
      DrawText(absl::StrReplaceAll(BytesText(tick * step),
                                   {{".00", ""}, {".50", ".5"}}),
               kLeft - 8, y + 4, "end");
    }
    for (int64_t call = 0; call <= last_call_; call += RoundStep(last_call_)) {
      DrawText(absl::StrCat(call == 0 ? "call " : "", call), X(call),
               kBottom + 20, "middle");
    }
  }

  void DrawSteps(std::span<const TrainingStep> steps) {
    const auto every = static_cast<size_t>(RoundStep(std::ssize(steps)));
    constexpr double kLabelWidth = 60;
    double labelled = kLeft - kLabelWidth;
    for (size_t number = every; number <= steps.size(); number += every) {
      const double x = X(steps[number - 1].last_call);
      DrawLine("step", x, 2, x, kBottom);
      if (x - labelled < kLabelWidth) continue;
      DrawText(absl::StrCat("step ", number), x - 5, 13, "end");
      labelled = x;
    }
  }

  void DrawCapacity() {
    const bool shown = memory_.capacity_bytes <= top_bytes_;
    const double y = shown ? Y(memory_.capacity_bytes) : kTop;
    if (shown) DrawLine("capacity", kLeft, y, kRight, y);
    DrawText(absl::StrCat("capacity ", BytesText(memory_.capacity_bytes),
                          shown ? "" : ", far above"),
             kLeft + 5, y - 5, "start");
  }

  void DrawArea(std::string_view kind, std::string_view title,
                absl::FunctionRef<int64_t(const MemorySample&)> height) {
    absl::StrAppendFormat(&body_, "\n<polygon class=\"%s\" points=\"%.0f,%.0f",
                          kind, kLeft, kBottom);
    for (const MemorySample& sample : memory_.timeline)
      absl::StrAppendFormat(&body_, " %.1f,%.1f", X(sample.call),
                            Y(height(sample)));
    absl::StrAppendFormat(&body_, " %.0f,%.0f\"><title>%s</title></polygon>",
                          kRight, kBottom, title);
  }

  const DeviceMemory& memory_;
  const int64_t last_call_;
  const int64_t top_bytes_;
  std::string body_;
};

}  // namespace

std::string ChartOf(const DeviceMemory& memory,
                    std::span<const TrainingStep> steps) {
  return Chart(memory).Svg(steps);
}

}  // namespace faux::internal
