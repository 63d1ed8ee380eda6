// Puts a job's kernels and collectives on a timeline, and sums up its steps.

#ifndef FAUX_PROFILE_TIMELINE_TIME_SHEET_H_
#define FAUX_PROFILE_TIMELINE_TIME_SHEET_H_

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "profile/report/profile_report.h"
#include "profile/timeline/kernel_times.h"
#include "profile/timeline/ledger.h"
#include "profile/timeline/timeline.h"

namespace faux::internal {

// Its texts outlive the sheet.
struct Span {
  Place place;
  Lane lane;
  Period period;
};

class TimeSheet {
 public:
  explicit TimeSheet(const Gpu& gpu) : times_(gpu) {}

  KernelTimes& times() { return times_; }
  Timeline& timeline() { return timeline_; }

  // The host launches a CUDA graph as a whole.
  void AddKernel(const KernelWork& work, int64_t stream, Place place,
                 bool is_in_graph);
  // It starts once `stream` has come to it. Gives its end.
  double AddCollective(Lane lane, int64_t stream, double seconds, Place place);
  void EndStep();

  // Of the busiest GPU.
  double kernel_seconds() const;
  StepTime Report();
  // Of the latest step, or else of the first part of the run.
  const std::vector<Span>& spans() const {
    return steps_ > 0 ? spans_of_step_ : spans_;
  }

 private:
  struct Sum {
    double seconds = 0;
    int64_t calls = 0;
    int64_t unestimated = 0;
  };
  // Texts with one address are equal, and the report merges any others.
  using Sums = absl::flat_hash_map<std::pair<const char*, size_t>, Sum>;
  struct Totals {
    void Add(const Totals& other);

    double seconds = 0;
    std::map<c10::DeviceIndex, double> kernel_seconds;
    double arithmetic_seconds = 0;
    double communication_seconds = 0;
    int64_t launches = 0;
    Sums operators;
    Sums modules;
  };

  void Keep(const Span& span);
  static std::vector<TimeShare> SharesOf(const Sums& sums, double steps);

  KernelTimes times_;
  Timeline timeline_;
  std::map<c10::DeviceIndex, double> kernel_seconds_;
  int64_t steps_ = 0;
  double end_of_step_ = 0;
  Totals open_;
  // The latest steps. The first also builds the model, so the second replaces
  // it.
  std::deque<Totals> closed_;
  std::vector<Span> spans_;
  std::vector<Span> spans_of_step_;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_TIMELINE_TIME_SHEET_H_
