#include "profile/timeline/time_sheet.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace faux::internal {
namespace {

constexpr size_t kMostSteps = 16;
// A step that takes so many times the median has other work, such as an
// evaluation.
constexpr double kUnusualRatio = 2.5;
constexpr size_t kMostSpans = 200'000;
// NCCL's kernels hold about 16 of an H100's 132 processors.
constexpr double kShareOfCollectives = 0.12;

double LargestOf(const std::map<c10::DeviceIndex, double>& amounts) {
  return amounts.empty() ? 0 : std::ranges::max(std::views::values(amounts));
}

// Like "model.layers.*.mlp".
std::string WithoutNumbers(std::string_view path) {
  std::vector<std::string_view> parts = absl::StrSplit(path, '.');
  for (std::string_view& part : parts) {
    if (uint64_t number = 0; absl::SimpleAtoi(part, &number)) part = "*";
  }
  return absl::StrJoin(parts, ".");
}

}  // namespace

void TimeSheet::Keep(const Span& span) {
  if (spans_.size() < kMostSpans) spans_.push_back(span);
}

void TimeSheet::AddKernel(const KernelWork& work, int64_t stream, Place place,
                          bool is_in_graph) {
  const KernelTime time = times_.Of(work);
  const Lane lane = {work.device, stream};
  Keep({place, lane,
        work.is_transfer
            ? timeline_.RunBeside(lane, time.seconds, 0)
            : timeline_.RunKernel(lane, time.seconds, time.launches)});
  kernel_seconds_[work.device] += time.seconds;
  open_.kernel_seconds[work.device] += time.seconds;
  open_.arithmetic_seconds += time.arithmetic_seconds;
  open_.launches += is_in_graph ? 0 : time.launches;
  for (Sum* sum :
       {&open_.operators[{place.op.data(), place.op.size()}],
        &open_.modules[{place.module.data(), place.module.size()}]}) {
    sum->seconds += time.seconds;
    ++sum->calls;
    sum->unestimated += time.is_estimated ? 0 : 1;
  }
}

double TimeSheet::AddCollective(Lane lane, int64_t stream, double seconds,
                                Place place) {
  timeline_.Wait(lane, timeline_.Ready({lane.first, stream}));
  const Period period = timeline_.RunBeside(lane, seconds, kShareOfCollectives);
  Keep({place, lane, period});
  open_.communication_seconds += seconds;
  ++open_.launches;
  return period.end;
}

void TimeSheet::Totals::Add(const Totals& other) {
  seconds += other.seconds;
  for (const auto& [device, more] : other.kernel_seconds)
    kernel_seconds[device] += more;
  arithmetic_seconds += other.arithmetic_seconds;
  communication_seconds += other.communication_seconds;
  launches += other.launches;
  for (const auto list : {&Totals::operators, &Totals::modules}) {
    for (const auto& [name, more] : other.*list) {
      Sum& sum = (this->*list)[name];
      sum = {sum.seconds + more.seconds, sum.calls + more.calls,
             sum.unestimated + more.unestimated};
    }
  }
}

void TimeSheet::EndStep() {
  open_.seconds =
      timeline_.horizon() - std::exchange(end_of_step_, timeline_.horizon());
  if (++steps_ == 2 || closed_.size() == kMostSteps) closed_.pop_front();
  closed_.push_back(std::exchange(open_, {}));
  spans_of_step_.swap(spans_);
  spans_.clear();
}

double TimeSheet::kernel_seconds() const { return LargestOf(kernel_seconds_); }

std::vector<TimeShare> TimeSheet::SharesOf(const Sums& sums, double steps) {
  std::map<std::string, TimeShare> by_name;
  for (const auto& [text, sum] : sums) {
    TimeShare& share = by_name[WithoutNumbers({text.first, text.second})];
    share.seconds += sum.seconds / steps;
    share.calls += static_cast<double>(sum.calls) / steps;
    share.calls_without_estimate +=
        static_cast<double>(sum.unestimated) / steps;
  }
  std::vector<TimeShare> shares;
  for (auto& [name, share] : by_name) {
    share.name = name;
    shares.push_back(share);
  }
  std::ranges::stable_sort(shares, std::greater(), &TimeShare::seconds);
  return shares;
}

StepTime TimeSheet::Report() {
  if (timeline_.horizon() == 0) return {};
  std::vector<double> times;
  times.reserve(closed_.size());
  for (const Totals& step : closed_) times.push_back(step.seconds);
  std::ranges::sort(times);
  Totals totals = steps_ > 0 ? Totals() : open_;
  double steps = steps_ > 0 ? 0 : 1;
  for (const Totals& step : closed_) {
    if (step.seconds > kUnusualRatio * times[(times.size() - 1) / 2]) continue;
    totals.Add(step);
    ++steps;
  }
  const auto gpus =
      static_cast<double>(std::max<size_t>(totals.kernel_seconds.size(), 1));
  return {
      .gpu = std::string(times_.gpu().name),
      .calibrated_on = times_.calibration().gpu,
      .seconds = (steps_ > 0 ? totals.seconds : timeline_.horizon()) / steps,
      .kernel_seconds = LargestOf(totals.kernel_seconds) / steps,
      .arithmetic_seconds = totals.arithmetic_seconds / steps / gpus,
      .communication_seconds = totals.communication_seconds / steps,
      .launches = static_cast<double>(totals.launches) / steps,
      .operators = SharesOf(totals.operators, steps),
      .modules = SharesOf(totals.modules, steps),
      .unusual_seconds =
          static_cast<double>(times.size()) > steps ? times.back() : 0};
}

}  // namespace faux::internal
