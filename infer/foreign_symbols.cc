#include "infer/foreign_symbols.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/check.h"
#include "symbolic/cases.h"

namespace faux::internal {

std::atomic<ForeignSolver::Open> ForeignSolver::open_ = nullptr;

Translation::~Translation() {
  if (!used()) return;
  const auto lock = table_->Lock();
  table_->RollBack(committed_);
}

SymbolTable& Translation::Mirror() {
  table_ = &solver_->Mirror();
  const auto lock = table_->Lock();
  committed_ = table_->Now();
  return *table_;
}

std::vector<Expr> Translation::InUsualCase(
    const std::vector<SymbolTable::Entry>& guards) {
  std::vector<Expr> sizes;
  for (const c10::SymInt& size : sizes_) {
    if (TableOf(Size(size)) == table_)
      sizes.push_back(ExprOf(*table_, Size(size)));
  }
  Facts usual(&table_->facts());
  LearnUsual(*table_, sizes, usual);
  std::vector<Expr> conditions;
  for (const SymbolTable::Entry& guard : guards) {
    const bool has_hint = table_->Hint(guard.condition) != nullptr;
    conditions.push_back(has_hint ? guard.condition
                                  : usual.Simplify(guard.condition));
  }
  return conditions;
}

void Translation::Commit() {
  if (!used()) return;
  std::vector<c10::SymNode> conditions;
  auto lock = table_->Lock();
  std::vector<SymbolTable::Entry> guards = table_->RollBack(committed_);
  if (guards.empty()) return;
  const auto rest = std::ranges::stable_partition(
      guards,
      [](const auto& guard) { return guard.kind != Guard::Kind::kAssumption; });
  const std::vector<SymbolTable::Entry> assumptions(rest.begin(), rest.end());
  guards.erase(rest.begin(), rest.end());

  const std::vector<Expr> usual = InUsualCase(guards);
  for (size_t i = 0; i < guards.size(); ++i) {
    // It may hold only at 0 or 1. A plain bound, such as `u >= 2`, tells the
    // other solver what it needs for the sizes of the result.
    const bool stays = usual[i]->is_false() ||
                       (guards[i].kind == Guard::Kind::kAssertion &&
                        guards[i].condition->form == Form::kNonNegative);
    const Expr condition = stays ? guards[i].condition : usual[i];
    if (table_->facts().Proves(condition)) continue;
    conditions.push_back(table_->NodeOf(table_->facts().Simplify(condition)));
    table_->AddGuard(condition, guards[i].kind);
  }
  for (const Expr assumed : InUsualCase(assumptions)) {
    if (!assumed->is_true())
      ThrowDataDependent({"the layout of the result depends on whether ",
                          ToString(assumed), ", which the symbols leave open"});
  }
  lock.unlock();
  if (!conditions.empty()) solver_->Commit(conditions);
  Mirror();
}

Size Translation::Import(const c10::SymInt& foreign) {
  c10::SymNodeImpl* const node = foreign.toSymNodeImplUnowned();
  auto known = imported_.find(node);
  if (known == imported_.end()) {
    if (solver_ == nullptr) solver_ = ForeignSolver::open_.load()();
    c10::SymInt own = solver_->Import(*node);
    Mirror();
    if (own.is_symbolic()) {
      exported_.try_emplace(
          SymbolicNode::Of(*own.toSymNodeImplUnowned()).expr(), foreign);
    }
    known = imported_.try_emplace(node, foreign, std::move(own)).first;
  }
  return Size(known->second.second);
}

Size Translation::Export(Size own) {
  SymbolicNode* const node =
      SymbolicNode::Find(*own.sym().toSymNodeImplUnowned());
  if (node == nullptr) return own;
  auto known = exported_.find(node->expr());
  if (known == exported_.end())
    known =
        exported_.emplace(node->expr(), solver_->ExportInteger(*node)).first;
  return Size(known->second);
}

}  // namespace faux::internal
