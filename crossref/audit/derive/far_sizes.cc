#include "crossref/audit/derive/far_sizes.h"

#include <algorithm>
#include <utility>

namespace faux::internal::derivation {
namespace {

constexpr int64_t kNearest = 1 << 10;
constexpr int64_t kGrowth = 4;
constexpr double kMostResultElements = 1 << 26;
constexpr double kMostSeconds = 1;

double ElementsOf(const std::vector<ResultRule>& rules, const Draft& draft) {
  double all = 0;
  for (const ResultRule& rule : rules) {
    double elements = 1;
    for (const int64_t size :
         ValuesOf(rule.sizes, draft).value_or(std::vector<int64_t>()))
      elements *= IsDynamic(size) ? 1 : static_cast<double>(size);
    all += elements;
  }
  return all;
}

class Scout {
 public:
  Scout(Lab& lab, const Space& space, Point base,
        const std::vector<ResultRule>& rules, size_t move)
      : lab_(lab),
        space_(space),
        point_(std::move(base)),
        rules_(rules),
        move_(move),
        step_(space.moves()[move].step),
        first_(point_[move]) {}

  // The last call that the rules explain, if they fail on one beyond it.
  std::optional<Draft> FindEdge(int64_t farthest,
                                std::vector<Sample>& samples) {
    double earlier_seconds = 0;
    for (int64_t amount = kNearest; amount <= farthest; amount *= kGrowth) {
      const int64_t steps = amount / step_ + 1;
      std::optional<Sample> sample = RunAt(steps);
      if (!sample) break;
      if (!Explains(rules_, *sample)) return Bisected(steps);
      reached_ = steps;
      const double seconds = sample->seconds;
      samples.push_back(*std::move(sample));
      // A kernel whose time grows with the square may do so in memory too.
      const double growth =
          seconds > 2 * kGrowth * std::exchange(earlier_seconds, seconds)
              ? kGrowth * kGrowth
              : kGrowth;
      if (seconds * growth > kMostSeconds) break;
    }
    return std::nullopt;
  }

  int64_t reached() const { return first_ + reached_ * step_; }

 private:
  std::optional<Draft> DraftAt(int64_t steps) {
    point_[move_] = first_ + steps * step_;
    return space_.At(point_);
  }

  std::optional<Sample> RunAt(int64_t steps) {
    const std::optional<Draft> draft = DraftAt(steps);
    return draft && ElementsOf(rules_, *draft) <= kMostResultElements
               ? lab_.Run(*draft)
               : std::nullopt;
  }

  std::optional<Draft> Bisected(int64_t failing) {
    while (failing - reached_ > 1) {
      const int64_t middle = (reached_ + failing) / 2;
      const std::optional<Sample> sample = RunAt(middle);
      (sample && Explains(rules_, *sample) ? reached_ : failing) = middle;
    }
    return DraftAt(reached_);
  }

  Lab& lab_;
  const Space& space_;
  Point point_;
  const std::vector<ResultRule>& rules_;
  const size_t move_;
  const int64_t step_;
  const int64_t first_;
  // In steps from the first amount.
  int64_t reached_ = 0;
};

}  // namespace

FarSizes TryFarSizes(Lab& lab, const Space& space, const Point& base,
                     const std::vector<ResultRule>& rules, int64_t farthest) {
  FarSizes far;
  std::vector<Draft> edges;
  std::vector<int64_t> reached;
  int64_t widest = 0;
  for (size_t move = 0; move < base.size(); ++move) {
    Scout scout(lab, space, base, rules, move);
    const std::optional<Draft> edge = scout.FindEdge(farthest, far.samples);
    reached.push_back(scout.reached());
    if (!edge) continue;
    edges.push_back(*edge);
    widest = std::max(widest, scout.reached());
  }
  // The edge may be that of a product. Only an amount that has passed it with
  // no harm is known to be no factor.
  for (size_t move = 0; move < base.size() && !edges.empty(); ++move) {
    if (reached[move] <= widest)
      far.bounded.push_back(space.moves()[move].members[0].place);
  }
  for (const Draft& edge : edges) {
    int64_t product = 1;
    for (const Place place : far.bounded) product *= *edge.Get(place);
    far.most = std::min(far.most, product);
  }
  return far;
}

}  // namespace faux::internal::derivation
