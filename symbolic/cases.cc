#include "symbolic/cases.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "symbolic/symbol_table.h"

namespace faux::internal {

bool HoldsInGeneral(Expr condition) {
  if (condition->form == Form::kAnd)
    return std::ranges::all_of(condition->operands, HoldsInGeneral);
  if (condition->form == Form::kOr)
    return std::ranges::any_of(condition->operands, HoldsInGeneral);
  if (condition->form != Form::kNonNegative) {
    return condition->form != Form::kZero;
  }
  const Expr integer = condition->operands[0];
  return integer->form != Form::kSum || integer->coefficients.front() > 0;
}

Cases::Cases(SymbolTable& table, Facts& start, Split split, size_t most)
    : table_(table),
      outer_(table.cases()),
      split_(split),
      most_(most),
      pending_{{&start}} {}

Cases::~Cases() { table_.set_cases(outer_); }

bool Cases::Next() {
  table_.set_cases(outer_);
  if (pending_.empty() || done_.size() == most_) return false;
  done_.push_back(std::move(pending_.back()));
  pending_.pop_back();
  table_.set_cases(this);
  return true;
}

bool Cases::Decide(Expr condition) {
  if (condition->form == Form::kAnd || condition->form == Form::kOr) {
    const bool first = table_.Decide(condition->operands[0]);
    return first == (condition->form == Form::kOr)
               ? first
               : table_.Decide(condition->operands[1]);
  }
  const Expr hint = table_.Hint(condition);
  const bool forks = hint == nullptr || split_ == Split::kAll;
  const bool holds = forks ? HoldsInGeneral(condition) : hint->is_true();
  Expr opposite = table_.algebra().Not(condition);
  if (!holds) std::swap(condition, opposite);
  Case& now = done_.back();
  if (forks) {
    // The run starts over there, and its facts then decide the earlier steps.
    Case& other = pending_.emplace_back(now);
    other.facts = &now.facts->Suppose(opposite);
    other.steps.push_back({opposite, true});
    other.inherited = other.steps.size();
  }
  now.steps.push_back({condition, forks});
  Suppose(condition);
  return holds;
}

bool Cases::Expect(Expr condition) {
  const Expr hint = table_.Hint(condition);
  if (split_ == Split::kAll || (hint != nullptr && hint->is_false()))
    return Decide(condition);
  Case& now = done_.back();
  if (requirements_.empty() || now.facts != &requirements_.back())
    now.facts = &requirements_.emplace_back(now.facts);
  now.facts->Learn(condition);
  now.required.push_back(condition);
  return true;
}

void Cases::Suppose(Expr condition) {
  done_.back().facts = &done_.back().facts->Suppose(condition);
}

Expr Cases::Where(absl::FunctionRef<bool(size_t)> chosen) const {
  return Where(chosen, 0, done_.size(), 0);
}

// The cases from `first` to `end` agree on the steps before `step`.
Expr Cases::Where(absl::FunctionRef<bool(size_t)> chosen, size_t first,
                  size_t end, size_t step) const {
  Algebra& algebra = table_.algebra();
  if (end - first == 1) return algebra.Truth(chosen(first));
  const auto [condition, forks] = done_[first].steps[step];
  if (!forks) return Where(chosen, first, end, step + 1);
  size_t middle = first + 1;
  while (done_[middle].steps[step].condition == condition) ++middle;
  return algebra.Select(condition, Where(chosen, first, middle, step + 1),
                        Where(chosen, middle, end, step + 1));
}

void LearnUsual(SymbolTable& table, std::span<const Expr> sizes, Facts& facts) {
  Algebra& algebra = table.algebra();
  for (const Expr size : sizes) {
    if (table.Hint(size) != nullptr) continue;
    facts.Learn(algebra.NotEqual(size, algebra.Integer(0)));
    facts.Learn(algebra.NotEqual(size, algebra.Integer(1)));
  }
}

Expr ConditionOf(SymbolTable& table, absl::FunctionRef<bool()> question) {
  constexpr size_t kMostCases = 64;
  {
    Cases cases(table, table.facts(), Cases::Split::kAll, kMostCases);
    std::vector<bool> answers;
    while (cases.Next()) answers.push_back(question());
    if (cases.complete()) {
      return table.Simplify(
          cases.Where([&](size_t index) { return answers[index]; }));
    }
  }
  return table.algebra().Truth(question());
}

}  // namespace faux::internal
