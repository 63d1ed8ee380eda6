#include "crossref/audit/suite/expected_failures.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/check.h"
#include "base/files.h"
#include "base/printable.h"

namespace faux::internal {
namespace {

ExpectedFailure EntryOf(const std::string& path, const Line& line) {
  const std::string_view text = line.text;
  const size_t name_end = std::min(text.find_first_of(" \t"), text.size());
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text.substr(name_end), absl::MaxSplits(':', 1));
  const std::pair<std::string_view, std::string_view> what = absl::StrSplit(
      absl::StripAsciiWhitespace(parts.first), absl::MaxSplits(" (", 1));
  ExpectedFailure entry = {
      std::string(absl::StripSuffix(text.substr(0, name_end), ".default")),
      std::string(what.first), std::string(absl::StripSuffix(what.second, ")")),
      std::string(absl::StripAsciiWhitespace(parts.second)),
      absl::StrCat(path, ":", line.number)};
  FAUX_CHECK_VALUE(!entry.field.empty() &&
                       entry.field.find(' ') == std::string::npos &&
                       !entry.reason.empty(),
                   entry.source, ": expected 'OP FIELD: REASON', not '",
                   text.substr(0, 400), "'");
  return entry;
}

std::string ReasonFor(const Finding& finding) {
  if (AcceptsInvalid(finding)) return "accepts what the real kernel rejects";
  return Printable(absl::StrCat(finding.subject, ": expected ", finding.real,
                                ", found ", finding.fake));
}

// A backward pass may have a finding of another operator.
std::string PlaceIn(const std::string& op, const Finding& finding) {
  const std::string_view other = finding.op;
  return Printable(other == op
                       ? PlaceOf(finding)
                       : absl::StrCat(PlaceOf(finding), ", of ",
                                      other.substr(other.rfind(':') + 1)));
}

// Takes the one finding that the line is about. A line with no place may show
// it by its reason. Else it takes a warning first, which hides nothing.
std::optional<Finding> Take(const ExpectedFailure& entry,
                            std::vector<Finding>& findings) {
  const bool says_lax = entry.reason == "accepts what the real kernel rejects";
  const auto fit = [&](const Finding& finding) {
    if (finding.field != entry.field) return 0;
    if (!entry.place.empty())
      return entry.place == PlaceIn(entry.op, finding) ? 1 : 0;
    if (says_lax) return AcceptsInvalid(finding) ? 1 : 0;
    if (entry.reason.starts_with(finding.subject + ": expected ") &&
        !AcceptsInvalid(finding))
      return 3;
    return IsError(finding) ? 1 : 2;
  };
  const auto best = std::ranges::max_element(findings, {}, fit);
  if (best == findings.end() || fit(*best) == 0) return std::nullopt;
  Finding taken = std::move(*best);
  findings.erase(best);
  return taken;
}

// One that checked nothing cannot say that a finding is gone.
bool WasJudged(const Report& report) {
  return report.checked > 0 || !report.ok();
}

}  // namespace

void ExpectedFailures::Read(const std::string& path) {
  const std::string text = ReadText(path);
  for (const Line& line : LinesOf(text)) {
    if (!line.text.starts_with("#")) entries_.push_back(EntryOf(path, line));
  }
  // Those that name their finding choose first.
  std::ranges::stable_partition(entries_, [](const ExpectedFailure& entry) {
    return !entry.place.empty();
  });
}

void ExpectedFailures::CheckOperators(
    const std::set<std::string>& known) const {
  for (const ExpectedFailure& entry : entries_) {
    FAUX_CHECK_VALUE(known.contains(entry.op), entry.source, ": ", entry.op,
                     " is not among the audited operators");
  }
}

void ExpectedFailures::Apply(OperatorResult& result) const {
  if (!WasJudged(result.report)) return;
  std::vector<Finding>& findings = result.report.findings;
  std::vector<Finding> gone;
  for (const ExpectedFailure& entry : entries_) {
    if (entry.op != result.report.op) continue;
    if (std::optional<Finding> listed = Take(entry, findings)) {
      result.expected.push_back(*std::move(listed));
      continue;
    }
    gone.push_back({.op = entry.op,
                    .call = entry.op,
                    .subject = entry.source,
                    .field = "expectation",
                    .real = "a finding in " + entry.field,
                    .fake = "none; remove the line",
                    .check = "sweep"});
  }
  findings.insert(std::ranges::find_if_not(findings, IsError), gone.begin(),
                  gone.end());
}

void UpdateExpectedFailures(const std::string& path,
                            const SweepResults& results) {
  std::map<std::string, std::vector<Finding>> unlisted;
  for (const OperatorResult& result : results) {
    if (WasJudged(result.report))
      unlisted[result.report.op] = result.report.findings;
  }
  const std::string old = std::filesystem::exists(path) ? ReadText(path) : "";
  std::set<int> stale;
  for (const bool has_place : {true, false}) {
    for (const Line& line : LinesOf(old)) {
      if (line.text.starts_with("#")) continue;
      const ExpectedFailure entry = EntryOf(path, line);
      const auto found = unlisted.find(entry.op);
      if (entry.place.empty() != has_place && found != unlisted.end() &&
          !Take(entry, found->second))
        stale.insert(line.number);
    }
  }
  std::string text;
  int previous = 0;
  for (const Line& line : LinesOf(old)) {
    text.append(line.number - std::exchange(previous, line.number) - 1, '\n');
    if (!stale.contains(line.number)) absl::StrAppend(&text, line.text, "\n");
  }
  for (const auto& [op, findings] : unlisted) {
    for (const Finding& finding : findings) {
      if (!IsError(finding)) continue;
      absl::StrAppend(&text, op, " ", finding.field, " (", PlaceIn(op, finding),
                      "): ", ReasonFor(finding), "\n");
    }
  }
  WriteText(path, text);
}

}  // namespace faux::internal
