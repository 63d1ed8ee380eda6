#include "crossref/audit/derive/formula.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "c10/util/safe_numerics.h"
#include "meta_kernels/core/dtypes.h"

namespace faux::internal::derivation {
namespace {

using enum SizeFormula::Kind;

constexpr const char* kKeywords[] = {
    "and",    "as",       "auto",   "class", "const",  "default",
    "def",    "del",      "double", "float", "from",   "global",
    "import", "in",       "int",    "is",    "lambda", "new",
    "not",    "operator", "or",     "pass",  "signed", "template",
    "torch",  "with",     "len",    "list",  "sum"};

int PrecedenceOf(const SizeFormula& formula) {
  if (formula.kind == kSum) return 0;
  return formula.kind == kProduct || formula.kind == kQuotient ? 1 : 2;
}

bool IsNegative(const SizeFormula& formula) {
  return formula.kind == kProduct
             ? IsNegative(formula.parts[0])
             : formula.kind == kConstant && formula.number < 0;
}

std::optional<Place> PlaceOf(const SizeFormula& formula, const Draft& draft) {
  Place place = formula.place;
  if (!formula.dim_argument) return place;
  const c10::IValue& dim = draft.operands[*formula.dim_argument].other;
  if (!dim.isInt()) return std::nullopt;
  place.dim = dim.toInt();
  return place;
}

std::optional<int64_t> ValueOfLeaf(const SizeFormula& formula,
                                   const Draft& draft) {
  std::optional<Place> place = PlaceOf(formula, draft);
  if (!place) return std::nullopt;
  if (formula.kind == kAmount) return draft.Get(*place);
  if (formula.kind == kElements) {
    const TensorDraft* tensor = draft.FindTensor(*place);
    return tensor != nullptr
               ? std::optional(c10::multiply_integers(tensor->sizes))
               : std::nullopt;
  }
  const Operand& list = draft.operands[place->argument];
  if (list.kind == Operand::Kind::kOther) return std::nullopt;
  const size_t length = list.tensors.size() + list.numbers.size();
  if (formula.kind == kLength) return length;
  int64_t sum = 0;
  for (; place->item < length; ++place->item) {
    const std::optional<int64_t> each = draft.Get(*place);
    if (!each) return std::nullopt;
    sum += *each;
  }
  return sum;
}

}  // namespace

SizeFormula Constant(int64_t number) { return {.number = number}; }

SizeFormula Combined(SizeFormula::Kind kind, SizeFormula a, SizeFormula b) {
  return {.kind = kind, .parts = {std::move(a), std::move(b)}};
}

SizeFormula Plus(SizeFormula a, SizeFormula b) {
  if (a.kind == kConstant && b.kind == kConstant)
    return Constant(a.number + b.number);
  if (a.kind == kConstant && a.number == 0) return b;
  if (b.kind == kConstant && b.number == 0) return a;
  if (b.kind == kConstant && a.kind == kSum && a.parts[1].kind == kConstant)
    return Plus(a.parts[0], Constant(a.parts[1].number + b.number));
  if (IsNegative(a) != IsNegative(b) ? IsNegative(a) : a.kind == kConstant)
    std::swap(a, b);
  return Combined(kSum, std::move(a), std::move(b));
}

SizeFormula Times(SizeFormula a, SizeFormula b) {
  if (b.kind == kConstant) std::swap(a, b);
  if (a.kind != kConstant)
    return Combined(kProduct, std::move(a), std::move(b));
  if (b.kind == kConstant || a.number == 0)
    return Constant(a.number * b.number);
  if (b.kind == kProduct)
    return Times(Times(std::move(a), b.parts[0]), b.parts[1]);
  return a.number == 1 ? b : Combined(kProduct, std::move(a), std::move(b));
}

std::optional<int64_t> ValueOf(const SizeFormula& formula, const Draft& draft) {
  if (formula.kind == kConstant) return formula.number;
  if (formula.kind == kDynamic) return kFirstDynamic + formula.number;
  if (formula.parts.empty()) return ValueOfLeaf(formula, draft);
  const std::optional<int64_t> a = ValueOf(formula.parts[0], draft);
  const std::optional<int64_t> b = ValueOf(formula.parts[1], draft);
  if (!a || !b) return std::nullopt;
  if (formula.kind == kSum) return *a + *b;
  if (formula.kind == kMinimum) return std::min(*a, *b);
  if (formula.kind == kMaximum) return std::max(*a, *b);
  // Below 0, C++ would round the other way.
  if (formula.kind == kQuotient)
    return *a >= 0 && *b > 0 ? std::optional(*a / *b) : std::nullopt;
  int64_t product = 0;
  return c10::mul_overflows(*a, *b, &product) || std::abs(product) > int64_t{1}
                                                                         << 56
             ? std::nullopt
             : std::optional(product);
}

std::optional<std::vector<int64_t>> ValuesOf(
    const std::vector<SizeFormula>& sizes, const Draft& draft) {
  std::vector<int64_t> values;
  const auto add = [&](const SizeFormula& formula) {
    const std::optional<int64_t> value = ValueOf(formula, draft);
    values.push_back(value.value_or(0));
    return value.has_value();
  };
  for (const SizeFormula& formula : sizes) {
    if (formula.kind != kSlice && formula.kind != kEdit) {
      if (!add(formula)) return std::nullopt;
      continue;
    }
    const std::optional<Place> place = PlaceOf(formula, draft);
    const TensorDraft* tensor = place ? draft.FindTensor(*place) : nullptr;
    if (tensor == nullptr || (formula.kind == kEdit && !draft.Get(*place)))
      return std::nullopt;
    const int64_t dim =
        place->dim < 0 ? place->dim + tensor->rank() : place->dim;
    if (formula.kind == kSlice && dim + formula.number > tensor->rank())
      return std::nullopt;
    for (int64_t i = formula.kind == kSlice ? dim : 0;
         i < tensor->rank() - formula.number; ++i) {
      if (formula.kind == kSlice || i != dim) {
        values.push_back(tensor->sizes[i]);
      } else if (!std::ranges::all_of(formula.parts, add)) {
        return std::nullopt;
      }
    }
  }
  return values;
}

Code Both(const std::string& text) { return {text, text}; }

Code Filled(const Code& pattern, const std::vector<Code>& parts) {
  Code code;
  for (const auto language : {&Code::python, &Code::cpp}) {
    auto next = parts.begin();
    for (const char letter : pattern.*language)
      code.*language +=
          letter == '%' ? (*next++).*language : std::string(1, letter);
  }
  return code;
}

Code Joined(const std::vector<Code>& parts, const Code& separator) {
  Code code;
  for (const Code& part : parts)
    code = &part == parts.data() ? part
                                 : Filled(Both("%%%"), {code, separator, part});
  return code;
}

Code DtypeCode(Dtype dtype) {
  return {absl::StrCat("torch.", DtypeName(dtype)),
          absl::StrCat("at::k", c10::toString(dtype))};
}

std::string Writer::FreeName(std::string name) const {
  while (schema_.argumentIndexWithName(name)) name += '_';
  return name;
}

std::string Writer::NameOf(size_t argument) const {
  const std::string& name = schema_.arguments()[argument].name();
  return std::ranges::count(kKeywords, name) > 0 ? FreeName(name) : name;
}

bool Writer::IsList(size_t argument) const {
  return absl::StrContains(schema_.arguments()[argument].type()->str(), '[');
}

bool Writer::HasTensors(size_t argument) const {
  return schema_.arguments()[argument].type()->str().starts_with("Tensor");
}

Code Writer::Value(size_t argument) const {
  const std::string name = NameOf(argument);
  const bool is_optional = schema_.arguments()[argument].type()->kind() ==
                           c10::TypeKind::OptionalType;
  return {name, is_optional ? name + ".value()" : name};
}

Code Writer::Item(Place place) const {
  return IsList(place.argument)
             ? Filled(Both("%[%]"),
                      {Value(place.argument), Both(absl::StrCat(place.item))})
             : Value(place.argument);
}

Code Writer::Dimension(const SizeFormula& formula) const {
  return formula.dim_argument ? Value(*formula.dim_argument)
                              : Both(absl::StrCat(formula.place.dim));
}

Code Writer::Operand(const SizeFormula& formula, int precedence) const {
  return PrecedenceOf(formula) < precedence ? Filled(Both("(%)"), {Of(formula)})
                                            : Of(formula);
}

Code Writer::OfSum(const SizeFormula& formula) const {
  const SizeFormula& second = formula.parts[1];
  if (!IsNegative(second))
    return Filled(Both("% + %"), {Of(formula.parts[0]), Of(second)});
  return Filled(Both("% - %"), {Of(formula.parts[0]),
                                Operand(Times(Constant(-1), second), 1)});
}

Code Writer::OfList(const SizeFormula& formula) const {
  const Code list = Value(formula.place.argument);
  if (formula.kind == kLength)
    return Filled({"len(%)", "std::ssize(%)"}, {list});
  const Code each = Both(FreeName("each"));
  const Code term =
      HasTensors(formula.place.argument)
          ? Filled({"%.size(%)", "%.sym_size(%)"}, {each, Dimension(formula)})
          : each;
  return {
      HasTensors(formula.place.argument)
          ? Filled(Both("sum(% for % in %)"), {term, each, list}).python
          : "sum(" + list.python + ")",
      Filled(
          Both("std::accumulate(%.begin(), %.end(), c10::SymInt(0), [&](const "
               "c10::SymInt& sum, const auto& %) { return sum + %; })"),
          {list, list, each, term})
          .cpp};
}

Code Writer::Of(const SizeFormula& formula) const {
  const std::vector<SizeFormula>& parts = formula.parts;
  switch (formula.kind) {
    case kConstant:
      return Both(absl::StrCat(formula.number));
    case kAmount:
      if (!HasTensors(formula.place.argument)) return Item(formula.place);
      return Filled({"%.size(%)", "%.sym_size(%)"},
                    {Item(formula.place), Dimension(formula)});
    case kElements:
      return Filled({"%.numel()", "%.sym_numel()"}, {Item(formula.place)});
    case kSum:
      return OfSum(formula);
    case kProduct:
      return Filled(Both("% * %"),
                    {Operand(parts[0], 1), Operand(parts[1], 2)});
    case kQuotient:
      return Filled({"% // %", "% / %"},
                    {Operand(parts[0], 1), Operand(parts[1], 2)});
    case kMinimum:
      return Filled({"torch.sym_min(%, %)", "c10::SymInt(%).min(%)"},
                    {Of(parts[0]), Of(parts[1])});
    case kMaximum:
      return Filled({"torch.sym_max(%, %)", "c10::SymInt(%).max(%)"},
                    {Of(parts[0]), Of(parts[1])});
    case kDynamic:
      return Both(FreeName(absl::StrCat("count", formula.number)));
    default:
      return OfList(formula);
  }
}

Code Writer::OfSlice(const SizeFormula& formula) const {
  const Code tensor = Item(formula.place);
  const int64_t start = formula.place.dim;
  const int64_t rest = formula.number;
  if (start == 0 && rest == 0)
    return Filled({"%.shape", "%.sym_sizes()"}, {tensor});
  return {absl::StrCat(tensor.python, ".shape[",
                       start > 0 ? absl::StrCat(start) : "", ":",
                       rest > 0 ? absl::StrCat(-rest) : "", "]"),
          absl::StrCat(tensor.cpp, ".sym_sizes().slice(", start, ", ",
                       tensor.cpp, ".dim() - ", start + rest, ")")};
}

Code Writer::Of(const std::vector<SizeFormula>& sizes,
                std::vector<Code>& statements) const {
  Code name = Both(FreeName(
      statements.empty() ? "sizes" : absl::StrCat("sizes", statements.size())));
  if (sizes.size() == 1 && sizes[0].kind == kSlice) return OfSlice(sizes[0]);
  if (sizes.size() == 1 && sizes[0].kind == kEdit) {
    const SizeFormula& edit = sizes[0];
    const Code tensor = Item(edit.place);
    Code dim = Dimension(edit);
    dim.cpp = absl::StrCat("c10::maybe_wrap_dim(", dim.cpp, ", ", tensor.cpp,
                           ".dim())");
    statements.push_back(
        Filled({"% = list(%.shape)",
                "std::vector<c10::SymInt> % = %.sym_sizes().vec();"},
               {name, tensor}));
    statements.push_back(
        edit.parts.empty()
            ? Code{absl::StrCat("del ", name.python, "[", dim.python, "]"),
                   absl::StrCat(name.cpp, ".erase(", name.cpp, ".begin() + ",
                                dim.cpp, ");")}
            : Filled({"%[%] = %", "%[%] = %;"},
                     {name, dim, Of(edit.parts[0])}));
    return name;
  }
  std::vector<Code> items;
  std::string appends;
  for (const SizeFormula& formula : sizes) {
    const bool is_slice = formula.kind == kSlice;
    items.push_back(is_slice ? Filled({"*%", "%"}, {OfSlice(formula)})
                             : Of(formula));
    absl::StrAppend(
        &appends, "\n",
        is_slice ? "for (const c10::SymInt& size : " + items.back().cpp + ") "
                 : "",
        name.cpp, ".emplace_back(", is_slice ? "size" : items.back().cpp, ");");
  }
  Code list = Filled({sizes.size() == 1 ? "(%,)" : "(%)", "{%}"},
                     {Joined(items, Both(", "))});
  if (std::ranges::count(sizes, kSlice, &SizeFormula::kind) == 0) return list;
  statements.push_back(
      {"", absl::StrCat("std::vector<c10::SymInt> ", name.cpp, ";", appends)});
  return {list.python, name.cpp};
}

}  // namespace faux::internal::derivation
