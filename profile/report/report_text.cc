#include <cstddef>
#include <map>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/printable.h"
#include "profile/report/profile_report.h"
#include "profile/report/summaries.h"
#include "profile/report/time_text.h"
#include "profile/report/units.h"

namespace faux {
namespace {

using internal::BytesText;
using internal::FlopsText;
using internal::Printable;
using internal::TitleOf;

constexpr size_t kLargestShown = 10;

void AppendRow(int64_t bytes, std::string_view what, std::string_view more,
               std::string& text) {
  const std::string line =
      absl::StrFormat("  %12s  %-22s%s", BytesText(bytes), what, more);
  absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(Printable(line)),
                  "\n");
}

void AppendMemory(const DeviceMemory& memory, std::string& text) {
  absl::StrAppendFormat(&text, "%s: peak %s %s\n  %-22s%12s%12s\n",
                        memory.device.str(), BytesText(memory.peak.total()),
                        internal::PlaceOfPeak(memory), "", "at peak", "at end");
  for (const MemoryKind kind : kMemoryKinds) {
    absl::StrAppendFormat(&text, "  %-22s%12s%12s\n", TitleOf(kind),
                          BytesText(memory.peak[kind]),
                          BytesText(memory.live[kind]));
  }
  absl::StrAppend(&text, "  Largest at the peak:\n");
  for (const Allocations& group :
       memory.at_peak | std::views::take(kLargestShown)) {
    AppendRow(
        group.bytes, TitleOf(group.kind),
        absl::StrCat(group.op,
                     group.op.empty() || group.module.empty() ? "" : " in ",
                     group.module),
        text);
  }
  text += '\n';
}

// Like "bfloat16, float32", for the dtypes that have a tenth of that kind.
std::string DtypesOf(const DeviceMemory& memory, MemoryKind kind) {
  std::map<std::string, int64_t> bytes;
  for (const LiveTensors& tensors : memory.tensors_at_peak) {
    if (tensors.kind == kind && !tensors.shape.empty())
      bytes[tensors.shape.substr(0, tensors.shape.find('['))] += tensors.bytes;
  }
  std::erase_if(bytes, [&](const auto& each) {
    return each.second < memory.peak[kind] / 10;
  });
  return absl::StrJoin(std::views::keys(bytes), ", ");
}

void AppendHolders(const DeviceMemory& memory, std::string& text) {
  constexpr size_t kTensorsShown = 3;
  absl::StrAppend(&text, memory.device.str(), " has its peak ",
                  internal::PlaceOfPeak(memory), "\n");
  for (const MemoryKind kind : kMemoryKinds) {
    if (memory.peak[kind] > 0)
      AppendRow(memory.peak[kind], TitleOf(kind), DtypesOf(memory, kind), text);
  }
  AppendRow(memory.outside_bytes, "context and NCCL", "outside the allocator",
            text);
  text += "The largest tensors there:\n";
  for (const LiveTensors& tensors :
       memory.tensors_at_peak | std::views::take(kTensorsShown)) {
    AppendRow(
        tensors.bytes, TitleOf(tensors.kind),
        absl::StrCat(tensors.count, " x ",
                     tensors.shape.empty() ? tensors.op : tensors.shape, " ",
                     tensors.module.empty() ? tensors.source : tensors.module),
        text);
  }
}

std::string AdviceText(const ProfileReport& report) {
  std::string text;
  for (const Advice& each : report.advice())
    absl::StrAppend(&text,
                    text.empty() ? "Any of these would be enough:\n" : "", "  ",
                    Printable(each.text), "\n");
  return text;
}

std::string TimeText(const ProfileReport& report) {
  std::string text;
  for (const std::string& sentence : internal::TimeSentencesOf(report))
    absl::StrAppend(&text, text.empty() ? "" : "  ", Printable(sentence), "\n");
  return text;
}

std::string HostText(const ProfileReport& report) {
  if (report.process_bytes == 0) return "";
  return absl::StrCat("The host holds up to ",
                      BytesText(report.peak_bytes(c10::kCPU)),
                      " of tensors, and ", BytesText(report.process_bytes),
                      " for the process itself.\n");
}

}  // namespace

std::string ProfileReport::ToSummary() const {
  constexpr int64_t kLinesBeforeFooter = 22;
  constexpr int64_t kLeastNotesShown = 4;
  std::string text = internal::VerdictOf(*this) + "\n\n";
  if (const DeviceMemory* memory = internal::FullestGpu(*this))
    AppendHolders(*memory, text);
  absl::StrAppend(&text, AdviceText(*this), HostText(*this), TimeText(*this));
  const int64_t shown = std::max(
      kLeastNotesShown, kLinesBeforeFooter - std::ranges::count(text, '\n'));
  for (const std::string& note : notes | std::views::take(shown))
    absl::StrAppend(&text, "Note: ", Printable(note), "\n");
  if (std::ssize(notes) > shown)
    absl::StrAppend(&text, "There are ", std::ssize(notes) - shown,
                    " more notes.\n");
  return text;
}

std::string ProfileReport::ToText() const {
  std::string text = internal::VerdictOf(*this);
  if (!text.empty()) text += "\n\n";
  for (const DeviceMemory& memory : devices) {
    if (!internal::IsNegligible(memory, *this)) {
      AppendMemory(memory, text);
    } else {
      absl::StrAppend(&text, "cpu: peak ", BytesText(memory.peak.total()),
                      "\n\n");
    }
  }
  absl::StrAppend(&text, AdviceText(*this), HostText(*this), TimeText(*this));
  constexpr std::string_view kRow = "  %14s%14s%8s  %s\n";
  absl::StrAppend(&text, "Total: ", FlopsText(flops()),
                  steps.empty() ? "" : ", with ", internal::StepsText(*this),
                  "\n");
  absl::StrAppendFormat(&text, kRow, "forward", "backward", "calls",
                        "operator");
  std::vector<std::string_view> uncounted;
  for (const OperatorCost& cost : operators) {
    if (cost.calls_without_formula > 0) {
      uncounted.push_back(absl::StripPrefix(cost.op, "aten::"));
    }
    if (cost.forward_flops + cost.backward_flops == 0) continue;
    absl::StrAppendFormat(
        &text, kRow, FlopsText(cost.forward_flops),
        FlopsText(cost.backward_flops),
        absl::StrCat(cost.forward_calls + cost.backward_calls), cost.op);
  }
  if (!uncounted.empty()) {
    absl::StrAppend(&text, "No formula, and not counted: ",
                    absl::StrJoin(uncounted, ", "), "\n");
  }
  for (const Collective& all : collectives) {
    absl::StrAppend(&text, "Communication: ", BytesText(all.bytes), " in ",
                    all.calls, " x ", all.name, "\n");
  }
  for (const std::string& note : notes) {
    absl::StrAppend(&text, "Note: ", Printable(note), "\n");
  }
  return text;
}

}  // namespace faux
