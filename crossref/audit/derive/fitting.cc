#include "crossref/audit/derive/fitting.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace faux::internal::derivation {
namespace {

using enum SizeFormula::Kind;
using Terms = std::vector<Term>;
using Found = std::optional<SizeFormula>;

constexpr int64_t kDivisors[] = {
    2,  4,  8,  16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 3,
    5,  6,  7,  9,  10, 11, 12,  13,  14,  15,   20,   24,   25,
    30, 40, 48, 50, 60, 80, 96,  100, 160, 192,  384,  1000};
// Two such numbers can be multiplied and added safely.
constexpr int64_t kMostValue = int64_t{1} << 46;
// For one formula, and for each numerator with each divisor.
constexpr double kMostEffort = 1;
constexpr double kEffortOfPair = 4e-7;
constexpr int64_t kPrime = (int64_t{1} << 31) - 1;

template <typename Function>
Column Mapped(const Column& a, const Column& b, const Function& function) {
  Column result(a.size(), kAnyValue);
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != kAnyValue) result[i] = function(a[i], b[i]);
  }
  return result;
}

template <typename Function>
bool Always(const Column& wanted, const Function& holds) {
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] != kAnyValue && !holds(i)) return false;
  }
  return true;
}

size_t FirstOf(const Column& wanted) {
  return std::ranges::find_if(
             wanted, [](int64_t value) { return value != kAnyValue; }) -
         wanted.begin();
}

int64_t CountOf(const Column& wanted) {
  return std::ssize(wanted) - std::ranges::count(wanted, kAnyValue);
}

Term Added(const Term& a, int64_t factor, const Term& b) {
  return {Plus(a.formula, Times(Constant(factor), b.formula)),
          Mapped(a.values, b.values,
                 [&](int64_t x, int64_t y) { return x + factor * y; })};
}

// The products of up to `degree` atoms, the shortest first.
Terms Monomials(const Terms& atoms, int degree) {
  Terms all = atoms;
  std::vector<size_t> last(atoms.size());
  std::iota(last.begin(), last.end(), 0);
  for (size_t begin = 0; degree > 1; --degree) {
    const size_t end = all.size();
    for (; begin < end; ++begin) {
      for (size_t i = last[begin]; i < atoms.size(); ++i) {
        const auto product = [](int64_t x, int64_t y) {
          return static_cast<int64_t>(
              std::clamp(1.0 * static_cast<double>(x) * static_cast<double>(y),
                         -1.0 * kMostValue, 1.0 * kMostValue));
        };
        all.push_back({Times(all[begin].formula, atoms[i].formula),
                       Mapped(all[begin].values, atoms[i].values, product)});
        last.push_back(i);
      }
    }
  }
  return all;
}

int64_t Inverse(int64_t number) {
  int64_t result = 1;
  for (int64_t power = kPrime - 2; power > 0;
       power /= 2, number = number * number % kPrime) {
    if (power % 2 == 1) result = result * number % kPrime;
  }
  return result;
}

// The integer factors of a constant and of `terms`, by elimination modulo a
// prime.
std::optional<Column> Factors(const Column& wanted, const Terms& terms) {
  const auto reduced = [](int64_t value) {
    return (value % kPrime + kPrime) % kPrime;
  };
  const size_t width = terms.size() + 1;
  std::vector<Column> pivots(width);
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] == kAnyValue) continue;
    Column row = {1};
    for (const Term& term : terms) row.push_back(reduced(term.values[i]));
    row.push_back(reduced(wanted[i]));
    for (size_t lead = 0; lead <= width; ++lead) {
      if (row[lead] == 0) continue;
      if (lead == width) return std::nullopt;
      if (pivots[lead].empty()) {
        const int64_t inverse = Inverse(row[lead]);
        pivots[lead] = Mapped(row, row, [&](int64_t value, int64_t) {
          return value * inverse % kPrime;
        });
        break;
      }
      const int64_t factor = kPrime - row[lead];
      for (size_t j = lead; j <= width; ++j)
        row[j] = (row[j] + factor * pivots[lead][j]) % kPrime;
    }
  }
  Column factors(width);
  for (size_t lead = width; lead-- > 0;) {
    if (pivots[lead].empty()) continue;
    int64_t value = pivots[lead][width];
    for (size_t j = lead + 1; j < width; ++j)
      value = reduced(value - pivots[lead][j] * factors[j]);
    factors[lead] = value > kPrime / 2 ? value - kPrime : value;
    if (std::abs(factors[lead]) > 1 << 16) return std::nullopt;
  }
  return factors;
}

std::optional<Term> Polynomial(const Column& wanted, const Terms& atoms) {
  for (int degree = 1; degree <= 4; ++degree) {
    const Terms terms = Monomials(atoms, degree);
    // Any numbers fit if there are as many factors as samples.
    if (degree > 1 &&
        (terms.size() > 60 || std::ssize(terms) + 4 > CountOf(wanted)))
      break;
    const std::optional<Column> factors = Factors(wanted, terms);
    if (!factors) continue;
    Term sum = {Constant(0), Column(wanted.size())};
    for (const bool positive : {true, false}) {
      for (size_t i = 0; i < terms.size(); ++i) {
        if (positive == ((*factors)[i + 1] > 0))
          sum = Added(sum, (*factors)[i + 1], terms[i]);
      }
    }
    sum = Added(sum, (*factors)[0], {Constant(1), Column(wanted.size(), 1)});
    const int64_t used = std::ssize(*factors) - std::ranges::count(*factors, 0);
    if ((used <= 1 || 4 * used <= CountOf(wanted)) &&
        Always(wanted, [&](size_t i) { return sum.values[i] == wanted[i]; }))
      return sum;
  }
  return std::nullopt;
}

class Fitter {
 public:
  Fitter(const Terms& atoms, const std::function<void(double)>& spend)
      : atoms_(atoms),
        spend_(spend),
        products_(Monomials(atoms, atoms.size() <= 6 ? 3 : 2)),
        divisors_(Monomials(atoms, 2)),
        numerators_(products_) {
    const size_t count = std::min<size_t>(atoms.size(), 5);
    for (size_t a = 0; a < count; ++a) {
      for (size_t b = 0; b < count; ++b) {
        for (const int64_t factor : {1, -1, 2}) {
          if (a == b || (factor == 1 && b < a)) continue;
          const Term pair = Added(atoms[a], factor, atoms[b]);
          numerators_.push_back(pair);
          for (size_t c = 0; c < count && factor > 0; ++c) {
            if (c != a && c != b)
              numerators_.push_back(Added(pair, -1, atoms[c]));
          }
        }
      }
    }
  }

  // `depth` is how many factors or summands may be split off.
  Found Solve(const Column& wanted, int depth) {
    if (effort_ > kMostEffort) return std::nullopt;
    if (depth == 0) return Whole(wanted);
    if (Found found = ByFactor(wanted, depth - 1)) return found;
    return depth == 1 ? BySummand(wanted) : std::nullopt;
  }

  // Of the form `max(0, min(a, b))`, as the length of a slice is.
  Found Clamped(const Column& wanted) const {
    const Column positive = Mapped(wanted, wanted, [](int64_t value, int64_t) {
      return value == 0 ? kAnyValue : value;
    });
    const Found found =
        CountOf(positive) >= 8 && CountOf(positive) < CountOf(wanted)
            ? Extreme(positive)
            : std::nullopt;
    return found ? Found(Combined(kMaximum, Constant(0), *found)) : found;
  }

 private:
  Found Whole(const Column& wanted) {
    if (CountOf(wanted) < 8 || effort_ > kMostEffort) return std::nullopt;
    const double effort =
        kEffortOfPair *
        static_cast<double>(numerators_.size() * products_.size());
    effort_ += effort;
    spend_(effort);
    if (const std::optional<Term> sum = Polynomial(wanted, atoms_))
      return sum->formula;
    if (Found found = OverConstant(wanted)) return found;
    if (Found found = OverAtom(wanted)) return found;
    return Extreme(wanted);
  }

  // Of the form `scale * ((factor * numerator + shift) / divisor) + rest`.
  Found OverConstant(const Column& wanted) const {
    const int64_t base = wanted[FirstOf(wanted)];
    int64_t scale = 0;
    Always(wanted, [&](size_t i) {
      return (scale = std::gcd(scale, wanted[i] - base)) != 1;
    });
    if (scale == 0) return std::nullopt;
    const Column steps = Mapped(wanted, wanted, [&](int64_t value, int64_t) {
      return (value - base) / scale;
    });
    for (size_t n = 0; n < numerators_.size(); ++n) {
      const Term& numerator = numerators_[n];
      for (int64_t factor = 1; factor <= (n < products_.size() ? 9 : 1);
           ++factor) {
        for (const int64_t divisor : kDivisors) {
          int64_t low = -kMostValue;
          int64_t high = kMostValue;
          const auto narrows = [&](size_t i) {
            const int64_t least =
                steps[i] * divisor - factor * numerator.values[i];
            return (low = std::max(low, least)) <=
                   (high = std::min(high, least + divisor - 1));
          };
          if (std::gcd(factor, divisor) != 1 || !Always(steps, narrows))
            continue;
          // Of the shifts that fit, one that rounds down or up is the
          // likeliest.
          const int64_t rest = (low % divisor + divisor) % divisor;
          const int64_t total = rest == 0 || rest + high - low < divisor - 1
                                    ? low
                                    : low + divisor - rest -
                                          (rest + high - low < divisor ? 1 : 0);
          const int64_t shift = (total % divisor + divisor) % divisor;
          if (!Always(steps, [&](size_t i) {
                return factor * numerator.values[i] + shift >= 0;
              }))
            continue;
          const SizeFormula top =
              Plus(Times(Constant(factor), numerator.formula), Constant(shift));
          const SizeFormula quotient =
              Combined(kQuotient, top, Constant(divisor));
          return Plus(scale == 1
                          ? quotient
                          : Combined(kProduct, quotient, Constant(scale)),
                      Constant(base + scale * ((total - shift) / divisor)));
        }
      }
    }
    return std::nullopt;
  }

  static Found OverTerm(const Column& wanted, const Term& numerator,
                        int64_t shift, const Term& divisor,
                        bool adds_divisor = false) {
    const size_t first = FirstOf(wanted);
    const auto top = [&](size_t i) {
      return numerator.values[i] + shift +
             (adds_divisor ? divisor.values[i] : 0);
    };
    const int64_t rest = wanted[first] - top(first) / divisor.values[first];
    if (!Always(wanted, [&](size_t i) {
          return top(i) >= 0 && top(i) / divisor.values[i] + rest == wanted[i];
        }))
      return std::nullopt;
    const SizeFormula sum = adds_divisor
                                ? Plus(numerator.formula, divisor.formula)
                                : numerator.formula;
    return Plus(
        Combined(kQuotient, Plus(sum, Constant(shift)), divisor.formula),
        Constant(rest));
  }

  Found OverAtom(const Column& wanted) const {
    for (const Term& divisor : divisors_) {
      if (!Always(wanted, [&](size_t i) { return divisor.values[i] > 0; }))
        continue;
      // Where the divisor is 1, the numerator itself shows.
      const Column undivided =
          Mapped(wanted, divisor.values, [](int64_t value, int64_t by) {
            return by == 1 ? value : kAnyValue;
          });
      Terms others = atoms_;
      std::erase_if(others, [&](const Term& atom) {
        return atom.formula == divisor.formula;
      });
      const std::optional<Term> shown = CountOf(undivided) >= 12
                                            ? Polynomial(undivided, others)
                                            : std::nullopt;
      for (size_t n = 0; n < numerators_.size() + (shown ? 1 : 0); ++n) {
        const Term& numerator =
            n < numerators_.size() ? numerators_[n] : *shown;
        if (Found found = OverTerm(wanted, numerator, 0, divisor)) return found;
        // This rounds up.
        if (Found found =
                OverTerm(wanted, numerator, -1, divisor, /*adds_divisor=*/true))
          return found;
        for (const int64_t shift : {-1, 1, -2, 2}) {
          if (Found found = OverTerm(wanted, numerator, shift, divisor))
            return found;
        }
      }
    }
    return std::nullopt;
  }

  // One side is a numerator or a constant, and the other shows where they
  // differ.
  Found Extreme(const Column& wanted) const {
    for (const bool is_minimum : {true, false}) {
      int64_t limit = wanted[FirstOf(wanted)];
      Always(wanted, [&](size_t i) {
        limit = is_minimum ? std::max(limit, wanted[i])
                           : std::min(limit, wanted[i]);
        return true;
      });
      Terms sides = numerators_;
      sides.push_back({Constant(limit), Column(wanted.size(), limit)});
      for (const Term& side : sides) {
        const auto extreme = [&](int64_t a, int64_t b) {
          return is_minimum ? std::min(a, b) : std::max(a, b);
        };
        if (!Always(wanted, [&](size_t i) {
              return extreme(wanted[i], side.values[i]) == wanted[i];
            }))
          continue;
        const Column rest =
            Mapped(wanted, side.values, [](int64_t value, int64_t own) {
              return value == own ? kAnyValue : value;
            });
        const std::optional<Term> other =
            CountOf(rest) + 3 <= CountOf(wanted) && CountOf(rest) >= 4
                ? Polynomial(rest, atoms_)
                : std::nullopt;
        if (other && Always(wanted, [&](size_t i) {
              return extreme(side.values[i], other->values[i]) == wanted[i];
            }))
          return Combined(is_minimum ? kMinimum : kMaximum, other->formula,
                          side.formula);
      }
    }
    return std::nullopt;
  }

  Terms LikelyFactors() const {
    Terms factors = atoms_;
    Terms divisors = atoms_;
    const Term one = {Constant(1),
                      Column(atoms_.empty() ? 0 : atoms_[0].values.size(), 1)};
    for (const int64_t divisor : kDivisors)
      divisors.push_back(
          {Constant(divisor), Column(one.values.size(), divisor)});
    for (const Term& atom : atoms_) {
      for (const int64_t shift : {1, -1})
        factors.push_back(Added(atom, shift, one));
      for (const Term& divisor : divisors) {
        if (atom.formula == divisor.formula ||
            std::ranges::min(divisor.values) < 1)
          continue;
        for (const Term& top : {atom, Added(Added(atom, 1, divisor), -1, one)})
          factors.push_back(
              {Combined(kQuotient, top.formula, divisor.formula),
               Mapped(top.values, divisor.values, std::divides())});
      }
    }
    return factors;
  }

  Found ByFactor(const Column& wanted, int depth) {
    for (const Term& factor : factors_) {
      const auto divides = [&](size_t i) {
        return factor.values[i] == 0 ? wanted[i] == 0
                                     : wanted[i] % factor.values[i] == 0;
      };
      if (Always(wanted, [&](size_t i) { return factor.values[i] <= 1; }) ||
          !Always(wanted, divides))
        continue;
      const Column rest =
          Mapped(wanted, factor.values, [](int64_t value, int64_t by) {
            return by == 0 ? kAnyValue : value / by;
          });
      if (Found found = Solve(rest, depth))
        return Combined(kProduct, factor.formula, *found);
    }
    return std::nullopt;
  }

  Found BySummand(const Column& wanted) {
    for (const Term& term : Monomials(atoms_, atoms_.size() <= 3 ? 2 : 1)) {
      for (const int64_t factor : {1, -1, 2, 4}) {
        const Column rest = Added({Constant(0), wanted}, -factor, term).values;
        const SizeFormula summand = Times(Constant(factor), term.formula);
        Found found = Whole(rest);
        if (!found && factor == 1) found = ByFactor(rest, 0);
        if (found) return Plus(summand, *found);
        // As in a remainder.
        if (factor != 1) continue;
        found = Whole(
            Mapped(rest, rest, [](int64_t value, int64_t) { return -value; }));
        if (found)
          return Combined(kSum, summand,
                          Combined(kProduct, Constant(-1), *found));
      }
    }
    return std::nullopt;
  }

  const Terms& atoms_;
  const std::function<void(double)>& spend_;
  double effort_ = 0;
  const Terms products_;
  const Terms divisors_;
  const Terms factors_ = LikelyFactors();
  Terms numerators_;
};

}  // namespace

std::optional<SizeFormula> Fit(const Column& wanted,
                               const std::vector<Term>& atoms,
                               const std::function<void(double)>& spend) {
  const size_t first = FirstOf(wanted);
  if (first == wanted.size()) return Constant(1);
  if (!Always(wanted, [&](size_t i) {
        return std::abs(wanted[i]) < kMostValue / 8192;
      }))
    return std::nullopt;
  if (Always(wanted, [&](size_t i) { return wanted[i] == wanted[first]; }))
    return Constant(wanted[first]);
  for (const Term& atom : atoms) {
    if (Always(wanted, [&](size_t i) { return wanted[i] == atom.values[i]; }))
      return atom.formula;
  }
  Fitter fitter(atoms, spend);
  for (int depth = 0; depth <= 3; ++depth) {
    if (Found found = fitter.Solve(wanted, depth)) return found;
    if (Found found = depth == 0 ? fitter.Clamped(wanted) : std::nullopt)
      return found;
  }
  return std::nullopt;
}

}  // namespace faux::internal::derivation
