// Size is the integer that rules compute with: a borrowed c10::SymInt, with the
// same bits, whose arithmetic is inline and checked. Overflow and division by
// zero throw. Comparing a symbolic size adds a guard.
//
//   Size out = (in + 2 * padding - kernel) / stride + 1;

#ifndef FAUX_SYMBOLIC_SIZE_H_
#define FAUX_SYMBOLIC_SIZE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <iosfwd>

#include "c10/core/SymInt.h"
#include "c10/core/SymIntArrayRef.h"
#include "c10/util/ArrayRef.h"
#include "c10/util/SmallVector.h"

namespace faux::internal {

class Size {
 public:
  constexpr Size() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): sizes mix with literals.
  Size(int64_t value) : bits_(value) {
    if (!is_plain()) [[unlikely]] {
      bits_ = KeepInteger(value).bits_;
    }
  }
  // Valid until ReleaseSymbols().
  explicit Size(const c10::SymInt& value)
      : bits_(*reinterpret_cast<const int64_t*>(&value)) {
    if (!is_plain()) [[unlikely]] {
      Keep(value);
    }
  }

  bool is_plain() const { return bits_ >= kSmallestPlain; }
  const c10::SymInt& sym() const {
    return *reinterpret_cast<const c10::SymInt*>(this);
  }
  // Specializes a symbolic size, so prefer arithmetic on the Size itself.
  int64_t value() const { return is_plain() ? bits_ : Specialize(); }

  friend Size operator+(Size a, Size b) {
    Size sum;
    const bool overflow = __builtin_add_overflow(a.bits_, b.bits_, &sum.bits_);
    return Natural(a, b) && !overflow ? sum : Slow('+', a, b);
  }
  friend Size operator-(Size a, Size b) {
    Size rest;
    const bool overflow = __builtin_sub_overflow(a.bits_, b.bits_, &rest.bits_);
    return Plain(a, b) && !overflow && rest.is_plain() ? rest : Slow('-', a, b);
  }
  friend Size operator*(Size a, Size b) {
    Size all;
    const bool overflow = __builtin_mul_overflow(a.bits_, b.bits_, &all.bits_);
    return Natural(a, b) && !overflow ? all : Slow('*', a, b);
  }
  // Division and modulo round down, as in Python and unlike C++.
  friend Size operator/(Size a, Size b) {
    return a.bits_ >= 0 && b.bits_ > 0 ? a.bits_ / b.bits_ : Slow('/', a, b);
  }
  friend Size operator%(Size a, Size b) {
    return a.bits_ >= 0 && b.bits_ > 0 ? a.bits_ % b.bits_ : Slow('%', a, b);
  }
  friend Size operator-(Size a) { return 0 - a; }
  Size& operator+=(Size other) { return *this = *this + other; }
  Size& operator-=(Size other) { return *this = *this - other; }
  Size& operator*=(Size other) { return *this = *this * other; }
  Size& operator/=(Size other) { return *this = *this / other; }

  friend bool operator==(Size a, Size b) {
    return a.bits_ == b.bits_ || (!Plain(a, b) && SlowEqual(a, b));
  }
  friend bool operator<(Size a, Size b) {
    return Plain(a, b) ? a.bits_ < b.bits_ : SlowLess(a, b);
  }
  friend bool operator>(Size a, Size b) { return b < a; }
  friend bool operator<=(Size a, Size b) { return !(b < a); }
  friend bool operator>=(Size a, Size b) { return !(a < b); }

  // These add no guard.
  static Size Min(Size a, Size b) {
    if (!Plain(a, b)) return Slow('<', a, b);
    return a.bits_ < b.bits_ ? a : b;
  }
  static Size Max(Size a, Size b) {
    if (!Plain(a, b)) return Slow('>', a, b);
    return a.bits_ < b.bits_ ? b : a;
  }

  // Drops this thread's symbolic intermediates, once a call's results own what
  // they need.
  static void ReleaseSymbols() {
    if (any_symbol_kept_.load(std::memory_order_relaxed)) ReleaseKept();
  }

  // Puts that off, for code that holds sizes while it calls operators.
  struct KeptSymbols {
    KeptSymbols();
    KeptSymbols(const KeptSymbols&) = delete;
    KeptSymbols& operator=(const KeptSymbols&) = delete;
    ~KeptSymbols();
  };

 private:
  static constexpr int64_t kSmallestPlain =
      c10::SymInt::min_representable_int();

  static bool Plain(Size a, Size b) { return a.is_plain() && b.is_plain(); }
  // Both are plain too, and this takes one test.
  static bool Natural(Size a, Size b) { return (a.bits_ | b.bits_) >= 0; }
  [[gnu::cold]] static void Keep(const c10::SymInt& value);
  [[gnu::cold]] static Size KeepInteger(int64_t value);
  [[gnu::cold]] static void ReleaseKept();
  [[gnu::cold]] static Size Slow(char operation, Size a, Size b);
  [[gnu::cold]] static bool SlowEqual(Size a, Size b);
  [[gnu::cold]] static bool SlowLess(Size a, Size b);
  [[gnu::cold]] int64_t Specialize() const;

  static std::atomic<bool> any_symbol_kept_;
  int64_t bits_ = 0;
};
static_assert(sizeof(Size) == sizeof(c10::SymInt));

// A list of sizes or strides: Sizes borrows one, and SizeVector owns one.
using Sizes = c10::ArrayRef<Size>;

// Rules copy these all the time, so short ones copy inline.
class SizeVector : public c10::SmallVector<Size, 6> {
 public:
  using SmallVector::SmallVector;
  SizeVector() {}  // NOLINT(modernize-use-equals-default): that would zero it.
  explicit SizeVector(Sizes sizes) { Assign(sizes); }
  // NOLINTNEXTLINE(bugprone-copy-constructor-init): that one calls memcpy.
  SizeVector(const SizeVector& other) : SmallVector() { Assign(other); }

  SizeVector& operator=(const SizeVector& other) {
    if (this != &other) Assign(other);
    return *this;
  }

  void Assign(Sizes sizes) {
    if (sizes.size() > kInline) [[unlikely]] {
      return assign(sizes.begin(), sizes.end());
    }
    auto* const own = data();
#pragma GCC unroll 6
    for (size_t i = 0; i < kInline; ++i) {
      if (i < sizes.size()) own[i] = sizes[i];
    }
    set_size(sizes.size());
  }

 private:
  static constexpr size_t kInline = 6;
};

inline Size Min(Size a, Size b) { return Size::Min(a, b); }
inline Size Max(Size a, Size b) { return Size::Max(a, b); }
inline Size CeilDiv(Size a, Size b) { return (a + b - 1) / b; }

inline Size Product(Sizes sizes) {
  Size product = 1;
  for (const Size size : sizes) product *= size;
  return product;
}

inline SizeVector Concat(Sizes first, Sizes second) {
  SizeVector both(first);
  both.append(second.begin(), second.end());
  return both;
}

inline Sizes AsSizes(c10::SymIntArrayRef sizes) {
  return {reinterpret_cast<const Size*>(sizes.data()), sizes.size()};
}

inline c10::SymIntArrayRef AsSymInts(Sizes sizes) {
  return {reinterpret_cast<const c10::SymInt*>(sizes.data()), sizes.size()};
}

std::ostream& operator<<(std::ostream& out, Size size);

}  // namespace faux::internal

#endif  // FAUX_SYMBOLIC_SIZE_H_
