#include "crossref/audit/suite/report_file.h"

#include <algorithm>
#include <cstdint>
#include <ostream>
#include <sstream>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/printable.h"

namespace faux::internal {

namespace {

std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(
      Printable(text, "\n"),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

void PrintEntry(std::ostream& out, const Finding& finding) {
  PrintBySeverity(out, finding) << (IsError(finding) ? "\n\n" : "\n");
}

bool Fails(const OperatorResult& result) { return !result.report.ok(); }

bool IsUnchecked(const OperatorResult& result) {
  return result.report.checked == 0 && result.report.ok() &&
         result.expected.empty();
}

}  // namespace

void PrintResult(std::ostream& out, const OperatorResult& result,
                 bool verbose) {
  for (const Finding& finding : result.report.findings)
    PrintEntry(out, finding);
  if (verbose) PrintDetails(out, result);
}

void PrintFindings(std::ostream& out, c10::ArrayRef<OperatorResult> results,
                   int first_rank, int last_rank) {
  for (int rank = first_rank; rank <= last_rank; ++rank) {
    for (const OperatorResult& result : results) {
      for (const Finding& finding : result.report.findings) {
        if (RankOf(finding) == rank) PrintEntry(out, finding);
      }
    }
  }
}

void PrintDetails(std::ostream& out, const OperatorResult& result) {
  for (const Finding& finding : result.expected)
    out << "expected: " << finding << "\n\n";
  PrintSummary(out, result.report)
      << " in " << Printable(result.report.op) << "\n";
}

void PrintTotals(std::ostream& out, const SweepResults& results) {
  int64_t checked = 0;
  int64_t unchecked = 0;
  int64_t findings = 0;
  int64_t warnings = 0;
  size_t expected = 0;
  for (const OperatorResult& result : results) {
    checked += result.report.checked;
    unchecked += result.report.unchecked();
    for (const Finding& finding : result.report.findings)
      ++(IsError(finding) ? findings : warnings);
    expected += result.expected.size();
  }
  const int64_t failed = std::ranges::count_if(results, Fails);
  const int64_t left = std::ranges::count_if(results, IsUnchecked);
  out << "operators: " << std::ssize(results) - failed - left << " passed, "
      << failed << " failed, " << left << " unchecked; findings: " << findings
      << " new, " << expected << " expected; warnings: " << warnings
      << "; calls: " << checked << " checked, " << unchecked << " unchecked\n";
}

std::string ToJunit(const SweepResults& results) {
  std::string xml = absl::StrCat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite "
      "name=\"faux audit\" tests=\"",
      results.size(), "\" failures=\"", std::ranges::count_if(results, Fails),
      "\" errors=\"0\" skipped=\"", std::ranges::count_if(results, IsUnchecked),
      "\">\n");
  for (const OperatorResult& result : results) {
    absl::StrAppend(
        &xml, "<testcase classname=\"",
        Escaped(result.report.op.substr(0, result.report.op.find("::"))),
        "\" name=\"", Escaped(result.report.op), "\" time=\"",
        result.report.seconds, "\">");
    std::ostringstream text;
    PrintResult(text, result, /*verbose=*/true);
    if (IsUnchecked(result)) xml += "<skipped/>";
    if (Fails(result)) {
      const Finding& first = result.report.findings[0];
      absl::StrAppend(&xml, "<failure message=\"",
                      Escaped(first.field + " of " + first.subject), "\">",
                      Escaped(text.str()), "</failure></testcase>\n");
    } else {
      absl::StrAppend(&xml, "<system-out>", Escaped(text.str()),
                      "</system-out></testcase>\n");
    }
  }
  return xml + "</testsuite>\n</testsuites>\n";
}

}  // namespace faux::internal
