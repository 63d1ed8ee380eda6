// The backward pass agrees with finite differences in float64, wherever those
// can tell.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "crossref/audit/checks/checks.h"
#include "crossref/audit/checks/gradient_point.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/values/altered_copies.h"
#include "crossref/values/compare_values.h"
#include "crossref/values/repeatable.h"

namespace faux::internal {

namespace {

using enum Slope::Verdict;

constexpr size_t kMostTensors = 12;
constexpr size_t kMostElements = 16;

bool IsZero(const at::Tensor& gradient) {
  return !gradient.defined() ||
         std::ranges::all_of(NumbersOf(gradient),
                             [](double number) { return number == 0; });
}

// What finite differences say of one input's gradient from one output.
struct Judgement {
  // Set if the gradient differs.
  std::string expected;
  std::string actual;
  // Set if they cannot tell.
  const char* doubt = nullptr;
};

constexpr const char* kKink =
    "gradients are not judged at a kink, a jump or the edge of the domain";

class PairJudge {
 public:
  PairJudge(const GradientPoint& point, size_t output, size_t input,
            const at::Tensor& gradient)
      : input_(point.inputs()[input].tensor),
        gradient_(gradient),
        numbers_(NumbersOf(input_)),
        slopes_(point.SlopesOf(output, input, gradient)),
        random_(numbers_.size()) {}

  Judgement Judge() {
    const Slope first = Probe(RandomDirection(numbers_, random_));
    const Slope second = Probe(RandomDirection(numbers_, random_));
    if (first.verdict == kAgrees && second.verdict == kAgrees) return {};
    Judgement judgement = ByElement();
    for (const Slope& slope : {first, second}) {
      if (slope.verdict != kDiffers || !judgement.actual.empty()) continue;
      judgement = {absl::StrCat(slope.measured, " in a random direction"),
                   absl::StrCat(slope.claimed)};
    }
    if (judgement.actual.empty()) return {.doubt = kKink};
    if (!moves_) {
      return {.doubt =
                  "gradients are not judged where the result is flat, as "
                  "under a straight-through estimator"};
    }
    if (HoldsAmongSymmetricMatrices())
      return {.doubt = "a gradient is judged among symmetric matrices alone"};
    return judgement;
  }

 private:
  Slope Probe(const Numbers& direction) {
    const Slope slope = slopes_.Along(direction);
    moves_ |= slope.verdict != kUnclear && slope.measured != 0;
    return slope;
  }

  Judgement ByElement() {
    std::vector<size_t> order(numbers_.size());
    std::iota(order.begin(), order.end(), 0);
    if (order.size() > kMostElements) {
      std::ranges::shuffle(order, random_);
      order.resize(kMostElements);
    }
    Judgement judgement;
    for (const size_t i : order) {
      if (!std::isfinite(numbers_[i])) continue;
      Numbers direction(numbers_.size());
      direction[i] = std::max(std::abs(numbers_[i]), 0.1);
      const Slope slope = Probe(direction);
      if (slope.verdict == kDiffers && judgement.actual.empty()) {
        const size_t parts = input_.is_complex() ? 2 : 1;
        judgement = {
            absl::StrCat(slope.measured / direction[i],
                         i % parts == 1 ? " in the imaginary part" : "",
                         IndexText(i / parts, input_.sizes())),
            absl::StrCat(slope.claimed / direction[i])};
      }
      if (moves_ && !judgement.actual.empty()) break;
    }
    return judgement;
  }

  // As that of a Cholesky factorization, which reads one triangle.
  bool HoldsAmongSymmetricMatrices() {
    if (input_.dim() < 2 || input_.size(-1) != input_.size(-2) ||
        input_.size(-1) < 2 || IsZero(gradient_) ||
        !gradient_.to_dense().allclose(gradient_.to_dense().mH())) {
      return false;
    }
    const at::Tensor any = TensorOf(RandomDirection(numbers_, random_), input_);
    return Probe(NumbersOf(any.add(any.mH()))).verdict == kAgrees;
  }

  const at::Tensor input_;
  const at::Tensor gradient_;
  const Numbers numbers_;
  const Slopes slopes_;
  std::mt19937_64 random_;
  // Whether the output has changed smoothly in any direction.
  bool moves_ = false;
};

class GradientCheck {
 public:
  GradientCheck(const Trial& trial, const AuditContext& context)
      : trial_(trial),
        context_(context),
        random_(DeviceOf(trial.call)),
        point_(trial.op(), DenseArguments(trial.call, kDouble)) {}

  Report Finish() && {
    if (point_.raised()) {
      Skip("gradients are judged roughly, since the kernel refuses float64");
    } else if (point_.ReportsFailure()) {
      Skip(
          "gradients are not judged where the result `info` reports a failure");
    } else if (point_.outputs().empty()) {
      Skip("gradients are not judged, since no result has one");
    } else if (random_.Advanced() || !point_.Repeats()) {
      Skip("gradients of random values are not judged");
    } else {
      const size_t outputs = point_.outputs().size();
      if (std::max(outputs, point_.inputs().size()) > kMostTensors)
        Skip("gradients are judged for the first 12 inputs and results alone");
      for (size_t i = 0; i < std::min(outputs, kMostTensors); ++i)
        CheckOutput(i);
    }
    return std::move(report_);
  }

 private:
  void Skip(const char* reason) {
    AddSkipped(report_, {trial_.op().name(), reason, 1});
  }

  void Excuse(std::string note) {
    AddNote(report_, {trial_.op().name(), std::move(note)});
    Skip("a gradient that seems left out on purpose is not judged");
  }

  void CheckOutput(size_t output) {
    const auto gradients = point_.Gradients(output);
    if (!gradients)
      return Skip("gradients are not judged, since the backward pass fails");
    const bool ignored = output > 0 && std::ranges::all_of(*gradients, IsZero);
    for (size_t i = 0; i < std::min(gradients->size(), kMostTensors); ++i) {
      const GradientPoint::Named& input = point_.inputs()[i];
      const std::string& result = point_.outputs()[output].name;
      const at::Tensor& gradient = (*gradients)[i];
      const Judgement judgement =
          PairJudge(point_, output, i, gradient).Judge();
      if (judgement.doubt != nullptr) {
        Skip(judgement.doubt);
      } else if (judgement.actual.empty()) {
        ++report_.checked;
      } else if (ignored) {
        Excuse("the backward pass ignores the gradient of " + result);
      } else if (!gradient.defined() && !AllUndefined(*gradients) &&
                 !context_.demanded_gradients.contains(input.index)) {
        Excuse(absl::StrCat("the backward pass gives no gradient for ",
                            input.name, ", although ", result,
                            " depends on it"));
      } else if (!DiffersNearby(output, i)) {
        Skip(kKink);
      } else {
        ++report_.checked;
        Add(input.name, result, judgement);
      }
    }
  }

  // At a tie, any of several gradients is right, even where it looks smooth.
  bool DiffersNearby(size_t output, size_t input) const {
    const GradientPoint nearby(trial_.op(), NearbyCopies(point_.arguments()));
    if (nearby.outputs().size() != point_.outputs().size()) return false;
    const auto gradients = nearby.Gradients(output);
    return gradients && !PairJudge(nearby, output, input, (*gradients)[input])
                             .Judge()
                             .actual.empty();
  }

  void Add(const std::string& input, const std::string& result,
           const Judgement& judgement) {
    const Operator& op = trial_.op();
    if (IsUnclaimedDtype(trial_, context_.options)) {
      return AddNote(report_,
                     {op.name(), "its gradients are wrong for complex inputs"});
    }
    report_.findings.push_back(Breach(
        op, "gradient", input, "gradient",
        absl::StrCat(judgement.expected, ", by finite differences of ", result),
        judgement.actual));
    report_.findings.back().phase = Phase::kBackward;
  }

  const Trial& trial_;
  const AuditContext& context_;
  SavedRandomState random_;
  const GradientPoint point_;
  Report report_;
};

}  // namespace

Report CheckGradients(const Trial& trial, AuditContext& context) {
  const Operator& op = trial.op();
  if (std::ranges::none_of(TensorsOf(trial.call), [](const auto* tensor) {
        return tensor->meta.requires_grad;
      })) {
    return {};
  }
  if (op.plan().facts->addresses_storage) {
    return {.skipped = {{op.name(),
                         "gradients are not judged, since it addresses storage",
                         1}}};
  }
  Report report = GradientCheck(trial, context).Finish();
  if (IsUnclaimedDtype(trial, context.options)) {
    report.skipped.clear();
  } else if (report.ok()) {
    AddAudit(report, CheckGradientsRoughly(trial, context));
  }
  return report;
}

}  // namespace faux::internal
