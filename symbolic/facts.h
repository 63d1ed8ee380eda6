// What is known of the symbols, and what follows from it. Simplify is also the
// prover: a condition becomes true, becomes false, or stays unknown.
//
//   facts.Learn(algebra.AtLeast(h, algebra.Integer(3)));
//   facts.Simplify(algebra.Max(h, algebra.Integer(1)));  // h

#ifndef FAUX_SYMBOLIC_FACTS_H_
#define FAUX_SYMBOLIC_FACTS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "symbolic/algebra.h"
#include "symbolic/expression.h"
#include "symbolic/interval.h"

namespace faux::internal {

class Facts {
 public:
  explicit Facts(Algebra& algebra) : algebra_(algebra) {}
  // Starts from the facts of `outer`, which must not learn while this lives.
  explicit Facts(const Facts* outer)
      : algebra_(outer->algebra_), outer_(outer), splits_(outer->splits_) {}

  // For a symbol that nothing mentions yet.
  void Declare(Expr symbol, Interval range) { ranges_[symbol] = range; }
  // Ends the life of all that Suppose has returned.
  void Learn(Expr condition);
  // These facts and one more.
  Facts& Suppose(Expr condition);

  // A point that Unlearn can return to.
  size_t learned() const { return undo_.size(); }
  void Unlearn(size_t point);

  // An expression with the same value wherever the facts hold.
  Expr Simplify(Expr expr);
  bool Proves(Expr condition) { return Simplify(condition)->is_true(); }
  // Of a simplified number.
  Interval Range(Expr expr);

 private:
  // An atom is at least, or at most, `value` over a positive `divisor`.
  struct Bound {
    Expr value;
    Expr divisor;
    bool is_upper;
  };
  // An integer as `scale * core + offset`, whose core has no constant term and
  // no common divisor, and starts with a positive term.
  struct Scaled {
    Expr core;
    int64_t scale;
    int64_t offset;
  };

  template <typename Map>
  const Map::mapped_type* Find(Map Facts::* map, Expr key) const {
    for (const Facts* layer = this; layer != nullptr; layer = layer->outer_) {
      const auto found = (layer->*map).find(key);
      if (found != (layer->*map).end()) return &found->second;
    }
    return nullptr;
  }

  template <typename Map>
  void Set(Map& map, Expr key, Map::mapped_type value);

  Facts& Supposing(Expr condition, int splits);
  Scaled CoreOf(Expr integer);
  void LearnZero(Expr integer);
  void LearnNonZero(Expr integer);
  void LearnNonNegative(Expr integer);
  void AddBound(Expr atom, const Bound& bound);
  void Forget();

  // simplify.cc; these take expressions whose operands are simplified.
  Expr Refine(Expr expr);
  Expr RefineDivision(Expr expr);
  Expr RefineExtreme(Expr expr);
  Expr WithoutIdleExtreme(Expr extreme);
  Expr RefineZero(Expr condition);
  Expr RefineNonNegative(Expr condition);
  Expr RefineConnective(Expr condition);
  Expr WithoutPositiveFactors(Expr integer);
  Expr SplitOnExtreme(Expr condition);

  // bounds.cc
  Interval RangeByForm(Expr expr);
  Interval RangeByBound(const Bound& bound);
  std::vector<Bound> BoundsOf(Expr atom);
  bool IsNonNegative(Expr integer, int depth = 0);
  bool IsPositive(Expr integer, int depth = 0) {
    return IsNonNegative(algebra_.Shifted(integer, -1), depth);
  }
  bool IsNonNegativeByBounds(Expr integer, int depth);
  // Null for a constant.
  Expr NewestAtom(Expr integer);

  Algebra& algebra_;
  const Facts* const outer_ = nullptr;
  // How many of the layers are cases within one proof.
  int splits_ = 0;
  // How many bounds lead from the range that was asked for to the current one.
  int hops_ = 0;

  // Atoms that equal an expression of older ones, and decided conditions.
  absl::flat_hash_map<Expr, Expr> values_;
  // By core.
  absl::flat_hash_map<Expr, Interval> ranges_;
  absl::flat_hash_map<Expr, std::vector<Bound>> bounds_;
  // For each change to the above. Only the outermost facts keep them.
  std::vector<std::function<void()>> undo_;

  // What has been worked out from the above.
  absl::flat_hash_map<Expr, Expr> simplified_;
  absl::flat_hash_map<Expr, Interval> derived_ranges_;
  absl::flat_hash_map<Expr, bool> non_negative_;
  absl::flat_hash_map<std::pair<Expr, int>, std::unique_ptr<Facts>> supposed_;
};

}  // namespace faux::internal

#endif  // FAUX_SYMBOLIC_FACTS_H_
