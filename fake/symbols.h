// Symbolic sizes. They are ordinary c10::SymInts, so factories, operators and
// autograd take them.
//
//   faux::Symbols symbols;
//   const c10::SymInt h = symbols.New("h", {.hint = 224});
//   faux::FakeMode mode({.symbols = &symbols});
//   const at::Tensor x = at::empty_symint({1, 3, h, h});
//   at::max_pool2d(x, 3, 2, 1).sym_size(2);  // (h + 1)//2

#ifndef FAUX_FAKE_SYMBOLS_H_
#define FAUX_FAKE_SYMBOLS_H_

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "c10/core/SymBool.h"
#include "c10/core/SymInt.h"
#include "symbolic/symbol_info.h"  // IWYU pragma: export

namespace faux {
namespace internal {
class SymbolTable;
}  // namespace internal

using SymbolValues = std::map<std::string, int64_t, std::less<>>;

// A set of symbols and the guards on them. Copies share both. Thread-safe, and
// its SymInts may outlive it. Those of two sets do not mix.
class Symbols {
 public:
  Symbols();

  // `name` is an identifier that the set does not have yet.
  c10::SymInt New(const std::string& name, const SymbolOptions& options = {});

  // Both in the order in which they arose.
  std::vector<SymbolInfo> list() const;
  std::vector<Guard> guards() const;

  // Whether the values lie in the ranges and satisfy the guards, so that
  // Evaluate gives what a run with those sizes would. Unknowns may be left out,
  // and the guards on them then are too.
  bool Admit(const SymbolValues& values) const;

  // A point among the guards. RollBack takes back all that came after it, so a
  // rewrite can be tried and undone. Symbols stay, and sizes that were computed
  // since then must be dropped.
  struct Checkpoint {
    int64_t id;
  };
  Checkpoint Save();
  void RollBack(Checkpoint checkpoint);

  explicit Symbols(std::shared_ptr<internal::SymbolTable> internal_table)
      : table_(std::move(internal_table)) {}
  const std::shared_ptr<internal::SymbolTable>& internal_table() const {
    return table_;
  }

 private:
  std::shared_ptr<internal::SymbolTable> table_;
};

// By the ranges and guards, never by hints. Empty if it is unknown.
std::optional<bool> Prove(const c10::SymBool& condition);

// Takes the condition as true from here on, and lists it as a guard. Throws
// c10::Error if it is false, or is false for the hints.
void Assert(const c10::SymBool& condition);

// These throw c10::ValueError if a symbol that they need has no value.
int64_t Evaluate(const c10::SymInt& size, const SymbolValues& values);
bool Evaluate(const c10::SymBool& condition, const SymbolValues& values);

// A size or a condition, part by part. docs/reference/symbols.md lists the
// operations.
struct SizeTree {
  // Such as "constant", "symbol", "+", "//" or "min".
  std::string op;
  // Of a constant. Only that below a real operation has a fraction.
  std::variant<int64_t, double> value;
  // Of a symbol.
  std::string name;
  std::vector<SizeTree> operands;
};

SizeTree TreeOf(const c10::SymInt& size);
SizeTree TreeOf(const c10::SymBool& condition);

// By the ranges and guards. An end that is not known is empty.
struct Bounds {
  std::optional<int64_t> min;
  std::optional<int64_t> max;
};
Bounds BoundsOf(const c10::SymInt& size);

// With numbers, or other sizes of the same set, in place of some symbols.
// Throws c10::ValueError for one outside its symbol's range. It does not ask
// whether the other guards admit them.
c10::SymInt Substitute(
    const c10::SymInt& size,
    const std::map<std::string, c10::SymInt, std::less<>>& values);

}  // namespace faux

#endif  // FAUX_FAKE_SYMBOLS_H_
