#include "fake/symbols.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/check.h"
#include "fake/dispatch/autograd_engine.h"
#include "symbolic/algebra.h"
#include "symbolic/node.h"
#include "symbolic/symbol_table.h"

namespace faux {
namespace {

using internal::Algebra;
using internal::Expr;
using internal::SymbolicNode;

// In `scratch`, so that many evaluations do not grow the table. Symbols with no
// value stay symbols.
Expr Substituted(Expr expr, const SymbolValues& values, Algebra& scratch) {
  return scratch.Substitute(expr, [&](Expr symbol) {
    const auto value = values.find(symbol->name);
    return value != values.end()
               ? scratch.Integer(value->second)
               : scratch.NewSymbol(symbol->name, symbol->sort);
  });
}

int64_t ValueOf(c10::SymNodeImpl& given, const SymbolValues& values) {
  const SymbolicNode& node = SymbolicNode::Of(given);
  const auto lock = node.table().Lock();
  Algebra scratch;
  const Expr value = Substituted(node.Current(), values, scratch);
  FAUX_CHECK_VALUE(value->is_constant(), "cannot evaluate ", given.str(),
                   ": no value is given for ", ToString(value));
  return value->value;
}

SizeTree TreeOf(Expr expr) {
  using internal::Form;
  SizeTree tree = {expr->form == Form::kSum ? "+"
                                            : std::string(NameOf(expr->form))};
  if (expr->is_constant()) tree.value = expr->value;
  if (expr->is_constant() && expr->sort == internal::Sort::kReal)
    tree.value = expr->real();
  if (expr->form == Form::kSymbol) tree.name = expr->name;
  for (size_t i = 0; i < expr->operands.size(); ++i) {
    SizeTree operand = TreeOf(expr->operands[i]);
    const int64_t factor = expr->form == Form::kSum ? expr->coefficients[i] : 1;
    if (factor != 1 && expr->operands[i]->is_constant()) {
      operand.value = factor;
    } else if (factor != 1) {
      operand = {.op = "*",
                 .operands = {{"constant", factor}, std::move(operand)}};
    }
    tree.operands.push_back(std::move(operand));
  }
  return expr->form == Form::kSum && tree.operands.size() == 1
             ? tree.operands[0]
             : tree;
}

SizeTree TreeOf(c10::SymNodeImpl& given) {
  const SymbolicNode& node = SymbolicNode::Of(given);
  const auto lock = node.table().Lock();
  return TreeOf(node.Current());
}

}  // namespace

Symbols::Symbols()
    : table_(internal::SymbolTable::Make(
          [] { return internal::IsInBackward() ? "autograd" : ""; })) {}

c10::SymInt Symbols::New(const std::string& name,
                         const SymbolOptions& options) {
  const auto lock = table_->Lock();
  return c10::SymInt(table_->NodeOf(table_->Declare(name, options)));
}

std::vector<SymbolInfo> Symbols::list() const {
  const auto lock = table_->Lock();
  std::vector<SymbolInfo> all;
  for (const auto& [expr, declared] : table_->symbols()) {
    SymbolInfo& info = all.emplace_back(declared);
    if (info.origin.empty()) continue;
    internal::Facts& facts = table_->facts();
    const internal::Interval range = facts.Range(facts.Simplify(expr));
    info.min = internal::Interval::Finite(range.low);
    info.max = internal::Interval::Finite(range.high);
  }
  return all;
}

std::vector<Guard> Symbols::guards() const {
  const auto lock = table_->Lock();
  std::vector<Guard> all;
  for (const auto& [condition, kind, op] : table_->guards()) {
    all.push_back({c10::SymBool(table_->NodeOf(condition)), kind, op});
  }
  return all;
}

bool Symbols::Admit(const SymbolValues& values) const {
  const auto lock = table_->Lock();
  for (const auto& [name, value] : values) {
    FAUX_CHECK_VALUE(table_->Find(name) != nullptr,
                     "there is no symbol named '", name, "'");
  }
  for (const auto& [expr, info] : table_->symbols()) {
    const auto value = values.find(info.name);
    if (value == values.end()) {
      FAUX_CHECK_VALUE(!info.origin.empty(), "no value is given for ",
                       info.name);
    } else if (!internal::Interval::Between(info.min, info.max)
                    .contains(value->second)) {
      return false;
    }
  }
  Algebra scratch;
  return std::ranges::none_of(table_->guards(), [&](const auto& guard) {
    try {
      return Substituted(guard.condition, values, scratch)->is_false();
    } catch (const c10::Error&) {
      // It overflows, or divides by a zero that another guard rules out.
      return true;
    }
  });
}

Symbols::Checkpoint Symbols::Save() {
  const auto lock = table_->Lock();
  return {table_->Checkpoint()};
}

void Symbols::RollBack(Checkpoint checkpoint) {
  const auto lock = table_->Lock();
  table_->RollBackTo(checkpoint.id);
}

SizeTree TreeOf(const c10::SymInt& size) {
  if (const std::optional<int64_t> plain = size.maybe_as_int())
    return {"constant", *plain};
  return TreeOf(*size.toSymNodeImplUnowned());
}

SizeTree TreeOf(const c10::SymBool& condition) {
  if (const std::optional<bool> plain = condition.maybe_as_bool())
    return {"constant", int64_t{*plain ? 1 : 0}};
  return TreeOf(*condition.toSymNodeImplUnowned());
}

Bounds BoundsOf(const c10::SymInt& size) {
  if (const std::optional<int64_t> plain = size.maybe_as_int())
    return {plain, plain};
  const SymbolicNode& node = SymbolicNode::Of(*size.toSymNodeImplUnowned());
  const auto lock = node.table().Lock();
  const internal::Interval range = node.table().facts().Range(node.Current());
  return {internal::Interval::Finite(range.low),
          internal::Interval::Finite(range.high)};
}

c10::SymInt Substitute(
    const c10::SymInt& size,
    const std::map<std::string, c10::SymInt, std::less<>>& values) {
  if (const std::optional<int64_t> plain = size.maybe_as_int()) return *plain;
  const SymbolicNode& node = SymbolicNode::Of(*size.toSymNodeImplUnowned());
  internal::SymbolTable& table = node.table();
  const auto lock = table.Lock();
  for (const auto& [name, value] : values) {
    const Expr symbol = table.Find(name);
    FAUX_CHECK_VALUE(symbol != nullptr, "there is no symbol named '", name,
                     "'");
    // Sizes have been simplified by that range.
    const internal::Interval allowed = table.facts().Range(symbol);
    const internal::Interval given =
        table.facts().Range(ExprOf(table, internal::Size(value)));
    FAUX_CHECK_VALUE(given.low >= allowed.low && given.high <= allowed.high,
                     name, " lies in ", allowed, ", but ", value,
                     " may lie outside");
  }
  const Expr result =
      table.algebra().Substitute(node.Current(), [&](Expr symbol) {
        const auto value = values.find(symbol->name);
        return value != values.end()
                   ? ExprOf(table, internal::Size(value->second))
                   : symbol;
      });
  return SymIntOf(table, table.facts().Simplify(result));
}

std::optional<bool> Prove(const c10::SymBool& condition) {
  if (const std::optional<bool> plain = condition.maybe_as_bool()) return plain;
  const SymbolicNode& node =
      SymbolicNode::Of(*condition.toSymNodeImplUnowned());
  const auto lock = node.table().Lock();
  const Expr verdict = node.table().facts().Simplify(node.expr());
  if (!verdict->is_constant()) return std::nullopt;
  return verdict->is_true();
}

void Assert(const c10::SymBool& condition) {
  FAUX_CHECK(condition.expect_true(__FILE__, __LINE__), "the assertion ",
             condition, " is false");
}

int64_t Evaluate(const c10::SymInt& size, const SymbolValues& values) {
  if (const std::optional<int64_t> plain = size.maybe_as_int()) return *plain;
  return ValueOf(*size.toSymNodeImplUnowned(), values);
}

bool Evaluate(const c10::SymBool& condition, const SymbolValues& values) {
  if (const std::optional<bool> plain = condition.maybe_as_bool())
    return *plain;
  return ValueOf(*condition.toSymNodeImplUnowned(), values) != 0;
}

}  // namespace faux
