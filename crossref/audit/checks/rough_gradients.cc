// Gradients in the example's own dtype, beside those in the widest that the
// kernel takes. If that is not float64, long finite differences judge those.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <numeric>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "crossref/audit/checks/checks.h"
#include "crossref/audit/checks/gradient_point.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/values/altered_copies.h"
#include "crossref/values/repeatable.h"

namespace faux::internal {
namespace {

constexpr size_t kMostTensors = 12;
// Far above any rounding, and below a wrong sign or a factor of 2.
constexpr double kGross = 0.3;

double Dot(const Numbers& a, const Numbers& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double Norm(const Numbers& numbers) { return std::sqrt(Dot(numbers, numbers)); }

Numbers Minus(Numbers a, const Numbers& b) {
  std::ranges::transform(a, b, a.begin(), std::minus());
  return a;
}

double EpsilonOf(const at::Tensor& tensor) {
  const Dtype dtype = c10::toRealValueType(tensor.scalar_type());
  return dtype == kBFloat16 ? 0x1p-8 : dtype == kHalf ? 0x1p-11 : 0x1p-23;
}

// What it is beside, and what the gradient was there.
using Mistake = std::optional<std::pair<std::string, std::string>>;

struct Pair {
  size_t output;
  size_t input;
};

// Nothing if the backward pass fails.
std::optional<Numbers> GradientOf(const GradientPoint& point, Pair pair) {
  const auto gradients = point.Gradients(pair.output);
  if (!gradients) return std::nullopt;
  const at::Tensor& gradient = (*gradients)[pair.input];
  return gradient.defined()
             ? NumbersOf(gradient)
             : Numbers(NumbersOf(point.inputs()[pair.input].tensor).size());
}

Mistake BesideWider(const GradientPoint& own, const GradientPoint& wide,
                    Pair pair) {
  if (own.outputs().size() != wide.outputs().size() ||
      own.inputs().size() != wide.inputs().size())
    return std::nullopt;
  const at::Tensor& output = own.outputs()[pair.output].tensor;
  const Numbers result = NumbersOf(wide.outputs()[pair.output].tensor);
  const std::optional<Numbers> right = GradientOf(wide, pair);
  const std::optional<Numbers> given = GradientOf(own, pair);
  if (!right || !given || NumbersOf(output).size() != result.size() ||
      !std::isfinite(Norm(*right)) ||
      !(Norm(Minus(NumbersOf(output), result)) <= kGross / 3 * Norm(result)))
    return std::nullopt;
  const at::Tensor& input = own.inputs()[pair.input].tensor;
  const double noise =
      8 * EpsilonOf(input) * std::sqrt(static_cast<double>(result.size()));
  const double distance = Norm(Minus(*given, *right));
  const bool overflows = input.scalar_type() == kHalf && Norm(*right) > 1e3;
  if (distance <= kGross * Norm(*right) + noise || overflows)
    return std::nullopt;
  return std::pair(
      absl::StrCat("a norm of ", Norm(*right), ", in ",
                   DtypeName(wide.inputs()[pair.input].tensor.scalar_type())),
      absl::StrCat(distance, " from that, in ",
                   DtypeName(input.scalar_type())));
}

// Two lengths of step, each to both sides, must agree with each other.
Mistake BesideLongSteps(const GradientPoint& point, Pair pair,
                        bool follows_gradient) {
  const at::Tensor& input = point.inputs()[pair.input].tensor;
  const at::Tensor& output = point.outputs()[pair.output].tensor;
  const Numbers numbers = NumbersOf(input);
  const std::optional<Numbers> gradient = GradientOf(point, pair);
  const std::optional<double> middle =
      point.WeightedSum(pair.output, pair.input, numbers);
  if (!gradient || !middle) return std::nullopt;
  std::mt19937_64 random(numbers.size());
  Numbers direction = RandomDirection(numbers, random);
  for (size_t i = 0; follows_gradient && i < direction.size(); ++i)
    direction[i] = std::copysign(direction[i], (*gradient)[i]);
  const double epsilon = std::max(EpsilonOf(input), EpsilonOf(output));
  const double shortest = std::max(0x1p-9, 16 * epsilon);
  std::vector<double> measured;
  double claimed = 0;
  for (const double step : {shortest, -shortest, 2 * shortest, -2 * shortest}) {
    Numbers moved = numbers;
    for (size_t i = 0; i < moved.size(); ++i) moved[i] += step * direction[i];
    moved = NumbersOf(TensorOf(moved, input));
    const std::optional<double> sum =
        point.WeightedSum(pair.output, pair.input, moved);
    if (!sum) return std::nullopt;
    measured.push_back((*sum - *middle) / step);
    claimed += Dot(*gradient, Minus(moved, numbers)) / step / 4;
  }
  const double slope = std::reduce(measured.begin(), measured.end()) / 4;
  const auto [least, most] = std::ranges::minmax(measured);
  const double noise =
      2 * epsilon * Norm(NumbersOf(output)) / shortest + (most - least);
  if (!std::isfinite(slope) || slope == 0 || most - least > std::abs(slope) ||
      std::abs(claimed - slope) <= kGross * std::abs(slope) + noise)
    return std::nullopt;
  return std::pair(
      absl::StrCat("about ", slope, " in one direction, by finite differences"),
      absl::StrCat(claimed));
}

class RoughCheck {
 public:
  // `precision` is the widest that the kernel takes, if it is not the own one.
  RoughCheck(const Operator& op, const Stack& own,
             std::optional<Dtype> precision)
      : own_(op, own) {
    if (precision) wide_.emplace(op, CastCopies(&op, own, *precision));
    needs_steps_ = precision != kDouble;
  }

  const GradientPoint& own() const { return own_; }

  Mistake Judge(Pair pair) const {
    const GradientPoint& widest = wide_ ? *wide_ : own_;
    if (widest.outputs().size() != own_.outputs().size() ||
        pair.output >= own_.outputs().size())
      return std::nullopt;
    for (const bool follows_gradient : {true, false}) {
      if (!needs_steps_) break;
      if (Mistake mistake = BesideLongSteps(widest, pair, follows_gradient))
        return mistake;
    }
    return wide_ ? BesideWider(own_, *wide_, pair) : std::nullopt;
  }

 private:
  const GradientPoint own_;
  std::optional<GradientPoint> wide_;
  bool needs_steps_;
};

}  // namespace

Report CheckGradientsRoughly(const Trial& trial, const AuditContext& context) {
  const Operator& op = trial.op();
  const Dtype dtype = MainDtype(trial.call).value_or(kDouble);
  if (dtype == kDouble || !kFloating.has(dtype)) return {};
  SavedRandomState random(DeviceOf(trial.call));
  const Stack arguments = DenseArguments(trial.call, std::nullopt);
  std::optional<Dtype> precision;
  for (const Dtype wider : {kFloat, kDouble}) {
    if (wider != dtype &&
        !GradientPoint(op, CastCopies(&op, arguments, wider)).raised())
      precision = wider;
  }
  const RoughCheck check(op, arguments, precision);
  const GradientPoint& point = check.own();
  if (point.outputs().empty() || point.ReportsFailure() || random.Advanced() ||
      !point.Repeats())
    return {};
  Report report;
  for (size_t output = 0;
       output < std::min(point.outputs().size(), kMostTensors); ++output) {
    const auto gradients = point.Gradients(output);
    for (size_t input = 0;
         gradients && input < std::min(gradients->size(), kMostTensors);
         ++input) {
      const GradientPoint::Named& from = point.inputs()[input];
      // Later results, and inputs that the example does not ask for, may be
      // left out.
      const bool may_lack =
          output > 0 || (!AllUndefined(*gradients) &&
                         !context.demanded_gradients.contains(from.index));
      if (may_lack &&
          Norm(GradientOf(point, {output, input}).value_or(Numbers())) == 0)
        continue;
      ++report.checked;
      const Mistake mistake = check.Judge({output, input});
      // At a kink or a tie, rounding decides.
      if (!mistake || !RoughCheck(op, NearbyCopies(arguments), precision)
                           .Judge({output, input}))
        continue;
      report.findings.push_back(Breach(op, "gradient", from.name, "gradient",
                                       mistake->first, mistake->second));
      report.findings.back().phase = Phase::kBackward;
    }
  }
  return report;
}

}  // namespace faux::internal
