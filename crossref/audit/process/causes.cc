#include "crossref/audit/process/causes.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "crossref/audit/checks/culprit.h"
#include "crossref/audit/process/plausibility.h"
#include "crossref/audit/process/shrink.h"
#include "crossref/audit/report/report_json.h"
#include "crossref/audit/report/reproducer.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/audit/variations/relations.h"

namespace faux::internal {

namespace {

constexpr size_t kMostVariationsNamed = 4;
constexpr size_t kMostValuesWritten = 1 << 14;

// LibTorch sets these conventions, and has its own exceptions to them.
bool IsConventionOfAten(const Finding& finding) {
  return finding.op.starts_with("aten::") && finding.check != "fake" &&
         finding.check != "dtypes" && finding.field != "values" &&
         finding.field != "gradient";
}

// A cause may show on an odd call first, and on a plausible one later.
std::string KeyOf(const Finding& finding) {
  return absl::StrCat(CauseOf(finding), " ", IsError(finding));
}

Finding FindingOfDeath(const Operator& op, const Ending& ending) {
  return Breach(op, "sweep", "call",
                ending.kind == Ending::Kind::kHang ? "hang" : "crash",
                "returns or raises", ending.text);
}

// They are too many to print.
void DropLongValues(ParsedCall& call) {
  for (TensorLiteral* tensor : TensorsOf(call)) {
    if (tensor->values.size() <= kMostValuesWritten || IsIndexLike(*tensor))
      continue;
    tensor->values.resize(251);
    tensor->imag.resize(std::min<size_t>(tensor->imag.size(), 251));
  }
}

Ending RunCheck(TrialRunner& runner, const Trial& trial, Check check,
                AuditContext& context) {
  return runner.Run(check.name, trial, [&] {
    Report report;
    const Outcome outcome =
        Attempt([&] { report = check.run(trial, context); });
    if (outcome.raised()) {
      const std::string& message = outcome.error_message;
      report.skipped.push_back({trial.op().name(),
                                "setting the call up failed: " +
                                    message.substr(0, message.find('\n')),
                                1});
    }
    return Packed(report);
  });
}

}  // namespace

std::optional<std::string> Causes::Rehearse(const Trial& trial) {
  Ending ending = runner_.Rehearse(trial);
  if (ending.done()) return std::move(ending.text);
  AddDeath(trial, ending, Phase::kForward);
  return std::nullopt;
}

bool Causes::Collect(const Trial& trial, Check check) {
  const Ending ending = RunCheck(runner_, trial, check, context_);
  if (!ending.done()) {
    const bool backward = std::ranges::any_of(
        TensorsOf(trial.call),
        [](const auto* tensor) { return tensor->meta.requires_grad; });
    Trial named = trial;
    absl::StrAppend(&named.name, ", in the ", check.name, " check");
    AddDeath(std::move(named), ending,
             backward ? Phase::kBackward : Phase::kForward);
    return false;
  }
  const Report found = Unpacked(ending.text);
  AddSummary(report_, found);
  for (const Finding& finding : found.findings) Add(trial, check, finding);
  return true;
}

void Causes::AddDeath(Trial trial, const Ending& ending, Phase phase) {
  if (ending.kind == Ending::Kind::kAssertion)
    return Skip(trial.op(), "the GPU would fail an assertion");
  if (ending.kind == Ending::Kind::kNotRun)
    return Skip(trial.op(), "not run, after repeated crashes or hangs");
  Finding finding = FindingOfDeath(trial.op(), ending);
  finding.phase = phase;
  finding.severity = SeverityOf(finding, trial, context_.options);
  odd_deaths_ += IsError(finding) ? 0 : 1;
  const auto [entry, is_new] =
      known_.try_emplace(KeyOf(finding), report_.findings.size());
  if (is_new) {
    // It is not shrunk, since a smaller call may be an invalid one.
    DropLongValues(trial.call);
    report_.findings.push_back(WithReproducers(std::move(finding), trial));
  }
  Count(trial, *entry->second);
}

void Causes::AddStrayCrash(const Trial& example, const Ending& ending) {
  if (std::ranges::count(report_.findings, "crash", &Finding::field) > 0)
    return;
  Trial trial = example;
  // Most likely an odd call has done that, and none can be named.
  trial.doubt = Doubt::kOdd;
  Finding finding = FindingOfDeath(trial.op(), ending);
  finding.severity = SeverityOf(finding, trial, context_.options);
  trial.name = "no call alone, so one may have damaged memory";
  DropLongValues(trial.call);
  report_.findings.push_back(
      WithReproducers(std::move(finding), trial, /*vary=*/true));
  Count(trial, report_.findings.size() - 1);
}

void Causes::Add(const Trial& trial, Check check, Finding finding) {
  finding.severity = SeverityOf(finding, trial, context_.options);
  if (IsConventionOfAten(finding)) {
    return AddNote(
        report_,
        {finding.op, absl::StrCat("LibTorch departs from the ", finding.check,
                                  " contract in ", finding.field, " of ",
                                  finding.subject)});
  }
  if (AcceptsInvalid(finding) && context_.options.accepts_invalid_is_note) {
    return AddNote(report_, {finding.op,
                             "the fake kernel accepts calls that the real one "
                             "rejects"});
  }
  const auto [entry, is_new] = known_.try_emplace(KeyOf(finding));
  if (is_new) {
    const Ending ending = runner_.Run("inquiry " + entry->first, trial, [&] {
      Report result;
      if (auto fault = Investigate(trial, check, finding))
        result.findings.push_back(*std::move(fault));
      return Packed(result);
    });
    const std::vector<Finding> faults =
        ending.done() ? Unpacked(ending.text).findings
                      : std::vector{WithReproducers(finding, trial)};
    if (!faults.empty()) {
      entry->second = report_.findings.size();
      report_.findings.push_back(faults[0]);
    }
  }
  if (entry->second) return Count(trial, *entry->second);
  AddSkipped(report_,
             {finding.op, "the real kernel's error depends on values", 1});
}

void Causes::Count(const Trial& trial, size_t index) {
  Finding& finding = report_.findings[index];
  ++finding.count;
  if (finding.variations.size() < kMostVariationsNamed &&
      std::ranges::count(finding.variations, trial.name) == 0) {
    finding.variations.push_back(trial.name);
  }
}

std::optional<Finding> Causes::Recur(const Trial& trial, Check check,
                                     const std::string& cause) {
  const Ending ending = RunCheck(runner_, trial, check, context_);
  if (!ending.done()) return std::nullopt;
  for (Finding& finding : Unpacked(ending.text).findings) {
    if (CauseOf(finding) == cause) return std::move(finding);
  }
  return std::nullopt;
}

std::optional<Finding> Causes::Investigate(Trial trial, Check check,
                                           Finding finding) {
  const std::string cause = CauseOf(finding);
  const Phase phase = finding.phase;
  const Severity severity = finding.severity;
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
  // Any call shows that a kernel is missing, and a smaller one may be invalid.
  if (severity == Severity::kError && context_.options.vary &&
      finding.field != "kernel") {
    const bool valid = runner_.Accepts(trial);
    trial = Shrink(std::move(trial), [&](const Trial& other) {
      return (!valid || runner_.Accepts(other)) && recurs(other);
    });
  }
  // A warning is not shrunk, and its values would fill pages.
  if (severity != Severity::kError && ElementsOf(trial.call) > 256)
    ForgetValues(trial.call, kAllTensors);
  DropLongValues(trial.call);
  finding.phase = phase;
  finding.severity = severity;
  return WithReproducers(std::move(finding), trial);
}

Finding Causes::WithReproducers(Finding finding, const Trial& trial,
                                bool vary) const {
  if (finding.call.empty()) finding.call = TextOf(trial.call, /*values=*/false);
  AuditOptions options = context_.options;
  options.vary = vary;
  options.strict |= !IsError(finding);
  const std::string_view subject = context_.side->name();
  finding.cpp_reproducer = CppReproducer(trial, finding, options, subject);
  finding.python_reproducer =
      PythonReproducer(trial, finding, options, subject, context_.imports);
  finding.count = 0;
  return finding;
}

}  // namespace faux::internal
