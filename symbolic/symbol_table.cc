#include "symbolic/symbol_table.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/btree_set.h"
#include "absl/strings/str_cat.h"
#include "base/check.h"
#include "symbolic/cases.h"
#include "symbolic/node.h"

namespace faux::internal {
namespace {

using Kind = Guard::Kind;

constinit thread_local int general_takers = 0;

void CollectSymbols(Expr expr, absl::btree_set<int64_t>& numbers) {
  if (expr->form == Form::kSymbol) numbers.insert(expr->value);
  for (const Expr operand : expr->operands) CollectSymbols(operand, numbers);
}

}  // namespace

std::atomic<int> SymbolTable::alive_ = 0;

std::shared_ptr<SymbolTable> SymbolTable::Make(NameCaller name_caller) {
  auto table = std::make_shared<SymbolTable>(name_caller);
  return {table.get(), [table](SymbolTable* /*same*/) mutable {
            const std::shared_ptr<SymbolTable> last = std::move(table);
            const auto lock = last->Lock();
            last->keeps_nodes_ = false;
            last->nodes_.clear();
          }};
}

std::string SymbolTable::CurrentOperator() const {
  std::string name = OperatorScope::OutermostName();
  return name.empty() ? name_caller_() : std::move(name);
}

Expr SymbolTable::Add(SymbolInfo info, Interval range, Sort sort) {
  const Expr symbol = algebra_.NewSymbol(info.name, sort);
  facts_.Declare(symbol, range);
  by_name_[info.name] = symbol;
  symbols_.push_back({symbol, std::move(info)});
  return symbol;
}

Expr SymbolTable::Declare(const std::string& name,
                          const SymbolOptions& options) {
  const auto [min, max, hint] = options;
  FAUX_CHECK_VALUE(IsIdentifier(name), "'", name,
                   "' cannot name a symbol; use letters, digits and _");
  FAUX_CHECK_VALUE(Find(name) == nullptr, "there is already a symbol named ",
                   name);
  const Interval range = Interval::Between(min, max);
  FAUX_CHECK_VALUE(range.low <= range.high, name, " has the empty range ",
                   range);
  FAUX_CHECK_VALUE(range.contains(hint.value_or(min)), "the hint ",
                   hint.value_or(min), " of ", name, " is outside its range ",
                   range);
  return Add({name, min, max, hint}, range, Sort::kInteger);
}

Expr SymbolTable::NewUnknown(Interval range, Sort sort) {
  SymbolInfo info = {.min = Interval::Finite(range.low),
                     .max = Interval::Finite(range.high),
                     .origin = CurrentOperator()};
  if (info.origin.empty()) info.origin = "the caller";
  while (info.name.empty() || by_name_.contains(info.name)) {
    info.name = absl::StrCat("u", next_unknown_++);
  }
  return Add(std::move(info), range, sort);
}

Expr SymbolTable::UnknownOf(const c10::TensorImpl& tensor, Reading reading,
                            Interval range, Sort sort) {
  if (!tensor.version_counter().enabled()) return NewUnknown(range, sort);
  const uint32_t version = tensor.version_counter().current_version();
  if (const auto known = reads_.find({&tensor, reading});
      known != reads_.end() && known->second.version == version) {
    return known->second.unknown;
  }
  const auto owner =
      c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::
          reclaim_copy(const_cast<c10::TensorImpl*>(&tensor));
  const Expr unknown = NewUnknown(range, sort);
  reads_.insert_or_assign(
      {&tensor, reading},
      Read{decltype(Read::tensor)(owner), version, unknown});
  return unknown;
}

Expr SymbolTable::Find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

void SymbolTable::Rename(Expr unknown, const std::string& name) {
  by_name_.erase(unknown->name);
  by_name_[name] = unknown;
  symbols_[unknown->value].info.name = name;
  algebra_.Rename(unknown, name);
}

c10::SymNode SymbolTable::NodeOf(Expr expr) {
  const auto id = static_cast<size_t>(expr->id);
  if (id < nodes_.size() && nodes_[id]) return nodes_[id];
  c10::SymNode node =
      c10::make_intrusive<SymbolicNode>(shared_from_this(), expr);
  if (keeps_nodes_) {
    nodes_.resize(std::max(nodes_.size(), id + 1));
    nodes_[id] = node;
  }
  return node;
}

Expr SymbolTable::Hint(Expr expr) {
  if (const auto known = hints_.find(expr); known != hints_.end()) {
    return known->second;
  }
  const Expr value = algebra_.Substitute(expr, [&](Expr symbol) {
    const std::optional<int64_t> hint = symbols_[symbol->value].info.hint;
    return hint ? algebra_.Integer(*hint) : symbol;
  });
  return hints_[expr] = value->is_constant() ? value : nullptr;
}

Expr SymbolTable::Simplify(Expr expr) {
  return (cases_ != nullptr ? *cases_->current().facts : facts_).Simplify(expr);
}

bool SymbolTable::FollowHint(Expr condition, Expr hint, Kind kind) {
  const bool holds = hint->is_true();
  AddGuard(holds ? condition : algebra_.Not(condition),
           holds ? kind : Kind::kBranch);
  return holds;
}

bool SymbolTable::Decide(Expr condition) {
  condition = Simplify(condition);
  if (condition->is_constant()) return condition->is_true();
  if (cases_ != nullptr) return cases_->Decide(condition);
  const Expr hint = Hint(condition);
  if (hint != nullptr) return FollowHint(condition, hint, Kind::kBranch);
  if (general_takers == 0) ThrowUndecided(condition);
  return DecideOr(condition, HoldsInGeneral(condition));
}

bool SymbolTable::DecideOr(Expr condition, bool fallback) {
  condition = Simplify(condition);
  if (cases_ != nullptr || Hint(condition) != nullptr) return Decide(condition);
  AddGuard(fallback ? condition : algebra_.Not(condition), Kind::kAssumption);
  return fallback;
}

bool SymbolTable::Expect(Expr condition) {
  condition = Simplify(condition);
  if (condition->is_constant()) return condition->is_true();
  if (cases_ != nullptr) return cases_->Expect(condition);
  if (const Expr hint = Hint(condition)) {
    return FollowHint(condition, hint, Kind::kAssertion);
  }
  AddGuard(condition, Kind::kAssertion);
  return true;
}

Expr SymbolTable::Specialize(Expr number) {
  number = Simplify(number);
  const Expr hint = Hint(number);
  if (hint == nullptr || (hint != number && cases_ != nullptr &&
                          cases_->split() == Cases::Split::kAll)) {
    ThrowUndecided(number);
  }
  Decide(algebra_.Equal(number, hint));
  return hint;
}

void SymbolTable::AddGuard(Expr condition, Kind kind) {
  condition = facts_.Simplify(condition);
  if (condition->is_true()) return;
  if (condition->form == Form::kAnd) {
    for (const Expr part : condition->operands) AddGuard(part, kind);
    return;
  }
  if (kind == Kind::kAssumption && !assumed_.insert(condition).second) return;
  guards_.push_back({condition, kind, CurrentOperator()});
  if (kind != Kind::kAssumption) facts_.Learn(condition);
}

void SymbolTable::ThrowUndecided(Expr expr) {
  const bool is_condition = expr->sort == Sort::kCondition;
  const std::string text = ToString(expr);
  std::string message = absl::StrCat(
      is_condition ? "cannot decide whether " : "cannot tell the value of ",
      text);
  if (const std::string op = CurrentOperator(); !op.empty()) {
    absl::StrAppend(&message, ", which ", op, " asks");
  }
  absl::btree_set<int64_t> numbers;
  CollectSymbols(expr, numbers);
  for (const int64_t number : numbers) {
    const auto& [symbol, info] = symbols_[number];
    if (info.hint) continue;
    absl::StrAppend(
        &message, ". ", info.name, " lies in ", c10::str(facts_.Range(symbol)),
        info.origin.empty() ? " and was declared with no hint"
                            : " and depends on values in " + info.origin);
  }
  const std::string advice =
      is_condition ? absl::StrCat(text, " or ", ToString(algebra_.Not(expr)))
                   : text + " == its value";
  Throw({ErrorKind::kDataDependent,
         absl::StrCat(message, ". If you know, assert ", advice,
                      " with faux::Assert, or torch._check in Python"),
         is_condition ? std::optional(c10::SymBool(NodeOf(expr)))
                      : std::nullopt});
}

std::vector<SymbolTable::Entry> SymbolTable::RollBack(Mark mark) {
  const auto first = guards_.begin() + static_cast<int64_t>(std::min(
                                           mark.guards, guards_.size()));
  std::vector<Entry> dropped(first, guards_.end());
  guards_.erase(first, guards_.end());
  for (const Entry& guard : dropped) {
    if (guard.kind == Kind::kAssumption) assumed_.erase(guard.condition);
  }
  if (mark.learned < facts_.learned()) facts_.Unlearn(mark.learned);
  while (!checkpoints_.empty() &&
         (checkpoints_.back().second.guards > mark.guards ||
          checkpoints_.back().second.learned > mark.learned))
    checkpoints_.pop_back();
  return dropped;
}

int64_t SymbolTable::Checkpoint() {
  // Those of two tables differ too.
  static std::atomic<int64_t> next = 0;
  return checkpoints_.emplace_back(next++, Now()).first;
}

void SymbolTable::RollBackTo(int64_t checkpoint) {
  const auto found = std::ranges::lower_bound(checkpoints_, checkpoint, {},
                                              &std::pair<int64_t, Mark>::first);
  FAUX_CHECK_VALUE(found != checkpoints_.end() && found->first == checkpoint,
                   "that checkpoint is of other symbols, or its guards have "
                   "been rolled back already");
  RollBack(found->second);
}

void SymbolTable::RunConditionally(absl::FunctionRef<void()> run) {
  auto at_start = Lock();
  const Mark mark = Now();
  at_start.unlock();
  const absl::Cleanup restore = [&] {
    const auto lock = Lock();
    for (Entry& guard : RollBack(mark)) {
      if (Hint(guard.condition) == nullptr) guard.kind = Kind::kAssumption;
      if (guard.kind != Kind::kAssumption) {
        facts_.Learn(guard.condition);
      } else if (!assumed_.insert(guard.condition).second) {
        continue;
      }
      guards_.push_back(std::move(guard));
    }
  };
  run();
}

TakingGeneralCase::TakingGeneralCase() { ++general_takers; }

TakingGeneralCase::~TakingGeneralCase() { --general_takers; }

bool TakingGeneralCase::OnThisThread() { return general_takers > 0; }

}  // namespace faux::internal
