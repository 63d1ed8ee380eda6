#include "symbolic/expression.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace faux::internal {
namespace {

// How tightly a text binds, as in Python.
enum Binding : uint8_t { kOr, kAnd, kNot, kCompare, kAdd, kMultiply, kAtom };

struct Text {
  std::string Within(Binding outer) const {
    return binding < outer ? absl::StrCat("(", text, ")") : text;
  }

  std::string text;
  Binding binding = kAtom;
};

Text Print(Expr expr);

Text Infix(Expr expr, std::string_view sign, Binding binding) {
  const auto tighter = static_cast<Binding>(binding + 1);
  const Binding right = binding <= kAnd ? binding : tighter;
  return {absl::StrCat(Print(expr->operands[0]).Within(binding), sign,
                       Print(expr->operands[1]).Within(right)),
          binding};
}

Text Applied(std::string_view function, Expr expr) {
  std::vector<std::string> operands;
  for (const Expr operand : expr->operands) {
    operands.push_back(Print(operand).text);
  }
  return {absl::StrCat(function, "(", absl::StrJoin(operands, ", "), ")")};
}

Text PrintConstant(Expr expr) {
  if (expr->sort == Sort::kCondition) return {expr->value ? "True" : "False"};
  if (expr->sort == Sort::kInteger) {
    return {absl::StrCat(expr->value), expr->value < 0 ? kAdd : kAtom};
  }
  char digits[32];
  std::string text(digits,
                   std::to_chars(digits, std::end(digits), expr->real()).ptr);
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return {text, std::signbit(expr->real()) ? kAdd : kAtom};
}

Text PrintProduct(Expr product) {
  std::vector<std::string> powers;
  for (auto factor = product->operands.begin();
       factor != product->operands.end();) {
    const auto power = std::count(factor, product->operands.end(), *factor);
    powers.push_back(Print(*factor).Within(kAtom));
    if (power > 1) absl::StrAppend(&powers.back(), "**", power);
    factor += power;
  }
  return {absl::StrJoin(powers, "*"), kMultiply};
}

// The terms of an integer by their sign, without it.
struct Sides {
  explicit Sides(Expr expr) {
    if (expr->form != Form::kSum) {
      positive.push_back(Print(expr));
      has_positive_symbol = true;
    }
    for (size_t i = 0; i < expr->coefficients.size(); ++i) {
      Add(expr->coefficients[i], expr->operands[i]);
    }
  }

  void Add(int64_t coefficient, Expr monomial) {
    const uint64_t size =
        coefficient < 0 ? -static_cast<uint64_t>(coefficient) : coefficient;
    Text term = Print(monomial);
    if (monomial->is_constant()) {
      term = {absl::StrCat(size)};
    } else if (size != 1) {
      const bool bare = monomial->form == Form::kProduct;
      term = {absl::StrCat(size, "*", bare ? term.text : term.Within(kAtom)),
              kMultiply};
    }
    has_positive_symbol |= coefficient > 0 && !monomial->is_constant();
    (coefficient < 0 ? negative : positive).push_back(std::move(term));
  }

  std::vector<Text> positive;
  std::vector<Text> negative;
  bool has_positive_symbol = false;
};

std::string Joined(const std::vector<Text>& terms, std::string_view sign) {
  if (terms.empty()) return "0";
  return absl::StrJoin(terms, sign, [](std::string* out, const Text& term) {
    out->append(term.Within(kMultiply));
  });
}

Text PrintSum(Expr sum) {
  Sides sides(sum);
  if (sides.negative.empty()) {
    return sides.positive.size() == 1
               ? sides.positive.front()
               : Text{Joined(sides.positive, " + "), kAdd};
  }
  if (!sides.positive.empty()) {
    return {absl::StrCat(Joined(sides.positive, " + "), " - ",
                         Joined(sides.negative, " - ")),
            kAdd};
  }
  // A leading minus binds more tightly than a division.
  Text& first = sides.negative.front();
  if (first.text.find_first_of("/%") != std::string::npos) {
    first = {first.Within(kAtom)};
  }
  return {"-" + Joined(sides.negative, " - "), kAdd};
}

Text PrintComparison(Expr condition, std::string_view sign,
                     std::string_view mirrored) {
  const Sides sides(condition->operands[0]);
  const std::string left = Joined(sides.positive, " + ");
  const std::string right = Joined(sides.negative, " + ");
  return {sides.has_positive_symbol ? absl::StrCat(left, sign, right)
                                    : absl::StrCat(right, mirrored, left),
          kCompare};
}

struct Notation {
  Form form;
  std::string_view sign;
  // kAtom stands for a function.
  Binding binding;
};

constexpr Notation kNotations[] = {{Form::kFloorDiv, "//", kMultiply},
                                   {Form::kMod, " % ", kMultiply},
                                   {Form::kMin, "min", kAtom},
                                   {Form::kMax, "max", kAtom},
                                   {Form::kFloor, "floor", kAtom},
                                   {Form::kCeil, "ceil", kAtom},
                                   {Form::kTrunc, "int", kAtom},
                                   {Form::kRound, "round", kAtom},
                                   {Form::kAnd, " and ", kAnd},
                                   {Form::kOr, " or ", kOr},
                                   {Form::kRealEqual, " == ", kCompare},
                                   {Form::kRealLess, " < ", kCompare},
                                   {Form::kRealAtMost, " <= ", kCompare},
                                   {Form::kToReal, "float", kAtom},
                                   {Form::kRealAdd, " + ", kAdd},
                                   {Form::kRealSub, " - ", kAdd},
                                   {Form::kRealMul, "*", kMultiply},
                                   {Form::kRealDiv, "/", kMultiply},
                                   {Form::kRealPow, "pow", kAtom}};

Text Print(Expr expr) {
  switch (expr->form) {
    case Form::kConstant:
      return PrintConstant(expr);
    case Form::kSymbol:
      return {expr->name};
    case Form::kSum:
      return PrintSum(expr);
    case Form::kProduct:
      return PrintProduct(expr);
    case Form::kZero:
      return PrintComparison(expr, " == ", " == ");
    case Form::kNonZero:
      return PrintComparison(expr, " != ", " != ");
    case Form::kNonNegative:
      return PrintComparison(expr, " >= ", " <= ");
    case Form::kNot:
      return {"not " + Print(expr->operands[0]).Within(kNot), kNot};
    case Form::kSelect:
      return {absl::StrCat("(", ToString(expr->operands[1]), " if ",
                           ToString(expr->operands[0]), " else ",
                           ToString(expr->operands[2]), ")")};
    default:
      const Notation& notation =
          *std::ranges::find(kNotations, expr->form, &Notation::form);
      return notation.binding == kAtom
                 ? Applied(notation.sign, expr)
                 : Infix(expr, notation.sign, notation.binding);
  }
}

}  // namespace

bool IsIdentifier(std::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name.front()) &&
         std::ranges::all_of(
             name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

std::string ToString(Expr expr) { return Print(expr).text; }

std::string_view NameOf(Form form) {
  static constexpr std::pair<Form, std::string_view> kFormNames[] = {
      {Form::kConstant, "constant"}, {Form::kSymbol, "symbol"},
      {Form::kSum, "sum"},           {Form::kProduct, "*"},
      {Form::kFloorDiv, "//"},       {Form::kMod, "%"},
      {Form::kMin, "min"},           {Form::kMax, "max"},
      {Form::kSelect, "select"},     {Form::kFloor, "floor"},
      {Form::kCeil, "ceil"},         {Form::kTrunc, "trunc"},
      {Form::kRound, "round"},       {Form::kZero, "== 0"},
      {Form::kNonZero, "!= 0"},      {Form::kNonNegative, ">= 0"},
      {Form::kAnd, "and"},           {Form::kOr, "or"},
      {Form::kRealEqual, "=="},      {Form::kRealLess, "<"},
      {Form::kRealAtMost, "<="},     {Form::kNot, "not"},
      {Form::kToReal, "float"},      {Form::kRealAdd, "+"},
      {Form::kRealSub, "-"},         {Form::kRealMul, "*"},
      {Form::kRealDiv, "/"},         {Form::kRealPow, "**"}};

  return std::ranges::find(kFormNames, form,
                           &std::pair<Form, std::string_view>::first)
      ->second;
}

}  // namespace faux::internal
