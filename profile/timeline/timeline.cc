#include "profile/timeline/timeline.h"

#include <iterator>

namespace faux::internal {
namespace {

// CUDA blocks a launch once about so many are pending.
constexpr size_t kLaunchQueueLength = 1024;

}  // namespace

double Timeline::Ready(Lane lane) const {
  const auto found = ready_.find(lane);
  return found != ready_.end() ? std::max(found->second, host_) : host_;
}

void Timeline::Wait(Lane lane, double moment) {
  double& ready = ready_[lane];
  ready = std::max(ready, std::min(moment, horizon_));
}

Period Timeline::Occupy(c10::DeviceIndex device, double start, double seconds) {
  std::map<double, double>& busy = busy_[device];
  while (!busy.empty() && busy.begin()->second < host_)
    busy.erase(busy.begin());
  auto next = busy.upper_bound(start);
  const bool follows = next != busy.begin() && std::prev(next)->second >= start;
  double& end =
      (follows ? std::prev(next) : busy.emplace_hint(next, start, start))
          ->second;
  start = end;
  end += seconds;
  for (; next != busy.end() && next->first < end; next = busy.erase(next))
    end += next->second - next->first;
  return {start, end};
}

void Timeline::Launch(Lane lane, double end, int launches) {
  ready_[lane] = end;
  horizon_ = std::max(horizon_, end);
  for (int i = 0; i < launches; ++i) queue_.push_back(end);
  for (; queue_.size() > kLaunchQueueLength; queue_.pop_front())
    WaitOnHost(queue_.front());
}

Period Timeline::RunKernel(Lane lane, double seconds, int launches) {
  const Period period = Occupy(lane.first, Ready(lane), seconds);
  Launch(lane, period.end, launches);
  return period;
}

Period Timeline::RunBeside(Lane lane, double seconds, double share) {
  const double start = Ready(lane);
  if (share > 0) Occupy(lane.first, start, share * seconds);
  Launch(lane, start + seconds, 1);
  return {start, start + seconds};
}

}  // namespace faux::internal
