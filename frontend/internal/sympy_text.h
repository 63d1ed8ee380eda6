// Reads the expressions of a .pt2 file, which are SymPy's `srepr` text:
//
//   FloorDiv(Add(Symbol('s0', integer=True), Integer(1)), Integer(2))

#ifndef FAUX_FRONTEND_INTERNAL_SYMPY_TEXT_H_
#define FAUX_FRONTEND_INTERNAL_SYMPY_TEXT_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/internal/program.h"

namespace faux::internal {

inline constexpr size_t kMostExpressionBytes = 256 << 10;

class SympyReader {
 public:
  // Expressions and their symbols go into `program`.
  explicit SympyReader(Program& program) : program_(program) {}

  // Null if it has a function that Faux does not know. Throws c10::Error if it
  // is malformed or past a limit.
  Expr Read(std::string_view text);

  // Null if no expression has mentioned it.
  StoredSymbol* FindSymbol(std::string_view name);

 private:
  Expr ReadExpression(int depth);
  Expr ReadSymbol();
  Expr ReadFloat();
  Expr ReadCall(std::string_view name, int depth);
  std::string_view ReadWord();
  std::string_view ReadQuoted();
  // What is left of a call: its keyword arguments.
  std::string_view ReadToClose();
  bool Accept(char sign);
  [[noreturn]] void Refuse(std::string_view expected) const;

  Program& program_;
  absl::flat_hash_map<std::string, Expr> known_;
  absl::flat_hash_map<std::string, Expr> symbols_;
  std::string_view text_;
  std::string_view rest_;
};

}  // namespace faux::internal

#endif  // FAUX_FRONTEND_INTERNAL_SYMPY_TEXT_H_
