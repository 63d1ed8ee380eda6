// Rewrites expressions by the facts, and so decides conditions.

#include <algorithm>
#include <cstddef>
#include <tuple>

#include "c10/util/Exception.h"
#include "symbolic/facts.h"

namespace faux::internal {
namespace {

constexpr int kMostSplits = 3;
constexpr int kMostLevelsBetweenExtremes = 6;

// The first minimum or maximum of integers, at any depth.
Expr FindExtreme(Expr expr) {
  if (expr->sort == Sort::kReal) return nullptr;
  for (const Expr operand : expr->operands) {
    if (const Expr found = FindExtreme(operand)) return found;
  }
  return expr->form == Form::kMin || expr->form == Form::kMax ? expr : nullptr;
}

bool GrowsWithOperand(Expr expr, size_t index) {
  switch (expr->form) {
    case Form::kSum:
      return expr->coefficients[index] > 0;
    case Form::kFloorDiv:
      return expr->operands[1]->is_constant() && expr->operands[1]->value > 0;
    default:
      return expr->form == Form::kMin || expr->form == Form::kMax;
  }
}

// `expr`, with one operand in place of the first extreme of that form with
// which it grows. Null if there is none.
Expr WithInnerSide(Algebra& algebra, Expr expr, Form form, int side,
                   int levels) {
  if (expr->form == form) return expr->operands[side];
  for (size_t i = 0; levels > 0 && i < expr->operands.size(); ++i) {
    if (!GrowsWithOperand(expr, i)) continue;
    const Expr operand = expr->operands[i];
    if (const Expr inner =
            WithInnerSide(algebra, operand, form, side, levels - 1)) {
      return algebra.Rebuild(
          expr, [&](Expr part) { return part == operand ? inner : part; });
    }
  }
  return nullptr;
}

}  // namespace

Expr Facts::Simplify(Expr expr) {
  if (expr->is_constant()) return expr;
  // An expression that turns up within its own proof stays as it is there.
  if (const auto [known, is_new] = simplified_.try_emplace(expr, expr);
      !is_new) {
    return known->second;
  }
  try {
    const Expr* value = Find(&Facts::values_, expr);
    Expr next = value != nullptr ? *value : expr;
    // A case may set a divisor to 0 that another has divided by.
    const bool divides =
        expr->form == Form::kFloorDiv || expr->form == Form::kMod;
    if (divides && Simplify(expr->operands[1])->is_false()) return expr;
    if (next == expr && expr->form != Form::kSymbol) {
      next = algebra_.Rebuild(expr, [&](Expr part) { return Simplify(part); });
    }
    if (next == expr) next = Refine(expr);
    if (next != expr) next = Simplify(next);
    return simplified_[expr] = next;
  } catch (...) {
    simplified_.erase(expr);
    throw;
  }
}

Expr Facts::Refine(Expr expr) {
  if (expr->sort == Sort::kReal) return expr;
  if (expr->sort == Sort::kInteger) {
    const Interval range = Range(expr);
    if (const auto only = Interval::Finite(range.low);
        only && range.high == range.low) {
      return algebra_.Integer(*only);
    }
  }
  switch (expr->form) {
    case Form::kFloorDiv:
    case Form::kMod:
      return RefineDivision(expr);
    case Form::kMin:
    case Form::kMax:
      return RefineExtreme(expr);
    case Form::kTrunc:
      return Range(expr->operands[0]).low >= 0
                 ? algebra_.ToInteger(Form::kFloor, expr->operands[0])
                 : expr;
    case Form::kZero:
      return RefineZero(expr);
    case Form::kNonZero:
      return algebra_.Not(Simplify(algebra_.Not(expr)));
    case Form::kNonNegative:
      return RefineNonNegative(expr);
    case Form::kAnd:
    case Form::kOr:
      return RefineConnective(expr);
    default:
      return expr;
  }
}

Expr Facts::RefineDivision(Expr expr) {
  const Expr a = expr->operands[0];
  const Expr b = expr->operands[1];
  if (!IsNonNegative(a) || !IsPositive(algebra_.Sub(b, a))) return expr;
  return expr->form == Form::kMod ? a : algebra_.Integer(0);
}

Expr Facts::RefineExtreme(Expr expr) {
  for (const int low : {0, 1}) {
    if (Proves(algebra_.AtMost(expr->operands[low], expr->operands[1 - low]))) {
      return expr->operands[expr->form == Form::kMin ? low : 1 - low];
    }
  }
  try {
    return WithoutIdleExtreme(expr);
  } catch (const c10::Error&) {
    // A step overflowed.
    return expr;
  }
}

// Where f grows, max(f(max(a, b)), c) is max(f(a), c) if f(b) <= c. So the
// length of a slice of a slice is no deeper than that of one.
Expr Facts::WithoutIdleExtreme(Expr extreme) {
  const bool is_max = extreme->form == Form::kMax;
  for (const int outer : {0, 1}) {
    const Expr other = extreme->operands[1 - outer];
    const auto with = [&](int side) {
      return WithInnerSide(algebra_, extreme->operands[outer], extreme->form,
                           side, kMostLevelsBetweenExtremes);
    };
    for (const int side : {1, 0}) {
      const Expr idle = with(side);
      if (idle == nullptr) break;
      if (is_max && IsNonNegative(algebra_.Sub(other, idle)))
        return algebra_.Max(with(1 - side), other);
      if (!is_max && IsNonNegative(algebra_.Sub(idle, other)))
        return algebra_.Min(with(1 - side), other);
    }
  }
  return extreme;
}

Expr Facts::WithoutPositiveFactors(Expr integer) {
  const Terms terms = algebra_.TermsOf(integer);
  for (const Expr atom : FactorsOf(terms.back().monomial)) {
    const bool common = std::ranges::all_of(terms, [&](const Term& term) {
      return std::ranges::count(FactorsOf(term.monomial), atom) > 0;
    });
    if (common && Range(atom).low >= 1) return algebra_.FloorDiv(integer, atom);
  }
  return integer;
}

Expr Facts::RefineZero(Expr condition) {
  const Expr integer = condition->operands[0];
  const Expr negated = algebra_.Negated(integer);
  if (IsPositive(integer) || IsPositive(negated)) return algebra_.Truth(false);
  if (IsNonNegative(integer) && IsNonNegative(negated)) {
    return algebra_.Truth(true);
  }
  if (const Expr less = WithoutPositiveFactors(integer); less != integer) {
    return algebra_.IsZero(less);
  }
  // A product is 0 if any factor is, and one of sizes is 1 if all are.
  const auto [core, scale, offset] = CoreOf(integer);
  const bool is_one =
      offset == -1 && std::ranges::all_of(FactorsOf(core), [&](Expr factor) {
        return Range(factor).low >= 0;
      });
  if (core->form != Form::kProduct || (offset != 0 && !is_one)) {
    return SplitOnExtreme(condition);
  }
  Expr each = algebra_.Truth(is_one);
  for (const Expr factor : core->operands) {
    const Expr equal = algebra_.IsZero(algebra_.Shifted(factor, offset));
    each = is_one ? algebra_.And(each, equal) : algebra_.Or(each, equal);
  }
  return each;
}

Expr Facts::RefineNonNegative(Expr condition) {
  const Expr integer = condition->operands[0];
  if (IsNonNegative(integer)) return algebra_.Truth(true);
  if (IsPositive(algebra_.Negated(integer))) return algebra_.Truth(false);
  if (const Expr less = WithoutPositiveFactors(integer); less != integer) {
    return algebra_.IsNonNegative(less);
  }
  // The same for a strict inequality.
  const Expr opposite = algebra_.Not(condition);
  if (opposite->form == Form::kNonNegative) {
    const Expr less = WithoutPositiveFactors(opposite->operands[0]);
    if (less != opposite->operands[0]) {
      return algebra_.Not(algebra_.IsNonNegative(less));
    }
  }
  return SplitOnExtreme(condition);
}

Expr Facts::SplitOnExtreme(Expr condition) {
  const Expr extreme = FindExtreme(condition);
  if (extreme == nullptr || splits_ == kMostSplits) return condition;
  const auto split = [&](int larger) {
    const Expr ordered = algebra_.AtLeast(extreme->operands[larger],
                                          extreme->operands[1 - larger]);
    return std::tuple(
        ordered, Supposing(ordered, splits_ + 1).Simplify(condition),
        Supposing(algebra_.Not(ordered), splits_ + 1).Simplify(condition));
  };
  const auto [ordered, a, b] = split(0);
  if (!a->is_constant() && !b->is_constant()) return condition;
  // A tie may belong to the other side: min(n, 8) == n is just n <= 8.
  if (!a->is_constant()) {
    const auto [reversed, c, d] = split(1);
    if (c->is_constant() && d->is_constant())
      return algebra_.Select(reversed, c, d);
  }
  return algebra_.Select(ordered, a, b);
}

Expr Facts::RefineConnective(Expr condition) {
  if (splits_ == kMostSplits) return condition;
  const bool is_and = condition->form == Form::kAnd;
  for (const int side : {0, 1}) {
    const Expr first = condition->operands[side];
    const Expr second =
        Supposing(is_and ? first : algebra_.Not(first), splits_ + 1)
            .Simplify(condition->operands[1 - side]);
    if (second->is_constant())
      return second->is_true() == is_and ? first : second;
  }
  return condition;
}

}  // namespace faux::internal
