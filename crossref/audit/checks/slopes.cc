#include "crossref/audit/checks/slopes.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace faux::internal {

namespace {

// The long ones serve kernels that compute in float32 inside.
constexpr double kSteps[] = {1e-6, 1e-5, 1e-4, 1e-3};
constexpr double kRelativeTolerance = 1e-3;
// How much smaller than a difference the doubt about it must be.
constexpr double kMargin = 20;

double LargestFinite(const Numbers& numbers) {
  double largest = 0;
  for (const double number : numbers) {
    if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
  }
  return largest;
}

}  // namespace

Slopes::Slopes(Function function, Numbers input, Numbers output,
               Numbers weights, Numbers gradient)
    : function_(std::move(function)),
      input_(std::move(input)),
      output_(std::move(output)),
      weights_(std::move(weights)),
      gradient_(std::move(gradient)) {}

std::optional<double> Slopes::OneSided(const Numbers& direction,
                                       double step) const {
  Numbers moved = input_;
  for (size_t i = 0; i < moved.size(); ++i) moved[i] += step * direction[i];
  const std::optional<Numbers> output = function_(moved);
  if (!output || output->size() != output_.size()) return std::nullopt;
  double change = 0;
  for (size_t i = 0; i < output_.size(); ++i) {
    // An infinity that stays, as under a mask, changes nothing.
    if ((*output)[i] != output_[i])
      change += weights_[i] * ((*output)[i] - output_[i]);
  }
  return std::isfinite(change) ? std::optional(change / step) : std::nullopt;
}

std::optional<Slopes::Estimate> Slopes::WithStep(const Numbers& direction,
                                                 double step) const {
  const std::optional<double> right = OneSided(direction, step);
  const std::optional<double> left = OneSided(direction, -step);
  if (!right || !left) return std::nullopt;
  return Estimate{(*right + *left) / 2, std::abs(*right - *left)};
}

Slope Slopes::Along(const Numbers& direction) const {
  Slope slope;
  double squares = 0;
  for (size_t i = 0; i < direction.size(); ++i) {
    if (direction[i] == 0) continue;
    const double term = gradient_[i] * direction[i];
    slope.claimed += term;
    if (std::isfinite(term)) squares += term * term;
  }
  const auto finite = [](double number) { return std::isfinite(number); };
  // Beside an infinite result, any gradient may be undefined.
  if (!finite(slope.claimed) && !std::ranges::all_of(output_, finite))
    return slope;
  const double tolerance =
      kRelativeTolerance * std::sqrt(squares) +
      1e-5 * LargestFinite(gradient_) * LargestFinite(direction) +
      1e-7 * LargestFinite(output_) + 1e-9;
  std::vector<Estimate> estimates;
  for (const double step : kSteps) {
    const std::optional<Estimate> estimate = WithStep(direction, step);
    if (!estimate) break;
    if (std::abs(estimate->slope - slope.claimed) <= tolerance)
      return {Slope::Verdict::kAgrees, estimate->slope, slope.claimed};
    estimates.push_back(*estimate);
  }
  for (size_t i = 0; i + 1 < estimates.size(); ++i) {
    const auto [measured, bend] = estimates[i];
    // Rounding inside the kernel may have swallowed the short steps.
    if (measured == 0 && estimates.back().slope != 0) continue;
    const double doubt =
        std::max(bend, std::abs(measured - estimates[i + 1].slope));
    const double difference = std::isfinite(slope.claimed)
                                  ? std::abs(measured - slope.claimed)
                                  : std::abs(measured) + tolerance;
    if (doubt * kMargin < difference)
      return {Slope::Verdict::kDiffers, measured, slope.claimed};
  }
  return slope;
}

}  // namespace faux::internal
