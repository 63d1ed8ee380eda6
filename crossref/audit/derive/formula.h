// Formulas for sizes, their values and their source code.

#ifndef FAUX_CROSSREF_AUDIT_DERIVE_FORMULA_H_
#define FAUX_CROSSREF_AUDIT_DERIVE_FORMULA_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "crossref/audit/derive/draft.h"

namespace faux::internal::derivation {

// The same in both languages.
struct Code {
  auto operator<=>(const Code&) const = default;

  std::string python;
  std::string cpp;
};

struct SizeFormula {
  enum class Kind : uint8_t {
    kConstant,
    kAmount,
    kElements,
    // Of one size of all tensors in a list, or of all integers.
    kSumOfList,
    kLength,
    kSum,
    kProduct,
    // It rounds down.
    kQuotient,
    kMinimum,
    kMaximum,
    // It depends on values. Those with one `number` are equal.
    kDynamic,
    // These two stand for several sizes of a tensor. A slice goes from its
    // place up to `number` before the end. An edit has all but that at its
    // place, for which its part stands, if it has one.
    kSlice,
    kEdit,
  };

  bool operator==(const SizeFormula&) const = default;

  Kind kind = Kind::kConstant;
  int64_t number = 0;
  Place place = {};
  // The argument that gives the dimension, in place of the place's own.
  std::optional<size_t> dim_argument = {};
  std::vector<SizeFormula> parts = {};
};

// They fold constants.
SizeFormula Constant(int64_t number);
SizeFormula Plus(SizeFormula a, SizeFormula b);
SizeFormula Times(SizeFormula a, SizeFormula b);
SizeFormula Combined(SizeFormula::Kind kind, SizeFormula a, SizeFormula b);

// Nothing if the call lacks one of its places, or on a division by zero.
std::optional<int64_t> ValueOf(const SizeFormula& formula, const Draft& draft);

// A dynamic size is this, plus its number.
inline constexpr int64_t kFirstDynamic = std::numeric_limits<int64_t>::min();
inline bool IsDynamic(int64_t size) { return size < kFirstDynamic / 2; }

std::optional<std::vector<int64_t>> ValuesOf(
    const std::vector<SizeFormula>& sizes, const Draft& draft);

// Writes with the names of an operator's arguments.
class Writer {
 public:
  explicit Writer(const c10::FunctionSchema& schema) : schema_(schema) {}

  // One that no argument has.
  std::string FreeName(std::string name) const;
  // That of a parameter.
  std::string NameOf(size_t argument) const;
  // An argument that is known to be given.
  Code Value(size_t argument) const;
  // A tensor, or an integer.
  Code Item(Place place) const;
  Code Of(const SizeFormula& formula) const;
  // A list, which may need `statements` first.
  Code Of(const std::vector<SizeFormula>& sizes,
          std::vector<Code>& statements) const;

  const c10::FunctionSchema& schema() const { return schema_; }

 private:
  Code Dimension(const SizeFormula& formula) const;
  Code Operand(const SizeFormula& formula, int precedence) const;
  Code OfSum(const SizeFormula& formula) const;
  Code OfList(const SizeFormula& formula) const;
  Code OfSlice(const SizeFormula& formula) const;
  bool IsList(size_t argument) const;
  bool HasTensors(size_t argument) const;

  const c10::FunctionSchema& schema_;
};

Code Both(const std::string& text);
// Puts each part, in turn, where a text has "%".
Code Filled(const Code& pattern, const std::vector<Code>& parts);
Code Joined(const std::vector<Code>& parts, const Code& separator);
Code DtypeCode(Dtype dtype);

}  // namespace faux::internal::derivation

#endif  // FAUX_CROSSREF_AUDIT_DERIVE_FORMULA_H_
