#include <cstddef>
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
#include "profile/report/units.h"

namespace faux {
namespace {

using internal::BytesText;
using internal::FlopsText;
using internal::Printable;
using internal::TitleOf;

constexpr size_t kLargestShown = 10;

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
    const std::string line = absl::StrFormat(
        "  %12s  %-22s%s%s%s", BytesText(group.bytes), TitleOf(group.kind),
        group.op, group.op.empty() || group.module.empty() ? "" : " in ",
        group.module);
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(Printable(line)),
                    "\n");
  }
  text += '\n';
}

}  // namespace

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
