// faux audit: chooses the operators, and audits each.

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/check.h"
#include "base/files.h"
#include "cli/audit_output.h"
#include "cli/bazel_test.h"
#include "cli/commands.h"
#include "crossref/audit/report/python_arguments.h"
#include "crossref/audit/suite/expected_failures.h"
#include "crossref/audit/suite/targets.h"
#include "crossref/internal/fake_side.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {
namespace {

AuditOptions OptionsOf(const AuditFlags& flags) {
  return {.subject = SubjectNamed(
              flags.subject.value_or(flags.aten ? "meta" : "faux")),
          .seed = static_cast<uint64_t>(flags.seed),
          .contracts = !flags.no_contracts && !flags.aten,
          .gradients = !flags.no_gradients,
          .pin = flags.pin,
          .pin_values = flags.pin_values,
          .accepts_invalid_is_note = flags.accepts_invalid == "note",
          .timeout_seconds = flags.timeout,
          .show_output = flags.show_output,
          .strict = flags.strict};
}

void CheckPins(const AuditOptions& options,
               const std::vector<Target>& targets) {
  for (const auto& pins : {options.pin, options.pin_values}) {
    for (const std::string& pin : pins) {
      const auto has_it = [&](const Target& target) {
        return !PinsFor(*target.op, {pin}).empty();
      };
      FAUX_CHECK_VALUE(std::ranges::any_of(targets, has_it),
                       "no operator has an argument '", pin, "' to pin");
    }
  }
}

void CheckFiles(const AuditFlags& flags) {
  FAUX_CHECK_VALUE(!flags.update_expected || flags.expected.size() == 1,
                   "--update-expected takes one --expected file");
  for (const auto& inputs : {flags.expected, flags.examples, flags.libraries}) {
    for (const auto& output : {flags.json, flags.junit}) {
      if (output != "-") CheckNotAnInput(output, inputs);
    }
  }
  if (flags.update_expected) {
    CheckNotAnInput(flags.expected[0], flags.examples);
    CheckNotAnInput(flags.expected[0], flags.libraries);
  }
  FAUX_CHECK_VALUE(
      !flags.json || !flags.junit || !AreOneFile(*flags.json, *flags.junit),
      "--json and --junit both name ", *flags.json);
}

ExpectedFailures ReadExpected(const AuditFlags& flags,
                              const std::vector<Target>& targets) {
  ExpectedFailures expected;
  for (const std::string& path : flags.expected) {
    if (!flags.update_expected || std::filesystem::exists(path))
      expected.Read(path);
  }
  std::set<std::string> names;
  for (const Target& target : targets) names.insert(target.op->name());
  expected.CheckOperators(names);
  return expected;
}

std::string ImportsOf(const std::vector<std::string>& libraries) {
  std::string imports;
  for (const std::string& path : libraries) {
    absl::StrAppend(&imports, "torch.ops.load_library(", StringCode(path),
                    ")\n");
  }
  return imports;
}

}  // namespace

int AuditOperators(AuditFlags flags) {
  if (!flags.junit) flags.junit = JunitPathOfThisTest();
  CheckFiles(flags);
  AuditSetup setup = {.options = OptionsOf(flags)};
  setup.imports = ImportsOf(flags.libraries);
  const Device device =
      flags.device == "cuda" ? Device(c10::kCUDA, 0) : Device(c10::kCPU);

  std::vector<Target> targets = FindTargets(
      {flags.libraries, flags.examples, flags.aten, device, flags.namespaces});
  CheckPins(setup.options, targets);
  ExpectedFailures expected = ReadExpected(flags, targets);
  std::erase_if(targets, [&](const Target& target) {
    return !absl::StrContains(target.op->name(), flags.op);
  });
  FAUX_CHECK_VALUE(
      !targets.empty(), "there is no operator to audit",
      flags.op.empty()
          ? "; give a library that defines some, --examples or --aten"
          : " whose name contains ",
      flags.op);
  KeepThoseOfThisTest(targets);

  std::ostream& out =
      flags.json == "-" || flags.junit == "-" ? std::cerr : std::cout;
  SweepResults results;
  for (const Target& target : targets) {
    ShowProgress(c10::str("[", results.size() + 1, "/", targets.size(), "] ",
                          target.op->name()));
    results.push_back({AuditTarget(target, setup, device)});
    ShowProgress("");
    if (flags.update_expected) continue;
    expected.Apply(results.back());
    // Wrong answers show at once, and the rest at the end.
    PrintFindings(out, results.back(), 0, 0);
  }
  if (flags.update_expected) {
    UpdateExpectedFailures(flags.expected[0], results);
    expected = {};
    expected.Read(flags.expected[0]);
    for (OperatorResult& result : results) expected.Apply(result);
  }
  PrintRest(out, results, 1, flags.verbose);
  Save(flags.json, ToJson(results));
  Save(flags.junit, ToJunit(results));
  return AllClean(results) ? 0 : 1;
}

}  // namespace faux::internal
