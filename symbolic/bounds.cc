// Ranges, and proofs of sign that replace one atom after another by a bound.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "c10/util/Exception.h"
#include "symbolic/facts.h"

namespace faux::internal {
namespace {

constexpr int kMostEliminations = 12;
// A step in a long sum counts as several. Unless a bound cancels most of its
// terms at once, no proof would come of it.
constexpr int kTermsPerElimination = 16;
// Along a chain such as a < b < c, so that a long one costs no more to extend.
constexpr int kMostHops = 12;

Interval Quotient(Interval a, Interval b) {
  // A case that cannot occur may have an empty range.
  if (b.low < 1 || b.high < b.low) return {};
  const auto divided = [](Interval::End x, Interval::End y) -> Interval::End {
    if (std::isinf(x)) return x;
    if (std::isinf(y)) return x < 0 ? -1 : 0;
    const auto dividend = static_cast<__int128>(x);
    const auto divisor = static_cast<__int128>(y);
    const __int128 quotient = dividend / divisor;
    return quotient - (dividend % divisor < 0 ? 1 : 0);
  };
  return {divided(a.low, a.low < 0 ? b.low : b.high),
          divided(a.high, a.high < 0 ? b.high : b.low)};
}

// Rounding keeps the order of numbers, so the ends may round as values do.
Interval OfPositiveReals(Form form, Interval a, Interval b) {
  if (a.low < 0 || b.low <= 0 || std::isinf(b.high)) return {};
  const auto apply = [&](Interval::End x, Interval::End y) -> Interval::End {
    return form == Form::kRealMul
               ? static_cast<double>(x) * static_cast<double>(y)
               : static_cast<double>(x) / static_cast<double>(y);
  };
  if (form == Form::kRealDiv) std::swap(b.low, b.high);
  return {apply(a.low, b.low), apply(a.high, b.high)};
}

}  // namespace

Interval Facts::RangeByForm(Expr expr) {
  const auto of = [&](size_t index) { return Range(expr->operands[index]); };
  Interval range;
  switch (expr->form) {
    case Form::kSum:
      range = Interval::Of(0);
      for (size_t i = 0; i < expr->operands.size(); ++i) {
        range = range + of(i) * Interval::Of(expr->coefficients[i]);
      }
      return range;
    case Form::kProduct:
      range = Interval::Of(1);
      for (const Expr factor : expr->operands) range = range * Range(factor);
      return range;
    case Form::kFloorDiv:
      return Quotient(of(0), of(1));
    case Form::kMod:
      return of(1).low >= 1 ? Interval{0, of(1).high - 1} : range;
    case Form::kMin:
      return {std::min(of(0).low, of(1).low), std::min(of(0).high, of(1).high)};
    case Form::kMax:
      return {std::max(of(0).low, of(1).low), std::max(of(0).high, of(1).high)};
    case Form::kSelect:
      return of(1) | of(2);
    case Form::kFloor:
      return Interval{std::floor(of(0).low), std::floor(of(0).high)} +
             Interval::Of(0);
    case Form::kCeil:
    case Form::kTrunc:
    case Form::kRound:
      return Interval{std::floor(of(0).low), std::ceil(of(0).high)} +
             Interval::Of(0);
    case Form::kToReal:
      return {static_cast<double>(of(0).low), static_cast<double>(of(0).high)};
    case Form::kRealMul:
      return expr->operands[0]->is_constant()
                 ? OfPositiveReals(expr->form, of(1), of(0))
                 : OfPositiveReals(expr->form, of(0), of(1));
    case Form::kRealDiv:
      return OfPositiveReals(expr->form, of(0), of(1));
    default:
      return range;
  }
}

Interval Facts::Range(Expr expr) {
  if (expr->is_constant() && expr->sort == Sort::kReal) {
    return std::isfinite(expr->real()) ? Interval{expr->real(), expr->real()}
                                       : Interval();
  }
  if (expr->is_constant()) return Interval::Of(expr->value);
  // While it is being worked out, nothing is known.
  if (const auto [known, is_new] = derived_ranges_.try_emplace(expr); !is_new) {
    return known->second;
  }
  Interval range = RangeByForm(expr);
  if (expr->sort == Sort::kInteger) {
    const auto [core, scale, offset] = CoreOf(expr);
    if (const Interval* learned = Find(&Facts::ranges_, core)) {
      range = range & (*learned * Interval::Of(scale) + Interval::Of(offset));
    }
  }
  if (const std::vector<Bound>* bounds = Find(&Facts::bounds_, expr)) {
    if (hops_ == kMostHops) {
      derived_ranges_.erase(expr);
      return range;
    }
    ++hops_;
    const absl::Cleanup back = [this] { --hops_; };
    for (const Bound& bound : *bounds) range = range & RangeByBound(bound);
  }
  return derived_ranges_[expr] = range;
}

Interval Facts::RangeByBound(const Bound& bound) {
  const Interval range = Quotient(Range(bound.value), Range(bound.divisor));
  return bound.is_upper ? Interval{.high = range.high}
                        : Interval{.low = range.low};
}

std::vector<Facts::Bound> Facts::BoundsOf(Expr atom) {
  const Expr one = algebra_.Integer(1);
  const std::vector<Bound>* learned = Find(&Facts::bounds_, atom);
  std::vector<Bound> bounds = learned ? *learned : std::vector<Bound>();
  if (atom->form == Form::kMin || atom->form == Form::kMax) {
    for (const Expr operand : atom->operands) {
      bounds.push_back({operand, one, atom->form == Form::kMin});
    }
  } else if ((atom->form == Form::kFloorDiv || atom->form == Form::kMod) &&
             Range(atom->operands[1]).low >= 1) {
    const Expr a = atom->operands[0];
    const Expr b = atom->operands[1];
    if (atom->form == Form::kMod) {
      const Expr exact =
          algebra_.Sub(a, algebra_.Mul(b, algebra_.FloorDiv(a, b)));
      bounds.insert(bounds.end(), {{exact, one, true}, {exact, one, false}});
    } else {
      const Expr* left = Find(&Facts::values_, algebra_.Mod(a, b));
      const Expr least = left ? *left : algebra_.Integer(0);
      const Expr most = left ? *left : algebra_.Shifted(b, -1);
      bounds.insert(bounds.end(), {{algebra_.Sub(a, least), b, true},
                                   {algebra_.Sub(a, most), b, false}});
    }
  }
  const Interval range = Range(atom);
  for (const bool is_upper : {false, true}) {
    // A product of large ends would overflow, and proves nothing of use.
    const Interval::End end = is_upper ? range.high : range.low;
    if (std::abs(end) < 0x1p40) {
      bounds.push_back(
          {algebra_.Integer(static_cast<int64_t>(end)), one, is_upper});
    }
  }
  return bounds;
}

Expr Facts::NewestAtom(Expr integer) {
  Expr newest = nullptr;
  for (const Term& term : algebra_.TermsOf(integer)) {
    for (const Expr atom : FactorsOf(term.monomial)) {
      if (newest == nullptr || atom->id > newest->id) newest = atom;
    }
  }
  return newest;
}

bool Facts::IsNonNegativeByBounds(Expr integer, int depth) {
  // The integer is `atom * factor + rest`.
  const Expr atom = NewestAtom(integer);
  Terms factor_terms;
  for (const auto& [coefficient, monomial] : algebra_.TermsOf(integer)) {
    Atoms others = FactorsOf(monomial);
    if (others.empty() || others.back() != atom) continue;
    others.pop_back();
    factor_terms.push_back({coefficient, algebra_.FromFactors(others)});
  }
  const Expr factor = algebra_.FromTerms(std::move(factor_terms));
  const Expr rest = algebra_.Sub(integer, algebra_.Mul(atom, factor));
  const bool grows = IsNonNegative(factor, depth);
  if (!grows && !IsNonNegative(algebra_.Negated(factor), depth)) return false;
  return std::ranges::any_of(BoundsOf(atom), [&](const Bound& bound) {
    if (bound.is_upper == grows) return false;
    // An integer above -1 is not negative.
    const Expr least =
        algebra_.Add(algebra_.Mul(bound.value, factor),
                     algebra_.Mul(bound.divisor, algebra_.Shifted(rest, 1)));
    return IsPositive(least, depth);
  });
}

bool Facts::IsNonNegative(Expr integer, int depth) {
  const Interval range = Range(integer);
  if (range.low >= 0 || range.high < 0) return range.low >= 0;
  if (depth >= kMostEliminations) return false;
  if (const auto [known, is_new] = non_negative_.try_emplace(integer, false);
      !is_new) {
    return known->second;
  }
  try {
    const auto terms = static_cast<int>(integer->operands.size());
    const bool proven = IsNonNegativeByBounds(
        integer, depth + 1 + terms / kTermsPerElimination);
    return non_negative_[integer] = proven;
  } catch (const c10::Error&) {
    // A step overflowed or grew too large, so there is no proof.
    return false;
  }
}

}  // namespace faux::internal
