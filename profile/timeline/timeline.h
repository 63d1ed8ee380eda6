// When the work of each stream starts and ends. The program is taken to be
// faster than the GPUs, so it runs ahead as far as the driver's queue allows,
// until it waits.

#ifndef FAUX_PROFILE_TIMELINE_TIMELINE_H_
#define FAUX_PROFILE_TIMELINE_TIMELINE_H_

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <utility>

#include "c10/core/Device.h"

namespace faux::internal {

// A stream of one GPU. Those of communicators are negative.
using Lane = std::pair<c10::DeviceIndex, int64_t>;

struct Period {
  double start = 0;
  double end = 0;
};

class Timeline {
 public:
  // A kernel has its GPU's processors to itself, and those that were launched
  // before it go first.
  Period RunKernel(Lane lane, double seconds, int launches);
  // A transfer or a collective, which takes only that share of the processors.
  Period RunBeside(Lane lane, double seconds, double share);

  // When all that is now on the lane has ended.
  double Ready(Lane lane) const;
  void Wait(Lane lane, double moment);
  void WaitOnHost(double moment) {
    host_ = std::max(host_, std::min(moment, horizon_));
  }

  // All work up to this moment has ended by now.
  double host() const { return host_; }
  // When all work so far will have ended.
  double horizon() const { return horizon_; }

 private:
  // Takes so much of the processors' idle time from `start` on.
  Period Occupy(c10::DeviceIndex device, double start, double seconds);
  void Launch(Lane lane, double end, int launches);

  std::map<Lane, double> ready_;
  // For each GPU, the ends of its busy times by their starts.
  std::map<c10::DeviceIndex, std::map<double, double>> busy_;
  // When each pending launch ends.
  std::deque<double> queue_;
  double host_ = 0;
  double horizon_ = 0;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_TIMELINE_TIMELINE_H_
