// Takes in new facts.

#include "symbolic/facts.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "symbolic/size.h"

namespace faux::internal {
namespace {

// Of one atom. Proofs try each, so older ones give way.
constexpr size_t kMostBounds = 32;

// 0 unless the atom is a term of its own, and a factor of no other.
int64_t LinearCoefficient(const Terms& terms, Expr atom) {
  int64_t linear = 0;
  for (const auto& [coefficient, monomial] : terms) {
    if (monomial == atom) {
      linear = coefficient;
    } else if (std::ranges::count(FactorsOf(monomial), atom) > 0) {
      return 0;
    }
  }
  return linear;
}

}  // namespace

Facts& Facts::Suppose(Expr condition) { return Supposing(condition, splits_); }

Facts& Facts::Supposing(Expr condition, int splits) {
  if (const auto known = supposed_.find({condition, splits});
      known != supposed_.end()) {
    return *known->second;
  }
  auto inner = std::make_unique<Facts>(this);
  inner->splits_ = splits;
  inner->Learn(condition);
  return *(supposed_[{condition, splits}] = std::move(inner));
}

template <typename Map>
void Facts::Set(Map& map, Expr key, Map::mapped_type value) {
  const auto [entry, is_new] = map.try_emplace(key);
  if (outer_ == nullptr) {
    undo_.push_back([&map, key, is_new = is_new, old = entry->second] {
      is_new ? void(map.erase(key)) : void(map[key] = old);
    });
  }
  entry->second = std::move(value);
}

void Facts::Unlearn(size_t point) {
  for (; undo_.size() > point; undo_.pop_back()) undo_.back()();
  Forget();
}

void Facts::Forget() {
  simplified_.clear();
  derived_ranges_.clear();
  non_negative_.clear();
  supposed_.clear();
}

Facts::Scaled Facts::CoreOf(Expr integer) {
  if (integer->form != Form::kSum) return {integer, 1, 0};
  Terms terms = algebra_.TermsOf(integer);
  int64_t offset = 0;
  if (terms.back().monomial->is_constant()) {
    offset = terms.back().coefficient;
    terms.pop_back();
  }
  int64_t scale = CommonDivisor(terms);
  if (terms.front().coefficient < 0) scale = -scale;
  for (Term& term : terms) term.coefficient /= scale;
  return {algebra_.FromTerms(std::move(terms)), scale, offset};
}

void Facts::Learn(Expr condition) {
  const Expr given = condition;
  condition = Simplify(condition);
  if (condition->is_constant()) return;
  const Expr first = condition->operands.front();
  if (condition->form == Form::kAnd) {
    Learn(first);
    Learn(condition->operands[1]);
  } else if (condition->form == Form::kZero) {
    LearnZero(first);
  } else if (condition->form == Form::kNonZero) {
    LearnNonZero(first);
  } else if (condition->form == Form::kNonNegative) {
    LearnNonNegative(first);
  }
  for (const Expr known : {given, condition, Simplify(condition)}) {
    if (known->is_constant()) continue;
    Set(values_, known, algebra_.Truth(true));
    Set(values_, algebra_.Not(known), algebra_.Truth(false));
  }
  Forget();
}

void Facts::LearnZero(Expr integer) {
  const Expr atom = NewestAtom(integer);
  const int64_t coefficient =
      LinearCoefficient(algebra_.TermsOf(integer), atom);
  const Expr value =
      algebra_.Sub(atom, algebra_.Mul(integer, algebra_.Integer(coefficient)));
  const bool solved = (coefficient == 1 || coefficient == -1) &&
                      (atom->form == Form::kSymbol || value->is_constant());
  if (!solved) {
    Learn(algebra_.IsNonNegative(integer));
    return Learn(algebra_.IsNonNegative(algebra_.Negated(integer)));
  }
  // What is known of the atom holds for its value.
  const std::vector<Bound> bounds =
      atom->form == Form::kMod ? std::vector<Bound>() : BoundsOf(atom);
  Set(values_, atom, value);
  Forget();
  for (const Bound& bound : bounds) {
    const Expr scaled = algebra_.Mul(value, bound.divisor);
    Learn(bound.is_upper ? algebra_.AtMost(scaled, bound.value)
                         : algebra_.AtLeast(scaled, bound.value));
  }
}

void Facts::LearnNonZero(Expr integer) {
  for (const Expr side : {integer, algebra_.Negated(integer)}) {
    if (IsNonNegative(side)) {
      return Learn(algebra_.IsNonNegative(algebra_.Shifted(side, -1)));
    }
  }
}

void Facts::LearnNonNegative(Expr integer) {
  // A canonical condition has a scale of 1 or -1.
  const auto [core, sign, offset] = CoreOf(integer);
  Size end = -Size(offset) * sign;
  const auto is_excluded = [&](Size value) {
    const Expr* known = Find(
        &Facts::values_, algebra_.Equal(core, algebra_.Integer(value.value())));
    return known != nullptr && (*known)->is_false();
  };
  while (is_excluded(end)) end += sign;
  const Interval range =
      Range(core) & (sign > 0 ? Interval::Between(end.value(), std::nullopt)
                              : Interval::Between(std::nullopt, end.value()));
  Set(ranges_, core, range);

  const Expr atom = NewestAtom(integer);
  const int64_t coefficient =
      LinearCoefficient(algebra_.TermsOf(integer), atom);
  if (atom != core && coefficient != 0) {
    const Expr rest =
        algebra_.Sub(integer, algebra_.FromTerms({{coefficient, atom}}));
    const Expr factor = algebra_.Integer(coefficient);
    AddBound(atom, coefficient > 0
                       ? Bound{algebra_.Negated(rest), factor, false}
                       : Bound{rest, algebra_.Negated(factor), true});
  }
  Forget();
}

// The range keeps what the bound says today, for when it is too far to follow.
void Facts::AddBound(Expr atom, const Bound& bound) {
  const Interval range = Range(atom) & RangeByBound(bound);
  Set(ranges_, atom, range);
  const std::vector<Bound>* known = Find(&Facts::bounds_, atom);
  std::vector<Bound> bounds = known ? *known : std::vector<Bound>();
  if (bounds.size() == kMostBounds) bounds.erase(bounds.begin());
  bounds.push_back(bound);
  Set(bounds_, atom, std::move(bounds));
}

}  // namespace faux::internal
