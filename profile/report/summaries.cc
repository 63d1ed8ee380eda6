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
#include "absl/strings/str_join.h"
#include "base/printable.h"
#include "profile/report/units.h"

namespace faux::internal {
namespace {

std::string ShortageText(const ProfileReport& report,
                         const DeviceMemory& memory, const Shortage& shortage) {
  const auto& [call, op, module, source, requested, allocated] = shortage;
  const int64_t before = std::ranges::lower_bound(report.steps, call, {},
                                                  &TrainingStep::last_call) -
                         report.steps.begin();
  std::string when;
  if (before < std::ssize(report.steps)) {
    when = absl::StrCat(", in step ", before + 1);
  } else if (before > 0) {
    when = absl::StrCat(", after step ", before);
  }
  return absl::StrFormat(
      "%s%s%s%s%s asks for %s while %s is in use%s. The job would reserve %s, "
      "and the GPU has %s.",
      source, source.empty() ? "" : ": ", op.empty() ? "A tensor" : op,
      module.empty() ? "" : " in ", module, BytesText(requested),
      BytesText(allocated), when, BytesText(memory.peak_reserved_bytes),
      BytesText(memory.capacity_bytes));
}

}  // namespace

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

const DeviceMemory* FullestGpu(const ProfileReport& report) {
  const auto fullest = std::ranges::max_element(
      report.devices, {}, [](const DeviceMemory& memory) {
        return std::pair(memory.shortage.has_value(),
                         memory.peak_reserved_bytes);
      });
  return fullest != report.devices.end() && fullest->peak_reserved_bytes > 0
             ? &*fullest
             : nullptr;
}

std::string VerdictOf(const ProfileReport& report) {
  if (report.gpu.empty()) return "";
  const DeviceMemory* fullest = FullestGpu(report);
  std::vector<std::string> sentences;
  if (fullest != nullptr && fullest->shortage) {
    sentences = {absl::StrCat("Does not fit on ", report.gpu, "."),
                 ShortageText(report, *fullest, *fullest->shortage)};
  } else if (!report.forecast.empty()) {
    sentences = {absl::StrCat("Does not fit on ", report.gpu, "."),
                 report.forecast};
  } else if (!report.doubts.empty()) {
    sentences = {absl::StrCat("Cannot tell whether it fits on ", report.gpu,
                              ", since ",
                              absl::StrJoin(report.doubts, ", and "), ".")};
  } else {
    sentences = {
        absl::StrCat("Fits on ", report.gpu,
                     fullest != nullptr ? "." : ". It puts nothing on a GPU.")};
  }
  if (fullest != nullptr && !fullest->shortage) {
    sentences.push_back(absl::StrFormat(
        "%s reserves %s of %s, and allocates %s at its peak.",
        report.fits() ? "It" : "So far it",
        BytesText(fullest->peak_reserved_bytes),
        BytesText(fullest->capacity_bytes), BytesText(fullest->peak.total())));
  }
  sentences.insert(sentences.end(), report.remarks.begin(),
                   report.remarks.end());
  return Printable(absl::StrJoin(sentences, " "));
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
