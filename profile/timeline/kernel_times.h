// The time of a kernel: what its FLOPs and bytes take by the data sheet, times
// what the most similar kernels of a calibration took beyond that.

#ifndef FAUX_PROFILE_TIMELINE_KERNEL_TIMES_H_
#define FAUX_PROFILE_TIMELINE_KERNEL_TIMES_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "meta_kernels/gpus.h"
#include "profile/timeline/kernel_work.h"

namespace faux::internal {

// See docs/reference/formats.md.
struct Calibration {
  struct Point {
    std::string op;
    Features features;
    // Of the measured time to that of the data sheet.
    double log_ratio;
    int launches;
  };

  // Throws c10::ValueError for another text.
  static std::shared_ptr<const Calibration> Parse(std::string_view text);
  // The H200's.
  static std::shared_ptr<const Calibration> Shipped();

  std::string gpu;
  std::map<std::string, std::vector<Point>, std::less<>> families;
};

struct KernelTime {
  double seconds = 0;
  // What its FLOPs would take at the data sheet's rate.
  double arithmetic_seconds = 0;
  int launches = 1;
  // If not, no similar kernel was measured, and the time is the data sheet's.
  bool is_estimated = false;
};

double DataSheetSeconds(const Gpu& gpu, const KernelWork& work);

class KernelTimes {
 public:
  explicit KernelTimes(const Gpu& gpu) : gpu_(gpu) {}

  void set_calibration(std::shared_ptr<const Calibration> calibration) {
    calibration_ = std::move(calibration);
    known_.clear();
  }
  const Calibration& calibration();
  const Gpu& gpu() const { return gpu_; }

  KernelTime Of(const KernelWork& work);

 private:
  // Its seconds are a ratio.
  KernelTime RatioFor(const KernelWork& work);

  const Gpu& gpu_;
  std::shared_ptr<const Calibration> calibration_;
  // By the addresses of the family's name and the operator's.
  absl::flat_hash_map<std::tuple<const void*, const void*, Features>,
                      KernelTime>
      known_;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_TIMELINE_KERNEL_TIMES_H_
