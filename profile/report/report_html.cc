#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/printable.h"
#include "profile/report/chart.h"
#include "profile/report/page_assets.h"
#include "profile/report/profile_report.h"
#include "profile/report/summaries.h"
#include "profile/report/time_text.h"
#include "profile/report/units.h"

namespace faux {
namespace {

using internal::BytesText;
using internal::FlopsText;
using internal::TitleOf;

std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(
      internal::Printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string Cell(std::string_view text) {
  return absl::StrCat("<td>", Escaped(text), "</td>");
}

std::string Cell(double value, std::string_view text) {
  return absl::StrFormat("<td data-value=\"%.0f\">%s</td>", value, text);
}

std::string Cell(int64_t count) {
  return Cell(static_cast<double>(count), absl::StrCat(count));
}

std::string Table(std::initializer_list<std::string_view> texts,
                  std::initializer_list<std::string_view> numbers,
                  std::string_view rows) {
  std::string html = "<div class=\"scroll\"><table><thead><tr>";
  for (const std::string_view title : texts) {
    absl::StrAppend(&html, "<th><button>", title, "</button></th>");
  }
  for (const std::string_view title : numbers) {
    absl::StrAppend(&html, "<th class=\"number\"><button>", title,
                    "</button></th>");
  }
  return absl::StrCat(html, "</tr></thead><tbody>\n", rows,
                      "</tbody></table></div>\n");
}

std::string MemorySection(const DeviceMemory& memory,
                          const ProfileReport& report) {
  std::string html =
      absl::StrCat("<h2>Memory on ", memory.device.str(),
                   "</h2>\n<p>The peak is <b>", BytesText(memory.peak.total()),
                   "</b>, ", Escaped(internal::PlaceOfPeak(memory)), ".</p>\n");
  if (internal::IsNegligible(memory, report)) return html;
  absl::StrAppend(&html, internal::ChartOf(memory, report.steps),
                  "\n<ul class=\"legend\">");
  for (const MemoryKind kind : kMemoryKinds) {
    absl::StrAppend(&html, "<li class=\"", NameOf(kind), "\">", TitleOf(kind),
                    " <b>", BytesText(memory.peak[kind]), "</b></li>");
  }
  if (memory.capacity_bytes > 0) {
    absl::StrAppend(&html, "<li class=\"reserved\">reserved <b>",
                    BytesText(memory.peak_reserved_bytes), "</b></li>");
  }
  std::string rows;
  for (const LiveTensors& group : memory.tensors_at_peak) {
    absl::StrAppend(
        &rows, "<tr>", Cell(TitleOf(group.kind)), Cell(group.op),
        Cell(group.module), Cell(group.shape), Cell(group.source),
        Cell(group.count),
        Cell(static_cast<double>(group.bytes), BytesText(group.bytes)),
        "</tr>\n");
  }
  return absl::StrCat(html, "</ul>\n<h3>Live at the peak</h3>\n",
                      Table({"Kind", "Made by", "Module", "Tensor", "Line"},
                            {"Count", "Size"}, rows));
}

std::string AdviceSection(const ProfileReport& report) {
  std::string items;
  for (const Advice& each : report.advice())
    absl::StrAppend(&items, "<li>", Escaped(each.text), "</li>\n");
  return items.empty()
             ? ""
             : absl::StrCat("<p>Any of these would be enough:</p>\n<ul>\n",
                            items, "</ul>\n");
}

std::string TimeTable(std::string_view title,
                      const std::vector<TimeShare>& shares, double whole) {
  std::string rows;
  for (const TimeShare& each : shares) {
    absl::StrAppend(
        &rows, "<tr>",
        Cell(each.name.empty() ? "outside any module" : each.name),
        Cell(each.calls_without_estimate > 0 ? "no estimate" : ""),
        Cell(static_cast<int64_t>(std::round(each.calls))),
        Cell(1e9 * each.seconds, internal::SecondsText(each.seconds)),
        Cell(1e9 * each.seconds, internal::ShareText(each.seconds, whole)),
        "</tr>\n");
  }
  return Table({title, "Note"}, {"Calls", "Time", "Share"}, rows);
}

std::string TimeSection(const ProfileReport& report) {
  const StepTime& time = report.step_time;
  if (time.seconds == 0) return "";
  return absl::StrCat(
      "<h2>Time</h2>\n<p>",
      Escaped(absl::StrJoin(internal::TimeSentencesOf(report), " ")),
      "</p>\n<h3>By operator</h3>\n",
      TimeTable("Operator", time.operators, time.kernel_seconds),
      "<h3>By module</h3>\n",
      TimeTable("Module", time.modules, time.kernel_seconds));
}

std::string FlopsSection(const ProfileReport& report) {
  const auto steps =
      static_cast<double>(std::max<size_t>(report.steps.size(), 1));
  const auto cell = [&](double flops) {
    flops /= steps;
    return Cell(flops, flops > 0 ? FlopsText(flops) : "");
  };
  std::string rows;
  for (const OperatorCost& cost : report.operators) {
    absl::StrAppend(&rows, "<tr>", Cell(cost.op),
                    Cell(cost.calls_without_formula > 0 ? "no formula" : ""),
                    Cell(cost.forward_calls + cost.backward_calls),
                    cell(cost.forward_flops), cell(cost.backward_flops),
                    cell(cost.forward_flops + cost.backward_flops), "</tr>\n");
  }
  std::string html = absl::StrCat("<h2>Arithmetic</h2>\n<p><b>",
                                  FlopsText(report.flops() / steps), "</b>");
  if (!report.steps.empty())
    absl::StrAppend(&html, " per step, on average over ", report.steps.size());
  return absl::StrCat(
      html, ": ", FlopsText(report.forward_flops() / steps), " forward and ",
      FlopsText(report.backward_flops() / steps),
      " backward. Operators with no formula are not counted.</p>\n",
      Table({"Operator", "Note"}, {"All calls", "Forward", "Backward", "Total"},
            rows));
}

std::string CollectivesSection(const std::vector<Collective>& collectives) {
  if (collectives.empty()) return "";
  std::string rows;
  for (const Collective& all : collectives) {
    absl::StrAppend(&rows, "<tr>", Cell(all.name), Cell(all.calls),
                    Cell(static_cast<double>(all.bytes), BytesText(all.bytes)),
                    "</tr>\n");
  }
  return absl::StrCat(
      "<h2>Communication</h2>\n<p>These are one rank's, over the whole "
      "run.</p>\n",
      Table({"Collective"}, {"Calls", "Size"}, rows));
}

std::string NotesSection(const std::vector<std::string>& notes) {
  if (notes.empty()) return "";
  std::string html = "<h2>Notes</h2>\n<ul>\n";
  for (const std::string& note : notes)
    absl::StrAppend(&html, "<li>", Escaped(note), ".</li>\n");
  return html + "</ul>\n";
}

}  // namespace

std::string ProfileReport::ToHtml() const {
  std::string html =
      absl::StrCat(internal::kPageHead, "<h1>Faux profile</h1>\n");
  if (!gpu.empty()) {
    absl::StrAppend(&html, "<p class=\"verdict", fits() ? "" : " short", "\">",
                    Escaped(internal::VerdictOf(*this)), "</p>\n",
                    AdviceSection(*this));
  }
  if (!notes.empty())
    html += "<p>The notes at the end say what these figures assume.</p>\n";
  for (const DeviceMemory& memory : devices)
    html += MemorySection(memory, *this);
  return absl::StrCat(html, TimeSection(*this), FlopsSection(*this),
                      CollectivesSection(collectives), NotesSection(notes),
                      internal::kPageTail);
}

}  // namespace faux
