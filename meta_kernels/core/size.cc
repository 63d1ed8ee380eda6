#include "meta_kernels/core/size.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <ostream>
#include <vector>

#include "c10/core/SymInt.h"
#include "c10/util/Exception.h"

namespace faux::internal {
namespace {

thread_local std::vector<c10::SymInt> kept_symbols;

__int128 Widened(char operation, __int128 a, __int128 b) {
  switch (operation) {
    case '+':
      return a + b;
    case '-':
      return a - b;
    case '*':
      return a * b;
    case '<':
      return std::min(a, b);
    case '>':
      return std::max(a, b);
    default:
      const __int128 modulo = ((a % b) + b) % b;
      return operation == '%' ? modulo : (a - modulo) / b;
  }
}

c10::SymInt Symbolic(char operation, const c10::SymInt& a,
                     const c10::SymInt& b) {
  switch (operation) {
    case '+':
      return a + b;
    case '-':
      return a - b;
    case '*':
      return a * b;
    case '<':
      return a.min(b);
    case '>':
      return a.max(b);
    default:
      return operation == '%' ? a % b : a / b;
  }
}

}  // namespace

void Size::Keep(const c10::SymInt& value) {
  any_symbol_kept_ = true;
  kept_symbols.push_back(value);
}

Size Size::KeepInteger(int64_t value) { return Size(c10::SymInt(value)); }

void Size::ReleaseKept() { kept_symbols.clear(); }

Size Size::Slow(char operation, Size a, Size b) {
  TORCH_CHECK((operation != '/' && operation != '%') || b != 0,
              "size arithmetic divides by zero: ", a, " ", operation, " 0");
  const auto left = a.sym().maybe_as_int();
  const auto right = b.sym().maybe_as_int();
  if (!left || !right) {
    const c10::SymInt result = Symbolic(operation, a.sym(), b.sym());
    const auto number = result.maybe_as_int();
    return number ? Size(*number) : Size(result);
  }
  const __int128 exact = Widened(operation, *left, *right);
  TORCH_CHECK(exact >= std::numeric_limits<int64_t>::min() &&
                  exact <= std::numeric_limits<int64_t>::max(),
              "size arithmetic overflows: ", a, " ", operation, " ", b);
  return static_cast<int64_t>(exact);
}

bool Size::SlowEqual(Size a, Size b) { return a.sym() == b.sym(); }

bool Size::SlowLess(Size a, Size b) { return a.sym() < b.sym(); }

int64_t Size::Specialize() const { return sym().guard_int(__FILE__, __LINE__); }

std::ostream& operator<<(std::ostream& out, Size size) {
  return out << size.sym();
}

}  // namespace faux::internal
