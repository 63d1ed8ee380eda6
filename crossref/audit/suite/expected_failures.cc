#include "crossref/audit/suite/expected_failures.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/check.h"
#include "base/files.h"
#include "base/printable.h"

namespace faux::internal {

namespace {

// An operator and a field.
using Key = std::pair<std::string, std::string>;

Key KeyOf(const std::string& path, const Line& line) {
  const std::vector<std::string_view> words =
      absl::StrSplit(line.text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  FAUX_CHECK_VALUE(words.size() >= 3 && words[1].ends_with(":"), path, ":",
                   line.number, ": expected 'OP FIELD: REASON', not '",
                   line.text.substr(0, 400), "'");
  return Key(absl::StripSuffix(words[0], ".default"),
             absl::StripSuffix(words[1], ":"));
}

std::string ReasonFor(const Finding& finding) {
  if (AcceptsInvalid(finding)) return "accepts what the real kernel rejects";
  return Printable(absl::StrCat(finding.subject, ": expected ", finding.real,
                                ", found ", finding.fake));
}

// One that checked nothing cannot say that a finding is gone.
bool WasJudged(const Report& report) {
  return report.checked > 0 || !report.ok();
}

}  // namespace

void ExpectedFailures::Read(const std::string& path) {
  const std::string text = ReadText(path);
  for (const Line& line : LinesOf(text)) {
    if (line.text.starts_with("#")) continue;
    auto [op, field] = KeyOf(path, line);
    entries_.push_back({std::move(op), std::move(field),
                        absl::StrCat(path, ":", line.number)});
  }
}

void ExpectedFailures::CheckOperators(
    const std::set<std::string>& known) const {
  for (const Entry& entry : entries_) {
    FAUX_CHECK_VALUE(known.contains(entry.op), entry.place, ": ", entry.op,
                     " is not among the audited operators");
  }
}

void ExpectedFailures::Apply(OperatorResult& result) const {
  if (!WasJudged(result.report)) return;
  std::vector<Finding>& findings = result.report.findings;
  std::vector<Finding> gone;
  for (const Entry& entry : entries_) {
    if (entry.op != result.report.op) continue;
    const auto listed = [&](const Finding& finding) {
      return finding.field == entry.field;
    };
    std::ranges::copy_if(findings, std::back_inserter(result.expected), listed);
    std::erase_if(findings, listed);
    if (std::ranges::any_of(result.expected, listed)) continue;
    gone.push_back({.op = entry.op,
                    .call = entry.op,
                    .subject = entry.place,
                    .field = "expectation",
                    .real = "a finding in " + entry.field,
                    .fake = "none; remove the line",
                    .check = "sweep"});
  }
  findings.insert(findings.end(), gone.begin(), gone.end());
}

void UpdateExpectedFailures(const std::string& path,
                            const SweepResults& results) {
  std::set<std::string> judged;
  std::map<Key, std::string> found;
  for (const OperatorResult& result : results) {
    if (WasJudged(result.report)) judged.insert(result.report.op);
    for (const Finding& finding : result.report.findings)
      found.try_emplace({result.report.op, finding.field}, ReasonFor(finding));
  }
  const std::string old = std::filesystem::exists(path) ? ReadText(path) : "";
  std::string text;
  std::set<Key> listed;
  int previous = 0;
  for (const Line& line : LinesOf(old)) {
    text.append(line.number - std::exchange(previous, line.number) - 1, '\n');
    if (!line.text.starts_with("#")) {
      const Key key = KeyOf(path, line);
      if (judged.contains(key.first) && !found.contains(key)) continue;
      listed.insert(key);
    }
    absl::StrAppend(&text, line.text, "\n");
  }
  for (const auto& [key, reason] : found) {
    if (!listed.contains(key))
      absl::StrAppend(&text, key.first, " ", key.second, ": ", reason, "\n");
  }
  WriteText(path, text);
}

}  // namespace faux::internal
