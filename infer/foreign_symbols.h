// Lets rules run on the symbols of another solver, such as PyTorch's ShapeEnv.
// A table of Faux mirrors that solver. A call's sizes go into the table, the
// results come back, and so do the few guards that the call has left.
//
//   Translation translation;
//   const Size area = translation.In(height) * translation.In(width);
//   const Size result = translation.Out(area);
//   translation.Commit();

#ifndef FAUX_INFER_FOREIGN_SYMBOLS_H_
#define FAUX_INFER_FOREIGN_SYMBOLS_H_

#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "c10/core/SymInt.h"
#include "symbolic/node.h"

namespace faux::internal {

// The other solver, for the length of one call.
class ForeignSolver {
 public:
  using Open = std::unique_ptr<ForeignSolver> (*)();

  static void Register(Open open) { open_ = open; }
  static bool IsRegistered() {
    return open_.load(std::memory_order_relaxed) != nullptr;
  }

  virtual ~ForeignSolver() = default;

  // The table that mirrors it. Unless the solver was opened for one, a symbol
  // must have come in.
  virtual SymbolTable& Mirror() = 0;
  virtual c10::SymInt Import(c10::SymNodeImpl& foreign) = 0;
  // These throw UnsupportedOperatorError for what the solver cannot express.
  virtual c10::SymInt ExportInteger(SymbolicNode& own) = 0;
  virtual c10::SymBool ExportCondition(SymbolicNode& own) = 0;
  // Makes the conditions guards or runtime assertions.
  virtual void Commit(const std::vector<c10::SymNode>& conditions) = 0;

 private:
  friend class Translation;

  static std::atomic<Open> open_;
};

inline bool IsForeign(const Size& size) {
  if (size.is_plain()) [[likely]] {
    return false;
  }
  c10::SymNodeImpl& node = *size.sym().toSymNodeImplUnowned();
  return SymbolicNode::Find(node) == nullptr && node.is_symbolic();
}

// The sizes that it returns are valid for as long as it lives.
class Translation {
 public:
  // It opens the registered solver when it first needs one.
  Translation() = default;
  explicit Translation(std::unique_ptr<ForeignSolver> solver)
      : solver_(std::move(solver)) {}
  Translation(const Translation&) = delete;
  Translation& operator=(const Translation&) = delete;
  // It takes back the guards that were not committed.
  ~Translation();

  // Whether it has met a foreign symbol, or has been asked for the mirror.
  bool used() const { return table_ != nullptr; }
  SymbolTable& Mirror();

  // Any other size stays as it is.
  Size In(Size size) { return IsForeign(size) ? Import(size.sym()) : size; }
  // A size that came in goes out as the very same object, which tracers rely
  // on.
  Size Out(Size size) {
    return size.is_plain() || !used() ? size : Export(size);
  }
  c10::SymBool Out(SymbolicNode& condition) {
    return solver_->ExportCondition(condition);
  }
  // Says that it is a size of the call, for the convention below.
  void NoteSize(Size own) {
    if (!own.is_plain()) sizes_.push_back(own.sym());
  }

  // The solver gets the call's guards, each in its form for sizes other than 0
  // and 1. It has no place for an assumption, so one that says more than that
  // raises DataDependentError.
  void Commit();

 private:
  Size Import(const c10::SymInt& foreign);
  Size Export(Size own);

  std::vector<Expr> InUsualCase(const std::vector<SymbolTable::Entry>& guards);

  std::unique_ptr<ForeignSolver> solver_;
  SymbolTable* table_ = nullptr;
  SymbolTable::Mark committed_ = {};
  std::vector<c10::SymInt> sizes_;
  // Each entry also keeps its key alive.
  absl::flat_hash_map<const c10::SymNodeImpl*,
                      std::pair<c10::SymInt, c10::SymInt>>
      imported_;
  absl::flat_hash_map<Expr, c10::SymInt> exported_;
};

}  // namespace faux::internal

#endif  // FAUX_INFER_FOREIGN_SYMBOLS_H_
