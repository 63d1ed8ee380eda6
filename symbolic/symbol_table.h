// What lies behind faux::Symbols: the symbols, the facts, and the guards that
// branches leave. All but Make need the lock.

#ifndef FAUX_SYMBOLIC_SYMBOL_TABLE_H_
#define FAUX_SYMBOLIC_SYMBOL_TABLE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "c10/core/SymNodeImpl.h"
#include "c10/core/TensorImpl.h"
#include "c10/core/UndefinedTensorImpl.h"
#include "symbolic/algebra.h"
#include "symbolic/facts.h"
#include "symbolic/operator_scope.h"
#include "symbolic/symbol_info.h"

namespace faux::internal {

class Cases;

class SymbolTable : public std::enable_shared_from_this<SymbolTable> {
 public:
  struct Symbol {
    Expr expr;
    SymbolInfo info;
  };
  struct Entry {
    Expr condition;
    Guard::Kind kind;
    std::string op;
  };
  // What an unknown tells of a tensor.
  enum class Reading : uint8_t { kNonzeroCount, kItem };

  // Who asks outside any operator, such as "autograd". Empty for the user.
  using NameCaller = const char* (*)();

  // While the result or a copy of it lives, nodes are kept for reuse.
  static std::shared_ptr<SymbolTable> Make(NameCaller name_caller);
  // Calls need not look for symbols in a process that has none.
  static bool AnyAlive() { return alive_.load(std::memory_order_relaxed) > 0; }

  explicit SymbolTable(NameCaller name_caller) : name_caller_(name_caller) {
    ++alive_;
  }
  SymbolTable(const SymbolTable&) = delete;
  SymbolTable& operator=(const SymbolTable&) = delete;
  ~SymbolTable() { --alive_; }

  std::unique_lock<std::recursive_mutex> Lock() {
    return std::unique_lock(mutex_);
  }

  Algebra& algebra() { return algebra_; }
  Facts& facts() { return facts_; }
  const std::vector<Symbol>& symbols() const { return symbols_; }
  const std::vector<Entry>& guards() const { return guards_; }

  Expr Declare(const std::string& name, const SymbolOptions& options);
  // A value that depends on data.
  Expr NewUnknown(Interval range, Sort sort = Sort::kInteger);
  // The same, but one for as long as the tensor is not written to.
  Expr UnknownOf(const c10::TensorImpl& tensor, Reading reading, Interval range,
                 Sort sort = Sort::kInteger);
  // Null if there is none.
  Expr Find(std::string_view name) const;
  // Keeps unknowns from being given this name, but for Rename.
  void Reserve(const std::string& name) { by_name_.try_emplace(name, nullptr); }
  void Rename(Expr unknown, const std::string& name);

  c10::SymNode NodeOf(Expr expr);

  // An operation of the algebra, remembered and simplified.
  template <Expr (Algebra::*kOperation)(Expr, Expr)>
  Expr Compute(Expr a, Expr b) {
    static constexpr char kTag = 0;
    Expr& known = computed_[{&kTag, a, b}];
    if (known == nullptr) known = (algebra_.*kOperation)(a, b);
    return facts_.Simplify(known);
  }

  // The constant that hints give, or null.
  Expr Hint(Expr expr);
  // As far as the facts go, those of the case being run included.
  Expr Simplify(Expr expr);

  // These follow the hints and leave a guard. With no hints, the first raises
  // DataDependentError, the second assumes, and the third asserts.
  bool Decide(Expr condition);
  bool DecideOr(Expr condition, bool fallback);
  bool Expect(Expr condition);
  Expr Specialize(Expr number);

  void AddGuard(Expr condition, Guard::Kind kind);
  [[noreturn]] void ThrowUndecided(Expr expr);

  struct Mark {
    size_t guards;
    size_t learned;
  };
  Mark Now() const { return {guards_.size(), facts_.learned()}; }
  // Takes back, and returns, the guards since then. Symbols stay.
  std::vector<Entry> RollBack(Mark mark);

  // The same for a user, who may hold one for too long. A rollback ends the
  // checkpoints after its own.
  int64_t Checkpoint();
  void RollBackTo(int64_t checkpoint);

  // For code that may not run, such as one side of a `cond`: what it asserts
  // is listed as an assumption, and is no fact afterwards. It takes the lock
  // itself, and does not hold it during `run`.
  void RunConditionally(absl::FunctionRef<void()> run);

  // While it is set, branches go to it.
  void set_cases(Cases* cases) { cases_ = cases; }
  Cases* cases() const { return cases_; }

 private:
  struct Read {
    // Keeps the address from being reused.
    c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> tensor;
    uint32_t version;
    Expr unknown;
  };

  std::string CurrentOperator() const;
  Expr Add(SymbolInfo info, Interval range, Sort sort);
  bool FollowHint(Expr condition, Expr hint, Guard::Kind kind);

  static std::atomic<int> alive_;
  const NameCaller name_caller_;

  std::recursive_mutex mutex_;
  Algebra algebra_;
  Facts facts_{algebra_};
  Cases* cases_ = nullptr;
  std::vector<Symbol> symbols_;
  absl::flat_hash_map<std::string, Expr> by_name_;
  int next_unknown_ = 0;
  absl::flat_hash_map<std::pair<const void*, Reading>, Read> reads_;
  std::vector<Entry> guards_;
  absl::flat_hash_set<Expr> assumed_;
  std::vector<std::pair<int64_t, Mark>> checkpoints_;
  absl::flat_hash_map<std::tuple<const void*, Expr, Expr>, Expr> computed_;
  absl::flat_hash_map<Expr, Expr> hints_;
  // By the expression's id. Each owns the table, so Make's result clears them.
  std::vector<c10::SymNode> nodes_;
  bool keeps_nodes_ = true;
};

// While one lives, a branch of this thread that nothing decides takes the
// general case, and leaves an assumption.
class TakingGeneralCase {
 public:
  TakingGeneralCase();
  TakingGeneralCase(const TakingGeneralCase&) = delete;
  TakingGeneralCase& operator=(const TakingGeneralCase&) = delete;
  ~TakingGeneralCase();

  static bool OnThisThread();
};

}  // namespace faux::internal

#endif  // FAUX_SYMBOLIC_SYMBOL_TABLE_H_
