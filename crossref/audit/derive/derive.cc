#include "crossref/audit/derive/derive.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/check.h"
#include "base/files.h"
#include "base/printable.h"
#include "base/silenced_warnings.h"
#include "crossref/audit/derive/moves.h"
#include "crossref/audit/derive/source.h"
#include "crossref/audit/process/children.h"
#include "crossref/audit/process/supervisor.h"
#include "crossref/audit/variations/trial.h"
#include "crossref/internal/outcome.h"
#include "crossref/values/repeatable.h"
#include "fake/dispatch/mode.h"
#include "fake/dispatch/run_kernel.h"
#include "meta_kernels/core/dtypes.h"

namespace faux::internal {
namespace derivation {
namespace {

constexpr std::string_view kModuleHead =
    "# Faux derived these fake kernels, and may write this file anew. Remove "
    "this line to prevent that.\n";
constexpr size_t kMostShown = 6;
// Of one tensor. A kernel may take its size from memory that it must not read.
constexpr size_t kMostBytes = 1 << 30;

std::set<size_t> DynamicDims(const ResultRule& rule, const Draft& draft) {
  std::set<size_t> dims;
  const std::vector<int64_t> sizes =
      ValuesOf(rule.sizes, draft).value_or(std::vector<int64_t>());
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (IsDynamic(sizes[i])) dims.insert(i);
  }
  return dims;
}

// Cases that can share a rule need no branch.
void Unify(std::vector<SolvedCase>& cases, size_t index) {
  const auto fits = [&](const ResultRule& rule, const CaseAnswer& answer) {
    if (index >= answer.rules.size()) return false;
    std::vector<ResultRule> rules = answer.rules;
    rules[index] = rule;
    const Draft& draft = answer.samples[0].draft;
    return DynamicDims(rule, draft) ==
               DynamicDims(answer.rules[index], draft) &&
           std::ranges::all_of(answer.samples, [&](const Sample& sample) {
             return Explains(rules, sample);
           });
  };
  std::vector<std::pair<ResultRule, std::vector<size_t>>> takers;
  for (const SolvedCase& each : cases) {
    if (index >= each.answer.rules.size()) continue;
    const ResultRule& rule = each.answer.rules[index];
    if (std::ranges::count(takers, rule, &decltype(takers)::value_type::first) >
        0)
      continue;
    takers.emplace_back(rule, std::vector<size_t>());
    for (size_t i = 0; i < cases.size(); ++i) {
      if (fits(rule, cases[i].answer)) takers.back().second.push_back(i);
    }
  }
  // The most common rule has the last word.
  std::ranges::stable_sort(
      takers, {}, [](const auto& taker) { return taker.second.size(); });
  for (const auto& [rule, indices] : takers) {
    for (const size_t i : indices) cases[i].answer.rules[index] = rule;
  }
}

std::string EvidenceOf(const Lab& lab, const std::vector<SolvedCase>& cases,
                       size_t unexplained, size_t untried) {
  std::map<size_t, std::pair<int64_t, int64_t>> ranges;
  std::map<size_t, std::set<std::string_view>> dtypes;
  size_t calls = 0;
  for (const SolvedCase& each : cases) {
    calls += each.answer.samples.size();
    for (const auto& [draft, results, seconds] : each.answer.samples) {
      for (const Place place : draft.Amounts()) {
        const int64_t value = *draft.Get(place);
        auto& [least, most] =
            ranges.try_emplace(place.argument, value, value).first->second;
        least = std::min(least, value);
        most = std::max(most, value);
      }
      for (const Place place : draft.Tensors())
        dtypes[place.argument].insert(DtypeName(draft.tensor(place).dtype));
    }
  }
  std::string text = absl::StrCat(
      calls, " calls in ", cases.size(),
      cases.size() == 1 ? " case back" : " cases back",
      " this kernel. The real one refused ", lab.refused(), " others");
  absl::StrAppend(&text,
                  lab.fatal() > 0
                      ? absl::StrCat(", and crashed or hung in ", lab.fatal())
                      : "",
                  ".\n");
  if (unexplained > 0)
    absl::StrAppend(&text, "No formula fits ", unexplained,
                    " more cases, in which it raises an error.\n");
  if (untried > 0)
    absl::StrAppend(
        &text, "It raises an error in ", untried,
        " cases that were left out. A higher limit of time covers more.\n");
  std::set<std::string> fixed;
  for (const SolvedCase& each : cases) {
    for (const Code& guard : each.answer.fixed_sizes)
      fixed.insert(guard.python);
  }
  if (!fixed.empty())
    absl::StrAppend(
        &text, "No valid call with other sizes was found, so it may require ",
        absl::StrJoin(fixed, ", "), ".\n");
  for (const auto& [argument, range] : ranges) {
    const bool has_tensors = dtypes.contains(argument);
    absl::StrAppend(
        &text, "  ", lab.op().schema().arguments()[argument].name(),
        has_tensors ? ": sizes from " : ": from ", range.first, " to ",
        range.second,
        has_tensors ? ", in " + absl::StrJoin(dtypes[argument], ", ") : "",
        "\n");
  }
  return text;
}

std::string RefusalOf(const CaseAnswer& answer) {
  std::string text = absl::StrCat("No kernel was found, since ", answer.trouble,
                                  ". These are some of the calls:\n");
  const size_t stride = std::max<size_t>(answer.samples.size() / kMostShown, 1);
  for (size_t i = 0; i < answer.samples.size(); i += stride)
    absl::StrAppend(&text, "  ", TextOf(answer.samples[i]), "\n");
  return text;
}

Derivation Attempted(Lab& lab, const std::vector<Draft>& examples,
                     bool pins_numbers, double most_effort) {
  size_t of_examples = 0;
  const std::vector<Case> cases =
      FindCases(lab, examples, pins_numbers, of_examples);
  std::vector<SolvedCase> solved;
  StudyOptions options = {.varies_floats = !pins_numbers};
  size_t tried = 0;
  const auto study_next = [&] {
    CaseAnswer answer = Study(lab, cases[tried], options);
    if (answer.trouble.empty()) solved.push_back({cases[tried], answer});
    if (answer.trouble.empty() && !answer.is_bounded)
      options.confirmed.push_back(answer.rules);
    ++tried;
    return answer;
  };
  while (tried < of_examples) {
    if (const CaseAnswer answer = study_next(); !answer.trouble.empty())
      return {lab.op().name(), RefusalOf(answer)};
  }
  try {
    // Half a family would make a kernel of many branches.
    for (const double start = lab.effort(); tried < cases.size();
         study_next()) {
      const bool is_begun = tried == of_examples ||
                            AreOfOneFamily(cases[tried - 1], cases[tried]);
      if (lab.effort() - start > (is_begun ? 2 : 0.5) * most_effort) break;
    }
  } catch (const GivingUp&) {  // NOLINT(bugprone-empty-catch): the report
                               // counts the cases that are left.
  }
  size_t results = 0;
  for (const SolvedCase& each : solved)
    results = std::max(results, each.answer.rules.size());
  for (size_t i = 0; i < results; ++i) Unify(solved, i);
  auto [python, cpp] = SourceOf(lab.op(), solved);
  return {lab.op().name(),
          EvidenceOf(lab, solved, tried - solved.size(), cases.size() - tried),
          std::move(python), std::move(cpp)};
}

Derivation DeriveHere(const Operator& op, std::vector<Draft> examples,
                      Journal& journal, Lab::Clock::time_point deadline,
                      double seconds) {
  const SilencedWarnings silence;
  const ZeroedAllocations zeroed(kMostBytes);
  const c10::NoGradGuard no_grad;
  Lab lab(op, journal, deadline);
  try {
    for (const Draft& example : examples) {
      if (!lab.Run(example))
        return {op.name(),
                absl::StrCat("No kernel was found, since the example ",
                             TextOf(example), " ", lab.refusal(), ".\n")};
    }
    for (Draft& example : examples) example = WithBestFillings(lab, example);
    // For the cases that no example shows.
    const double effort = std::min(seconds / 5, 2 + seconds / 30);
    const Derivation first =
        Attempted(lab, examples, /*pins_numbers=*/false, effort);
    const Derivation second =
        first.ok() ? first
                   : Attempted(lab, examples, /*pins_numbers=*/true, effort);
    return second.ok() ? second : first;
  } catch (const GivingUp& reason) {
    return {op.name(),
            absl::StrCat("No kernel was found, since ", reason.what(), ".\n")};
  }
}

std::string Commented(std::string_view text) {
  std::string lines;
  for (const std::string_view line :
       absl::StrSplit(text, '\n', absl::SkipEmpty()))
    absl::StrAppend(&lines, "# ", Printable(line), "\n");
  return lines;
}

}  // namespace
}  // namespace derivation

Derivation Derive(const Operator& op, const std::vector<Stack>& examples,
                  double seconds, const std::function<void()>& poll) {
  FAUX_CHECK_VALUE(!examples.empty(), "to derive a fake kernel for ", op.name(),
                   " takes at least one example");
  FAUX_CHECK_VALUE(seconds > 0, "the limit of time must be above 0, not ",
                   seconds);
  const RealScope real;
  const std::vector<derivation::Draft> drafts =
      derivation::DraftsOf(op, examples);
  const auto deadline =
      derivation::Lab::Clock::now() +
      std::chrono::duration_cast<derivation::Lab::Clock::duration>(
          std::chrono::duration<double>(std::min(seconds, 1e6)));
  Device device = c10::kCPU;
  for (const derivation::Place place : drafts[0].Tensors())
    device = drafts[0].tensor(place).device.is_cuda()
                 ? drafts[0].tensor(place).device
                 : device;
  // A fork cannot use a GPU.
  if (device.is_cuda()) {
    Journal journal;
    const SavedRandomState random(device);
    return derivation::DeriveHere(op, drafts, journal, deadline, seconds);
  }
  const auto job = [&](Journal& journal) {
    journal.Load();
    Derivation found;
    const Outcome outcome = Attempt([&] {
      found = derivation::DeriveHere(op, drafts, journal, deadline, seconds);
    });
    if (outcome.raised())
      return journal.Finish({Ending::Kind::kOtherError, outcome.error_message});
    journal.Finish(
        {.text = absl::StrJoin({found.report, found.python, found.cpp},
                               std::string_view("\0", 1))});
  };
  Launcher launcher = Forking(op, /*show_output=*/false, job);
  launcher.expects_crashes = true;
  const Ending ending = Supervise(launcher, seconds, poll);
  if (!ending.done())
    return {op.name(),
            absl::StrCat("No kernel was found, since the search failed: ",
                         ending.text, "\n")};
  const std::vector<std::string> parts =
      absl::StrSplit(ending.text, absl::ByChar('\0'));
  return {op.name(), parts.at(0), parts.at(1), parts.at(2)};
}

bool LacksFakeKernel(const Operator& op) {
  using enum c10::DispatchKey;
  const auto has = [&](c10::DispatchKey key) {
    return op.handle().hasKernelForDispatchKey(key);
  };
  if (const auto has_stub = CurrentHost().has_stub;
      has_stub != nullptr && has_stub(op))
    return true;
  return !HasFakeKernel(op) && !has(Meta) && !has(CompositeImplicitAutograd);
}

void CheckIsOwnModule(const std::string& path) {
  FAUX_CHECK_VALUE(
      !std::filesystem::exists(std::filesystem::symlink_status(path)) ||
          ReadText(path).starts_with(derivation::kModuleHead),
      "'", path, "' was not written by a derivation, and would be replaced");
}

void WriteKernels(const std::string& path,
                  const std::vector<Derivation>& derivations) {
  CheckIsOwnModule(path);
  constexpr std::string_view kImport = "import torch\n\n\n";
  std::string text = absl::StrCat(derivation::kModuleHead,
                                  "# Import it after the library that defines "
                                  "the operators.\n\nimport torch\n");
  for (const Derivation& each : derivations) {
    absl::StrAppend(&text, "\n\n",
                    derivation::Commented(
                        each.ok() ? each.report : each.op + ": " + each.report),
                    absl::StripPrefix(each.python, kImport));
  }
  WriteText(path, text);
}

}  // namespace faux::internal
