#include "symbolic/size.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <ostream>
#include <typeinfo>
#include <utility>
#include <vector>

#include "c10/core/SymInt.h"
#include "c10/util/Exception.h"
#include "symbolic/size_node.h"

namespace faux::internal {
namespace {

thread_local std::vector<c10::SymInt> kept_symbols;
constinit thread_local int keepers = 0;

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

std::optional<int64_t> NumberOf(Size size) {
  return size.is_plain() ? size.value()
                         : size.sym().toSymNodeImplUnowned()->constant_int();
}

// Null for another kind of symbol. The cast is slow, so its answer is kept.
SizeNode* SizeNodeOf(Size symbol) {
  static constinit std::atomic<const std::type_info*> known = nullptr;
  c10::SymNodeImpl& node = *symbol.sym().toSymNodeImplUnowned();
  if (&typeid(node) != known.load(std::memory_order_relaxed)) {
    if (dynamic_cast<SizeNode*>(&node) == nullptr) return nullptr;
    known.store(&typeid(node), std::memory_order_relaxed);
  }
  return static_cast<SizeNode*>(&node);
}

// One is symbolic. SymInt's own operators would first ask each, several times,
// whether it has become a number.
std::pair<c10::SymNode, c10::SymNode> NodesOf(Size a, Size b) {
  if (const std::optional<int64_t> number = NumberOf(a)) {
    const c10::SymNode node = b.sym().toSymNode();
    return {node->wrap_int(*number), node};
  }
  c10::SymNode node = a.sym().toSymNode();
  const std::optional<int64_t> number = NumberOf(b);
  c10::SymNode other = number ? node->wrap_int(*number) : b.sym().toSymNode();
  return {std::move(node), std::move(other)};
}

c10::SymNode Symbolic(char operation, Size left, Size right) {
  const auto [a, b] = NodesOf(left, right);
  switch (operation) {
    case '+':
      return a->add(b);
    case '-':
      return a->sub(b);
    case '*':
      return a->mul(b);
    case '<':
      return a->sym_min(b);
    case '>':
      return a->sym_max(b);
    default:
      return operation == '%' ? a->mod(b) : a->floordiv(b);
  }
}

}  // namespace

std::atomic<bool> Size::any_symbol_kept_ = false;

void Size::Keep(const c10::SymInt& value) {
  // A call meets the same few symbols again and again, and each copy of one
  // costs two atomic operations.
  const Sizes kept = AsSizes(kept_symbols);
  for (size_t i = 1; i <= std::min<size_t>(kept.size(), 4); ++i) {
    if (kept[kept.size() - i].bits_ == AsSizes(value).front().bits_) return;
  }
  any_symbol_kept_.store(true, std::memory_order_relaxed);
  kept_symbols.push_back(value);
}

Size Size::KeepInteger(int64_t value) { return Size(c10::SymInt(value)); }

void Size::ReleaseKept() {
  if (keepers == 0) kept_symbols.clear();
}

Size::KeptSymbols::KeptSymbols() { ++keepers; }

Size::KeptSymbols::~KeptSymbols() { --keepers; }

Size Size::Slow(char operation, Size a, Size b) {
  TORCH_CHECK((operation != '/' && operation != '%') || b != 0,
              "size arithmetic divides by zero: ", a, " ", operation, " 0");
  const std::optional<int64_t> left = NumberOf(a);
  const std::optional<int64_t> right = NumberOf(b);
  if (!left || !right) {
    if (SizeNode* node = SizeNodeOf(left ? b : a)) {
      if (operation == '*') return node->Product(a, b);
      if (operation == '+') return node->Sum(a, b);
    }
    c10::SymNode result = Symbolic(operation, a, b);
    const std::optional<int64_t> number = result->constant_int();
    return number ? Size(*number) : Size(c10::SymInt(std::move(result)));
  }
  const __int128 exact = Widened(operation, *left, *right);
  TORCH_CHECK(exact >= std::numeric_limits<int64_t>::min() &&
                  exact <= std::numeric_limits<int64_t>::max(),
              "size arithmetic overflows: ", a, " ", operation, " ", b);
  return static_cast<int64_t>(exact);
}

bool Size::SlowEqual(Size a, Size b) {
  const std::optional<int64_t> number = NumberOf(a);
  if (number && NumberOf(b)) return number == NumberOf(b);
  if (SizeNode* node = SizeNodeOf(number ? b : a))
    return node->DecideEqual(a, b);
  const auto [left, right] = NodesOf(a, b);
  return left->eq(right)->guard_bool(__FILE__, __LINE__);
}

bool Size::SlowLess(Size a, Size b) {
  const std::optional<int64_t> number = NumberOf(a);
  if (number && NumberOf(b)) return number < NumberOf(b);
  if (SizeNode* node = SizeNodeOf(number ? b : a))
    return node->DecideLess(a, b);
  const auto [left, right] = NodesOf(a, b);
  return left->lt(right)->guard_bool(__FILE__, __LINE__);
}

int64_t Size::Specialize() const { return sym().guard_int(__FILE__, __LINE__); }

std::ostream& operator<<(std::ostream& out, Size size) {
  return out << size.sym();
}

}  // namespace faux::internal
