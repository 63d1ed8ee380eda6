// What the file's symbols stand for in one propagation: the caller's numbers,
// symbols of its own table, and the unknowns that arise.

#ifndef FAUX_FRONTEND_INTERNAL_BINDINGS_H_
#define FAUX_FRONTEND_INTERNAL_BINDINGS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/graph.h"
#include "frontend/internal/program.h"
#include "symbolic/symbol_table.h"

namespace faux::internal {

// The stored sizes of a model's input; one for an integer or a symbol. Throws
// c10::ValueError if nothing has the name.
std::vector<Expr> DimsOfInput(const Program& program, std::string_view name);

// A sentence for an error.
std::string ListOfInputs(const Program& program);

class Bindings {
 public:
  // Refuses sizes outside the declared ranges and equalities, by name.
  Bindings(const Program& program, const std::vector<InputSpec>& inputs,
           SymbolTable& table);

  // Null if `stored` is, or if it has a symbol that stands for nothing yet.
  Expr Translate(Expr stored);

  // Takes the file's word on an unknown: its name, or what it equals. Those
  // from `first_new` on came with the value.
  void Match(Expr stored, Expr actual, size_t first_new);
  bool all_bound() const { return unbound_ == 0; }

 private:
  // One dimension that the caller has asked for.
  struct Request {
    Expr stored;
    InputSpec::Dim wanted;
    // Like "dimension 0 of x".
    std::string place;
  };
  struct Choice {
    std::optional<int64_t> number;
    std::string name;
    // In the caller's own symbols.
    Expr own = nullptr;
    std::string place;
  };

  std::vector<Request> Requests(const std::vector<InputSpec>& inputs) const;
  void Choose(const Request& request);
  void ChooseOwn(const Request& request, Expr size);
  void CheckRange(Expr symbol, int64_t number, const std::string& place) const;
  void Declare(Expr stored);
  void Bind(Expr symbol, Expr value);

  const Program& program_;
  SymbolTable& table_;
  // These go by the file's symbols' numbers.
  std::vector<Choice> choices_;
  std::vector<Expr> values_;
  size_t unbound_;
  const size_t callers_symbols_;
  absl::flat_hash_map<Expr, Expr> translated_;
};

}  // namespace faux::internal

#endif  // FAUX_FRONTEND_INTERNAL_BINDINGS_H_
