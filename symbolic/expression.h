// Immutable expressions over symbols. An Algebra interns them, so two are the
// same expression just if they are the same pointer.

#ifndef FAUX_SYMBOLIC_EXPRESSION_H_
#define FAUX_SYMBOLIC_EXPRESSION_H_

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"

namespace faux::internal {

struct Expression;
using Expr = const Expression*;

enum class Sort : uint8_t { kInteger, kCondition, kReal };

enum class Form : uint8_t {
  kConstant,
  kSymbol,
  // A polynomial: its operands are monomials, each with a coefficient.
  kSum,
  // A monomial. Its factors, the atoms, are all other forms of integers.
  kProduct,
  kFloorDiv,
  kMod,
  // These three are integers or reals, as their operands are.
  kMin,
  kMax,
  kSelect,
  // Integers from reals.
  kFloor,
  kCeil,
  kTrunc,
  kRound,
  // Conditions on one integer.
  kZero,
  kNonZero,
  kNonNegative,
  kAnd,
  kOr,
  // Conditions on reals. A NaN keeps them from having opposites of their own.
  kRealEqual,
  kRealLess,
  kRealAtMost,
  kNot,
  kToReal,
  kRealAdd,
  kRealSub,
  kRealMul,
  kRealDiv,
  kRealPow,
};

struct Expression {
  bool is_constant() const { return form == Form::kConstant; }
  bool is_true() const { return is_constant() && value != 0; }
  bool is_false() const { return is_constant() && value == 0; }
  double real() const { return std::bit_cast<double>(value); }

  Form form;
  Sort sort;
  // Of a constant, with the bits of a real one. Of a symbol, its number.
  int64_t value = 0;
  absl::InlinedVector<Expr, 2> operands;
  absl::InlinedVector<int64_t, 2> coefficients;
  // The rest follows from the above. Operands have lower ids.
  int id = 0;
  int depth = 1;
  // The number of parts that it prints with.
  int weight = 1;
  std::string name;
};

// Whether a symbol may have this name.
bool IsIdentifier(std::string_view name);

// As users see it in a tree, such as "//" or "min".
std::string_view NameOf(Form form);

// As a Python expression, such as "(h + 1)//2".
std::string ToString(Expr expr);

}  // namespace faux::internal

#endif  // FAUX_SYMBOLIC_EXPRESSION_H_
