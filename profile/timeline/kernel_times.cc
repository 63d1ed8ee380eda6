#include "profile/timeline/kernel_times.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/check.h"
#include "nlohmann/json.hpp"

namespace faux::internal {
namespace {

constexpr int kVersion = 1;
constexpr double kLeastSeconds = 1.5e-6;
constexpr size_t kNeighbours = 4;
constexpr size_t kMostKnown = 1 << 16;
// These are squares of distances.
constexpr float kOtherOperator = 2;
constexpr float kTooFar = 100;

constexpr std::string_view kH200 =
#ifdef FAUX_WITHOUT_BUILD  // As for clang-tidy.
    "{}"
#else
#include "profile/timeline/h200.inc"
#endif
    ;

double ArithmeticSeconds(const Gpu& gpu, const KernelWork& work) {
  const bool is_for_science = gpu.capability % 10 == 0 && gpu.capability <= 100;
  const double teraflops[] = {
      gpu.half_teraflops,
      gpu.capability >= 80 ? gpu.half_teraflops / 2 : gpu.float_teraflops,
      gpu.float_teraflops,
      gpu.float_teraflops / (is_for_science ? 1 : 64),
      2 * gpu.half_teraflops,
      gpu.half_teraflops *
          (gpu.capability >= 90 && gpu.capability < 120 ? 0.55 : 1)};
  return work.flops / 1e12 / teraflops[static_cast<size_t>(work.arithmetic)];
}

Calibration::Point PointOf(const std::string& op, const nlohmann::json& row) {
  Calibration::Point point = {
      op, {}, std::log(row.at(0).get<double>()), row.at(1).get<int>()};
  FAUX_CHECK_VALUE(std::isfinite(point.log_ratio) && point.launches > 0 &&
                       row.size() <= point.features.size() + 2,
                   "the calibration has a row ", row.dump(), " for ", op);
  std::copy(row.begin() + 2, row.end(), point.features.begin());
  return point;
}

}  // namespace

std::shared_ptr<const Calibration> Calibration::Parse(std::string_view text) {
  try {
    const nlohmann::json file = nlohmann::json::parse(text);
    FAUX_CHECK_VALUE(file.at("format") == "faux-calibration",
                     "this is no calibration");
    FAUX_CHECK_VALUE(file.at("version").get<int>() == kVersion,
                     "the calibration has version ",
                     file.at("version").get<int>(),
                     ", and this Faux reads version ", kVersion);
    Calibration calibration = {file.at("gpu").get<std::string>(), {}};
    for (const auto& [family, operators] : file.at("families").items()) {
      for (const auto& [op, rows] : operators.items()) {
        for (const nlohmann::json& row : rows)
          calibration.families[family].push_back(PointOf(op, row));
      }
    }
    return std::make_shared<const Calibration>(std::move(calibration));
  } catch (const nlohmann::json::exception& error) {
    ThrowValueError({"this is no calibration: ", error.what()});
  }
}

std::shared_ptr<const Calibration> Calibration::Shipped() {
  static const auto kShipped = Parse(kH200);
  return kShipped;
}

double DataSheetSeconds(const Gpu& gpu, const KernelWork& work) {
  const double moving =
      work.bytes / (work.is_transfer ? gpu.pcie_speed() : gpu.memory_speed());
  const double computing = ArithmeticSeconds(gpu, work);
  // They overlap, but never fully.
  return work.rounds * kLeastSeconds +
         std::sqrt(moving * moving + computing * computing);
}

const Calibration& KernelTimes::calibration() {
  if (!calibration_) calibration_ = Calibration::Shipped();
  return *calibration_;
}

KernelTime KernelTimes::RatioFor(const KernelWork& work) {
  const auto family = calibration().families.find(work.family);
  if (family == calibration().families.end()) return {.seconds = 1};
  std::vector<std::pair<float, const Calibration::Point*>> nearest;
  nearest.reserve(family->second.size());
  for (const Calibration::Point& point : family->second) {
    float distance = point.op == work.op ? 0 : kOtherOperator;
    for (size_t i = 0; i < work.features.size(); ++i) {
      const float difference = point.features[i] - work.features[i];
      distance += difference * difference;
    }
    nearest.emplace_back(distance, &point);
  }
  const auto count =
      static_cast<int64_t>(std::min(kNeighbours, nearest.size()));
  std::ranges::partial_sort(nearest, nearest.begin() + count);
  nearest.resize(count);
  if (nearest[0].first > kTooFar && !work.is_plain) return {.seconds = 1};
  double sum = 0;
  double weights = 0;
  for (const auto& [distance, point] : nearest) {
    const double weight = std::pow(distance + 0.5, -2);
    sum += weight * point->log_ratio;
    weights += weight;
  }
  return {.seconds = std::exp(sum / weights),
          .launches = nearest[0].second->launches,
          .is_estimated = true};
}

KernelTime KernelTimes::Of(const KernelWork& work) {
  if (known_.size() > kMostKnown) known_.clear();
  const auto [entry, is_new] =
      known_.try_emplace({work.family.data(), work.op.data(), work.features});
  if (is_new) entry->second = RatioFor(work);
  KernelTime time = entry->second;
  time.seconds *= DataSheetSeconds(gpu_, work);
  time.arithmetic_seconds = ArithmeticSeconds(gpu_, work);
  return time;
}

}  // namespace faux::internal
