// Runs a pure function once for each way in which its branches on symbols can
// go, and leaves no guard. The caller compares the cases, and guards only what
// matters.
//
//   for (Cases cases(table, table.facts(), Cases::Split::kAll); cases.Next();)
//   {
//     answers.push_back(meta.is_contiguous());
//   }

#ifndef FAUX_SYMBOLIC_CASES_H_
#define FAUX_SYMBOLIC_CASES_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "symbolic/facts.h"

namespace faux::internal {

class SymbolTable;

struct Case {
  struct Step {
    Expr condition;
    // Whether the other way is a case too, or was left by the hints' choice.
    bool forks;
  };

  Facts* facts;
  std::vector<Step> steps;
  // How many of the steps are those of an earlier case.
  size_t inherited = 0;
  std::vector<Expr> required;
};

// The table must stay locked, and must learn nothing, while this lives.
class Cases {
 public:
  enum class Split : uint8_t { kWithoutHints, kAll };

  Cases(SymbolTable& table, Facts& start, Split split, size_t most);
  Cases(const Cases&) = delete;
  Cases& operator=(const Cases&) = delete;
  ~Cases();

  // Starts the next case, the most general one first.
  bool Next();
  // False while there are cases left, which may be more than `most`.
  bool complete() const { return pending_.empty(); }
  Split split() const { return split_; }
  const Case& current() const { return done_.back(); }
  const std::vector<Case>& all() const { return done_; }

  // For a condition that the facts leave open.
  bool Decide(Expr condition);
  // For one without which the real call fails. Unless the hints deny it, it is
  // required of this case, so that a long list does not make as many cases.
  bool Expect(Expr condition);
  // Takes a condition as true for the rest of this case.
  void Suppose(Expr condition);

  // The condition under which a case is one of the chosen.
  Expr Where(absl::FunctionRef<bool(size_t)> chosen) const;

 private:
  Expr Where(absl::FunctionRef<bool(size_t)> chosen, size_t first, size_t end,
             size_t step) const;

  SymbolTable& table_;
  Cases* const outer_;
  const Split split_;
  const size_t most_;
  std::vector<Case> pending_;
  std::vector<Case> done_;
  // A layer for each unbroken run of requirements.
  std::deque<Facts> requirements_;
};

// How it goes for sizes that are large, and unlike each other.
bool HoldsInGeneral(Expr condition);

// The usual case is PyTorch's convention: a size with no hint is neither 0 nor
// 1, unless it must be.
void LearnUsual(SymbolTable& table, std::span<const Expr> sizes, Facts& facts);

// The condition under which `question` is true.
Expr ConditionOf(SymbolTable& table, absl::FunctionRef<bool()> question);

}  // namespace faux::internal

#endif  // FAUX_SYMBOLIC_CASES_H_
