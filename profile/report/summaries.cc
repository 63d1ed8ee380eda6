#include "profile/report/summaries.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/printable.h"
#include "profile/report/units.h"

namespace faux::internal {

void SortByFlops(std::vector<OperatorCost>& costs) {
  std::ranges::sort(costs, {}, [](const OperatorCost& cost) {
    return std::tuple(-cost.forward_flops - cost.backward_flops,
                      std::string_view(cost.op));
  });
}

void SortLists(ProfileReport& report) {
  std::ranges::sort(report.devices, {}, [](const DeviceMemory& memory) {
    return std::tuple(memory.device.is_cpu(), memory.device.index());
  });
  SortByFlops(report.operators);
  std::ranges::stable_sort(report.collectives, std::greater(),
                           &Collective::bytes);
}

std::string VerdictOf(const ProfileReport& report) {
  if (report.gpu.empty()) return "";
  const auto fullest = std::ranges::max_element(
      report.devices, {}, [](const DeviceMemory& memory) {
        return std::pair(memory.shortage.has_value(),
                         memory.peak_reserved_bytes);
      });
  if (fullest == report.devices.end() || fullest->peak_reserved_bytes == 0)
    return absl::StrCat("Fits on ", report.gpu, ". It puts nothing on a GPU.");
  const std::string reserved = BytesText(fullest->peak_reserved_bytes);
  const std::string capacity = BytesText(fullest->capacity_bytes);
  if (!fullest->shortage) {
    return absl::StrFormat(
        "Fits on %s. It reserves %s of %s, and allocates %s at its peak.",
        report.gpu, reserved, capacity, BytesText(fullest->peak.total()));
  }
  const auto& [call, op, module, source, requested, allocated] =
      *fullest->shortage;
  return Printable(absl::StrFormat(
      "Does not fit on %s. %s%s%s%s%s asks for %s while %s is in use. The job "
      "would reserve %s, and the GPU has %s.",
      report.gpu, source, source.empty() ? "" : ": ",
      op.empty() ? "A tensor" : op, module.empty() ? "" : " in ", module,
      BytesText(requested), BytesText(allocated), reserved, capacity));
}

std::string PlaceOfPeak(const DeviceMemory& memory) {
  if (memory.peak_op.empty()) {
    return memory.peak.call == 0 ? "at the start" : "at the end";
  }
  return Printable(absl::StrFormat(
      "at call %d, %s%s%s", memory.peak.call, memory.peak_op,
      memory.peak_module.empty() ? "" : " in ", memory.peak_module));
}

std::string StepsText(const ProfileReport& report) {
  if (report.steps.empty()) return "";
  return absl::StrCat(FlopsText(report.steps.back().flops), " in step ",
                      report.steps.size(), ", the last");
}

bool IsNegligible(const DeviceMemory& memory, const ProfileReport& report) {
  constexpr int64_t kFewBytes = int64_t{1} << 20;
  return memory.device.is_cpu() && report.devices.size() > 1 &&
         memory.peak.total() < kFewBytes;
}

}  // namespace faux::internal
