#include "profile/report/time_text.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "profile/report/units.h"

namespace faux::internal {
namespace {

constexpr size_t kNamesShown = 3;
// About what Python and PyTorch take for one kernel.
constexpr double kSecondsOfLaunch = 10e-6;

std::string Headline(const ProfileReport& report, bool is_complete) {
  const StepTime& time = report.step_time;
  const char* work = report.steps.empty() ? "The work"
                     : report.steps.size() == 1
                         ? "The first step, with the set-up,"
                         : "A step";
  // See docs/reference/benchmarks.md.
  const std::string error =
      time.gpu == time.calibrated_on
          ? "For 16 jobs on one H200, such figures were 3% off at the median, "
            "and 11% at worst."
          : absl::StrCat("That is scaled from the ", time.calibrated_on,
                         " by the data sheets, and its error is not measured.");
  return absl::StrCat(work, " takes ", is_complete ? "about " : "at least ",
                      SecondsText(time.seconds), " on ", time.gpu, ", at ",
                      ShareText(time.arithmetic_seconds, time.seconds),
                      " of its FLOPs. ", error);
}

std::string Costliest(const std::vector<TimeShare>& shares, double whole) {
  std::vector<std::string> parts;
  for (const TimeShare& each : shares) {
    if (!each.name.empty() && parts.size() < kNamesShown)
      parts.push_back(absl::StrCat(absl::StripPrefix(each.name, "aten::"), " ",
                                   ShareText(each.seconds, whole)));
  }
  return absl::StrJoin(parts, ", ");
}

}  // namespace

std::vector<std::string> TimeSentencesOf(const ProfileReport& report) {
  const StepTime& time = report.step_time;
  if (time.seconds == 0) return {};
  double calls = 0;
  double unestimated = 0;
  std::vector<std::string> names;
  for (const TimeShare& each : time.operators) {
    calls += each.calls;
    unestimated += each.calls_without_estimate;
    if (each.calls_without_estimate > 0)
      names.emplace_back(absl::StripPrefix(each.name, "aten::"));
  }
  std::vector<std::string> sentences = {Headline(report, names.empty())};
  if (time.unusual_seconds > 0)
    sentences.push_back(absl::StrCat(
        "That leaves out steps with far more work, which take up to ",
        SecondsText(time.unusual_seconds), "."));
  if (!names.empty())
    sentences.push_back(
        absl::StrFormat("%.*g%% of the calls have no estimate, and count with "
                        "the data sheet's least time: %s.",
                        unestimated > 0.99 * calls ? 3 : 2,
                        100 * unestimated / calls, absl::StrJoin(names, ", ")));
  if (time.communication_seconds > 0) {
    const double exposed =
        std::clamp(time.seconds - time.bubble_seconds - time.kernel_seconds,
                   0.0, time.communication_seconds);
    sentences.push_back(absl::StrCat(
        "Communication takes ", SecondsText(time.communication_seconds),
        " by a model of NCCL, and ",
        ShareText(exposed, time.communication_seconds),
        " of that is not hidden."));
  }
  if (time.bubble_seconds > 0)
    sentences.push_back(absl::StrCat("This stage waits ",
                                     SecondsText(time.bubble_seconds),
                                     " for the others of its pipeline."));
  sentences.push_back(
      absl::StrCat("The costliest operators are ",
                   Costliest(time.operators, time.kernel_seconds), "."));
  if (const std::string modules = Costliest(time.modules, time.kernel_seconds);
      !modules.empty())
    sentences.push_back(
        absl::StrCat("The costliest modules are ", modules, "."));
  const double host = kSecondsOfLaunch * time.launches;
  sentences.push_back(absl::StrFormat(
      "The host's time is left out. It launches %.0f kernel%s%s.",
      time.launches, time.launches < 1.5 ? "" : "s",
      host > time.seconds ? absl::StrCat(", which would be the limit: at ",
                                         SecondsText(kSecondsOfLaunch),
                                         " each, they take ", SecondsText(host))
                          : ""));
  return sentences;
}

}  // namespace faux::internal
