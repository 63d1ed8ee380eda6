// Symbols and guards, as fake/symbols.h shows them to the user.

#ifndef FAUX_SYMBOLIC_SYMBOL_INFO_H_
#define FAUX_SYMBOLIC_SYMBOL_INFO_H_

#include <cstdint>
#include <optional>
#include <ostream>
#include <string>

#include "c10/core/SymBool.h"

namespace faux {

struct SymbolOptions {
  int64_t min = 1;
  std::optional<int64_t> max;
  // An example value. A branch on the symbol goes the way that this does, and
  // leaves a guard. With none, the branch raises DataDependentError.
  std::optional<int64_t> hint;
};

struct SymbolInfo {
  std::string name;
  // As declared or, for an unknown, as far as is known.
  std::optional<int64_t> min;
  std::optional<int64_t> max;
  std::optional<int64_t> hint;
  // For an unknown, the operator whose values decide it.
  std::string origin;
};

// A condition on which the results so far rest.
struct Guard {
  enum class Kind : uint8_t {
    // A branch that went the way of the hints.
    kBranch,
    // The real call fails unless it holds, or the user asserted it.
    kAssertion,
    // The general case was taken for a symbol with no hint, such as that a size
    // is not 1, or that two sizes are equal and do not broadcast. Later
    // branches do not rely on it.
    kAssumption,
  };

  c10::SymBool condition;
  Kind kind = Kind::kBranch;
  // Like "aten::view". Empty for a branch in the caller's own code.
  std::string op;
};

// "branch", "assertion" or "assumption".
const char* KindName(Guard::Kind kind);
std::ostream& operator<<(std::ostream& out, const Guard& guard);

}  // namespace faux

#endif  // FAUX_SYMBOLIC_SYMBOL_INFO_H_
