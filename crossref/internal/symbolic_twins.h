// Fake twins of a call's arguments, with a symbol for each size above 1 and for
// each such SymInt. Equal numbers share a symbol, whose hint they are.

#ifndef FAUX_CROSSREF_INTERNAL_SYMBOLIC_TWINS_H_
#define FAUX_CROSSREF_INTERNAL_SYMBOLIC_TWINS_H_

#include <cstdint>
#include <map>
#include <optional>

#include "crossref/internal/outcome.h"
#include "fake/symbols.h"
#include "fake/tensor/stack.h"

namespace faux::internal {

class Operator;

class SymbolicTwins {
 public:
  // The symbols range from `min` up.
  SymbolicTwins(const Operator& op, Values arguments, int64_t min = 1);
  // Of the sizes alone. That of `hintless` may be any, and has no hint.
  SymbolicTwins(Values arguments, int64_t min, std::optional<int64_t> hintless);

  const Symbols& symbols() const { return symbols_; }
  const Stack& twins() const { return twins_; }
  SymbolValues hints() const;

 private:
  Size SymbolFor(Size number);
  void MakeSymbolic(const at::Tensor& twin, bool with_storage);

  const int64_t min_;
  const std::optional<int64_t> hintless_;
  Symbols symbols_;
  std::map<int64_t, c10::SymInt> by_number_;
  Stack twins_;
};

// These replace symbols by their values. The first leaves tensors as they are.
void EvaluateNumbers(Stack& stack, const SymbolValues& values);
TensorMeta Evaluated(TensorMeta tensor, const SymbolValues& values);
Outcome Evaluated(Outcome outcome, const SymbolValues& values);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_INTERNAL_SYMBOLIC_TWINS_H_
