#include "crossref/report.h"

#include <algorithm>
#include <cstdint>
#include <ostream>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/printable.h"

namespace faux {
namespace {

using internal::Printable;

std::pair<const char*, const char*> LabelsOf(std::string_view check) {
  if (check == "fake") return {"real", "fake"};
  if (check == "decomposition") return {"real", "decomposition"};
  if (check == "reference") return {"reference", "operator"};
  if (check == "compile") return {"eager", "compiled"};
  if (check == "model") return {"reference", "candidate"};
  return {"expected", "actual"};
}

void PrintHeading(std::ostream& out, const Finding& finding) {
  out << Printable(finding.op) << " (" << internal::PhaseName(finding.phase)
      << "): ";
  if (finding.field == "crash" || finding.field == "hang") {
    out << "a " << finding.field;
  } else if (internal::AcceptsInvalid(finding)) {
    out << "mismatch in error of call: accepts what the real kernel rejects";
  } else {
    if (finding.check != "fake") out << Printable(finding.check) << " check: ";
    out << "mismatch in "
        << Printable(finding.field + " of " + finding.subject);
  }
}

void PrintCode(std::ostream& out, const char* language, std::string_view code) {
  if (code.empty()) return;
  out << "\n  " << language << ":\n    "
      << absl::StrReplaceAll(Printable(code, "\n"),
                             {{"\n\n", "\n\n    "}, {"\n", "\n    "}});
}

}  // namespace

bool Report::ok() const {
  return std::ranges::none_of(findings, internal::IsError);
}

int64_t Report::unchecked() const {
  int64_t total = 0;
  for (const Skipped& entry : skipped) total += entry.count;
  return total;
}

std::ostream& operator<<(std::ostream& out, const Finding& finding) {
  const auto [real, fake] = LabelsOf(finding.check);
  PrintHeading(internal::IsError(finding) ? out : out << "warning: ", finding);
  out << "\n  " << real << ": " << Printable(finding.real) << "\n  " << fake
      << ": " << Printable(finding.fake)
      << "\n  call: " << Printable(finding.call);
  if (!finding.variations.empty()) {
    out << "\n  seen in " << finding.count
        << (finding.count == 1 ? " call: " : " calls: ")
        << Printable(absl::StrJoin(finding.variations, "; "));
  }
  PrintCode(out, "C++", finding.cpp_reproducer);
  PrintCode(out, "Python", finding.python_reproducer);
  PrintCode(out, "A derived fake kernel", finding.suggested_fix);
  return out;
}

std::ostream& operator<<(std::ostream& out, const Report& report) {
  for (const Finding& finding : report.findings)
    internal::PrintBySeverity(out, finding) << "\n";
  return internal::PrintSummary(out, report);
}

namespace internal {

const char* PhaseName(Phase phase) {
  constexpr const char* kNames[] = {"forward", "backward", "forward-mode AD"};
  return kNames[static_cast<int>(phase)];
}

std::ostream& PrintSummary(std::ostream& out, const Report& report) {
  for (const Note& note : report.notes) {
    out << "note: " << Printable(note.op + ": " + note.text) << "\n";
  }
  for (const Skipped& entry : report.skipped) {
    out << "unchecked: " << entry.count << " x "
        << Printable(entry.op + ": " + entry.reason) << "\n";
  }
  const int64_t errors = std::ranges::count_if(report.findings, IsError);
  const int64_t warnings = std::ssize(report.findings) - errors;
  out << report.checked << " calls checked, " << errors
      << (errors == 1 ? " mismatch, " : " mismatches, ");
  if (warnings > 0)
    out << warnings << (warnings == 1 ? " warning, " : " warnings, ");
  return out << report.unchecked() << " unchecked";
}

void AddSkipped(Report& report, const Skipped& skipped) {
  const auto known = std::ranges::find_if(report.skipped, [&](const auto& s) {
    return s.op == skipped.op && s.reason == skipped.reason;
  });
  if (known != report.skipped.end()) {
    known->count += skipped.count;
  } else {
    report.skipped.push_back(skipped);
  }
}

void AddNote(Report& report, const Note& note) {
  if (std::ranges::none_of(report.notes, [&](const Note& known) {
        return known.op == note.op && known.text == note.text;
      })) {
    report.notes.push_back(note);
  }
}

void AddSummary(Report& report, const Report& part) {
  report.checked += part.checked;
  for (const Skipped& skipped : part.skipped) AddSkipped(report, skipped);
  for (const Note& note : part.notes) AddNote(report, note);
}

bool AcceptsInvalid(const Finding& finding) {
  return finding.check == "fake" && finding.field == "error" &&
         finding.fake == "returned";
}

std::string PlaceOf(const Finding& finding) {
  const std::string_view subject = finding.subject;
  std::string place = absl::StrCat(
      finding.check, ", ", subject.substr(0, subject.find_first_of("[(")));
  if (finding.field == "error") {
    // The type alone, since a message may name sizes and dtypes.
    const std::string_view ending = finding.fake;
    absl::StrAppend(&place, ", ", ending.substr(0, ending.find(':')));
  }
  return place;
}

std::string CauseOf(const Finding& finding) {
  return absl::StrCat(finding.op, " ", finding.field, " ", PlaceOf(finding));
}

std::ostream& PrintBySeverity(std::ostream& out, const Finding& finding) {
  if (IsError(finding)) return out << finding;
  constexpr size_t kLongest = 120;
  PrintHeading(out << "warning: ", finding);
  out << ": " << Printable(finding.fake.substr(0, kLongest));
  if (!finding.variations.empty())
    out << " (" << Printable(finding.variations[0]) << ")";
  return out;
}

int RankOf(const Finding& finding) {
  if (AcceptsInvalid(finding) || !IsError(finding)) return kLastRank;
  if (finding.field == "crash" || finding.field == "hang") return 1;
  const bool loud = finding.field == "error" || finding.field == "kernel" ||
                    finding.check == "sweep" || finding.check == "dtypes" ||
                    finding.check == "compliance" ||
                    finding.check == "symbols" || finding.check == "tags";
  return loud ? 2 : 0;
}

void AddAudit(Report& report, Report part) {
  AddSummary(report, part);
  report.seconds += part.seconds;
  std::vector<Finding>& findings = report.findings;
  for (Finding& finding : part.findings) {
    const auto known = std::ranges::find(findings, CauseOf(finding), CauseOf);
    if (known == findings.end()) {
      findings.push_back(std::move(finding));
      continue;
    }
    if (IsError(finding) && !IsError(*known)) std::swap(finding, *known);
    known->count += finding.count;
    if (known->suggested_fix.empty())
      known->suggested_fix = finding.suggested_fix;
  }
  std::ranges::stable_sort(findings, {}, RankOf);
}

}  // namespace internal

}  // namespace faux
