// The faux command. It exits with 0 if all is well, 1 on findings, and 2 on
// wrong usage or input that it cannot read.

#include <algorithm>
#include <exception>
#include <iostream>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "crossref/internal/trace.h"
#include "fake/internal/hook.h"
#include "fake/internal/operator.h"
#include "meta_kernels/core/check.h"

namespace faux::internal {
namespace {

constexpr std::string_view kUsage = R"(usage: faux COMMAND [ARGS]

  ops [TEXT]            list how each ATen operator is answered, or those whose
                        name or status contains TEXT
  replay [FLAGS] TRACE...
                        check the rules against recorded real calls
    --exact             also compare all strides, storage sizes and error types
    --strict            count an unsupported call as a finding
    --op=TEXT           only operators whose name contains TEXT
    --show=N            findings to print for each operator and field (3)

Exit status: 0 clean, 1 findings, 2 wrong usage or unreadable input.
)";

using Words = c10::ArrayRef<std::string_view>;

int ListOperators(Words words) {
  FAUX_CHECK_VALUE(words.size() <= 1, "ops takes at most one word");
  const std::string_view text = words.empty() ? "" : words[0];
  std::map<std::string_view, int> counts;
  for (const Operator* op : AllOperators()) {
    const std::string_view status = StatusOf(op->plan());
    if (!op->name().starts_with("aten::") ||
        !(absl::StrContains(op->name(), text) || status == text)) {
      continue;
    }
    ++counts[status];
    std::cout << absl::StrFormat("%-64s %s\n", op->name(), status);
  }
  for (const auto& [status, count] : counts) {
    std::cerr << count << " " << status << "\n";
  }
  return 0;
}

// Leaves the first `most` findings of each operator and field.
Report Shortened(Report report, int most) {
  std::map<std::string, int> seen;
  std::erase_if(report.findings, [&](const Finding& finding) {
    return ++seen[finding.op + " " + finding.field] > most;
  });
  return report;
}

int ReplayTraces(Words words) {
  CrossRefOptions options;
  bool strict = false;
  int show = 3;
  std::vector<std::string> paths;
  for (std::string_view word : words) {
    if (word == "--exact") {
      options.exact = true;
    } else if (word == "--strict") {
      strict = true;
    } else if (absl::ConsumePrefix(&word, "--op=")) {
      options.ignore_op = [word](const c10::OperatorHandle& op) {
        return !absl::StrContains(c10::toString(op.operator_name()), word);
      };
    } else if (absl::ConsumePrefix(&word, "--show=")) {
      FAUX_CHECK_VALUE(absl::SimpleAtoi(word, &show) && show >= 0,
                       "--show takes a count, not '", word, "'");
    } else {
      FAUX_CHECK_VALUE(!word.starts_with("-"), "unknown flag ", word);
      paths.emplace_back(word);
    }
  }
  FAUX_CHECK_VALUE(!paths.empty(), "replay needs a trace");
  Report report;
  for (const std::string& path : paths) {
    Replay(ReadTrace(path), options, report);
  }
  const Report shown = Shortened(report, show);
  for (const Finding& finding : shown.findings) std::cout << finding << "\n";
  PrintSummary(std::cout, report) << "\n";
  const bool unsupported = std::ranges::any_of(
      report.skipped, [](const auto& s) { return s.reason == "unsupported"; });
  return report.ok() && !(strict && unsupported) ? 0 : 1;
}

int Main(Words words) {
  if (std::ranges::any_of(
          words, [](auto word) { return word == "--help" || word == "-h"; })) {
    std::cout << kUsage;
    return 0;
  }
  if (!words.empty() && words[0] == "ops") return ListOperators(words.slice(1));
  if (!words.empty() && words[0] == "replay") {
    return ReplayTraces(words.slice(1));
  }
  std::cerr << kUsage;
  return 2;
}

}  // namespace
}  // namespace faux::internal

int main(int argc, char** argv) {
  try {
    return faux::internal::Main(
        std::vector<std::string_view>(argv + 1, argv + argc));
  } catch (const c10::Error& error) {
    std::cerr << "faux: " << error.what_without_backtrace() << "\n";
  } catch (const std::exception& error) {
    std::cerr << "faux: " << error.what() << "\n";
  }
  return 2;
}
