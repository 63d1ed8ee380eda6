#include "crossref/audit/causes.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "crossref/audit/culprit.h"
#include "crossref/audit/reproducer.h"
#include "crossref/audit/shrink.h"

namespace faux::internal {

namespace {

constexpr size_t kMostVariationsNamed = 4;

// The first words of a message, without its numbers.
std::string Gist(std::string_view message) {
  std::string gist;
  for (const char letter : message) {
    if (absl::ascii_isalpha(letter) && gist.size() < 48) gist += letter;
  }
  return gist;
}

std::string CauseOf(const Finding& finding) {
  const std::string_view subject = finding.subject;
  return absl::StrCat(
      finding.op, "|", finding.check, "|", subject.substr(0, subject.find('[')),
      "|", finding.field, "|",
      finding.field == "error" ? Gist(finding.real) + "|" + Gist(finding.fake)
                               : "");
}

// LibTorch sets these conventions, and has its own exceptions to them.
bool IsConventionOfAten(const Finding& finding) {
  return finding.op.starts_with("aten::") && finding.check != "fake" &&
         finding.check != "dtypes" && finding.field != "values" &&
         finding.field != "gradient";
}

}  // namespace

Report Causes::Run(const Trial& trial, Check check) {
  Report report;
  const Outcome outcome = Attempt([&] { report = check(trial, context_); });
  if (outcome.raised()) {
    report.skipped.push_back(
        {trial.op().name(),
         "setting the call up failed: " +
             outcome.error_message.substr(0, outcome.error_message.find('\n')),
         1});
  }
  return report;
}

std::optional<Finding> Causes::Recur(const Trial& trial, Check check,
                                     const std::string& cause) {
  if (!admits_(trial)) return std::nullopt;
  for (Finding& finding : Run(trial, check).findings) {
    if (CauseOf(finding) == cause) return std::move(finding);
  }
  return std::nullopt;
}

std::optional<Finding> Causes::Investigate(Trial trial, Check check,
                                           Finding finding) {
  const std::string cause = CauseOf(finding);
  const Phase phase = finding.phase;
  const auto recurs = [&](const Trial& other) {
    std::optional<Finding> again = Recur(other, check, cause);
    if (!again) return false;
    finding = *std::move(again);
    return true;
  };
  if (finding.check == "fake" &&
      (finding.op != trial.op().name() || phase != Phase::kForward)) {
    const std::optional<Trial> culprit = FindCulprit(trial, finding);
    if (culprit && recurs(*culprit)) trial = *culprit;
  }
  if (AcceptsInvalid(finding) && finding.op == trial.op().name() &&
      RefusalDependsOnValues(trial, *context_.side)) {
    return std::nullopt;
  }
  trial.other_sizes |= finding.check == "fake";
  if (context_.options.vary) trial = Shrink(std::move(trial), recurs);
  finding.phase = phase;
  if (finding.call.empty()) finding.call = TextOf(trial.call, /*values=*/false);
  const std::string_view subject = context_.side->name();
  finding.cpp_reproducer =
      CppReproducer(trial, finding, context_.options, subject);
  finding.python_reproducer =
      PythonReproducer(trial, finding, context_.options, subject);
  finding.count = 0;
  return finding;
}

void Causes::Collect(const Trial& trial, Check check) {
  if (!admits_(trial)) return Skip(trial.op(), kWouldNotSurvive);
  const Report found = Run(trial, check);
  AddSummary(report_, found);
  for (const Finding& finding : found.findings) {
    if (IsConventionOfAten(finding)) {
      AddNote(report_, {finding.op,
                        absl::StrCat("LibTorch departs from the ",
                                     finding.check, " contract in ",
                                     finding.field, " of ", finding.subject)});
      continue;
    }
    const auto [entry, is_new] = known_.try_emplace(CauseOf(finding));
    if (is_new) {
      if (std::optional<Finding> fault = Investigate(trial, check, finding)) {
        entry->second = report_.findings.size();
        report_.findings.push_back(*std::move(fault));
      }
    }
    if (!entry->second) {
      AddSkipped(report_,
                 {finding.op, "the real kernel's error depends on values", 1});
      continue;
    }
    Finding& first = report_.findings[*entry->second];
    ++first.count;
    if (first.variations.size() < kMostVariationsNamed &&
        std::ranges::count(first.variations, trial.name) == 0) {
      first.variations.push_back(trial.name);
    }
  }
}

}  // namespace faux::internal
