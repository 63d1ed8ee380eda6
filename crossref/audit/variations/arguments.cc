// Varies the arguments of a call that are no tensors, and the lengths of lists.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/audit/variations/relations.h"
#include "crossref/audit/variations/variations.h"
#include "fake/tensor/call_text.h"
#include "meta_kernels/core/allocate.h"

namespace faux::internal {
namespace {

using c10::TypeKind;
using List = std::vector<Literal>;

constexpr size_t kMostItems = 4;

class ArgumentTrials {
 public:
  ArgumentTrials(const ParsedCall& example, c10::ArrayRef<std::string> words)
      : example_(example), words_(words) {
    SetRequiresGrad(example_, kAllTensors, false);
  }

  std::vector<Trial> All() && {
    for (position_ = 0; position_ < example_.arguments.size(); ++position_) {
      if (!example_.pinned_values.contains(position_)) Vary();
    }
    return std::move(trials_);
  }

 private:
  const c10::Argument& argument() const {
    return example_.op->schema().arguments()[position_];
  }

  Trial& Add(Literal literal, Doubt doubt, const std::string& text) {
    Trial& trial = trials_.emplace_back(
        Trial{.call = example_,
              .name = absl::StrCat(argument().name(), text),
              .doubt = doubt});
    trial.call.arguments[position_] = std::move(literal);
    // A backward formula need not cover it, and a GPU may assert.
    trial.other_values = doubt != Doubt::kNone;
    return trial;
  }

  Trial& Add(const c10::IValue& value, Doubt doubt) {
    const std::string_view name = EnumName(argument(), value);
    return Add({value}, doubt,
               "=" + (name.empty() ? DescribeValue(value) : std::string(name)));
  }

  void Vary() {
    c10::TypePtr type = argument().real_type();
    const Literal& given = example_.arguments[position_];
    const auto* value = std::get_if<c10::IValue>(&given.value);
    const bool is_absent = value != nullptr && value->isNone();
    if (const auto& preset = argument().default_value())
      Add(*preset, Doubt::kNone);
    if (const auto optional = type->cast<c10::OptionalType>()) {
      type = optional->getElementType();
      if (!is_absent)
        Add(c10::IValue(),
            GivenOptionals() > 1 ? Doubt::kGuessed : Doubt::kNone);
    }
    if (const auto* list = std::get_if<List>(&given.value))
      return VaryList(*list);
    switch (type->kind()) {
      case TypeKind::BoolType:
        for (const bool flag : {false, true}) Add(flag, Doubt::kNone);
        return;
      case TypeKind::IntType:
      case TypeKind::SymIntType:
        return VaryInteger(value != nullptr && value->isInt() ? value->toInt()
                                                              : 2);
      case TypeKind::FloatType:
        for (const double number : {0.0, 0.5, 2.0})
          Add(number, Doubt::kGuessed);
        return;
      case TypeKind::ScalarTypeType:
        for (const Dtype dtype :
             {kFloat, kHalf, kBFloat16, kDouble, kLong, kInt, kChar, kByte})
          Add(dtype, kFloating.has(dtype) ? Doubt::kGuessed : Doubt::kOdd)
              .other_dtype = true;
        return;
      case TypeKind::StringType:
        for (const std::string& word : words_)
          Add(word, Doubt::kGuessed).light = true;
        Add(kUnknownWord, Doubt::kOdd);
        return;
      case TypeKind::TensorType:
        if (is_absent) GuessTensor();
        return;
      default:
        return;
    }
  }

  // Of several, one may need another.
  int GivenOptionals() const {
    int count = 0;
    for (size_t i = 0; i < example_.arguments.size(); ++i) {
      const auto* value =
          std::get_if<c10::IValue>(&example_.arguments[i].value);
      const bool is_optional =
          example_.op->schema().arguments()[i].type()->kind() ==
          TypeKind::OptionalType;
      count += is_optional && (value == nullptr || !value->isNone()) ? 1 : 0;
    }
    return count;
  }

  void VaryInteger(int64_t given) {
    const int64_t near = std::clamp<int64_t>(given, -1024, 1 << 20);
    for (const int64_t number :
         std::set<int64_t>{-1, 0, 1, 2, 4, near / 2, near + 1, 2 * near}) {
      Trial& trial = Add(number, Doubt::kGuessed);
      // Only a dimension is likely to be 0 or below.
      const bool may_be_dim =
          given >= -HighestRank(example_) && given < HighestRank(example_);
      const bool was_given =
          !std::get<c10::IValue>(example_.arguments[position_].value).isNone();
      if ((number <= 0 && !may_be_dim) ||
          (was_given && !KeepsRelations(example_, trial.call)))
        trial.doubt = Doubt::kOdd;
    }
  }

  // Like another tensor, or with an element for each of its columns, as a bias.
  void GuessTensor() {
    const std::vector<const TensorLiteral*> tensors =
        TensorsOf(std::as_const(example_));
    for (size_t i = 0; i < std::min<size_t>(tensors.size(), 2); ++i) {
      const TensorMeta& like = tensors[i]->meta;
      for (const Sizes sizes :
           {Sizes(like.sizes),
            like.last_sizes(std::min<int64_t>(like.dim(), 1)),
            like.sizes_but_last(std::max<int64_t>(like.dim() - 1, 0))}) {
        TensorLiteral guess = {.meta = Empty(sizes, like.options()),
                               .names_device = true};
        guess.meta.storage = {};
        Add({std::move(guess)}, Doubt::kGuessed, " given").light = true;
      }
    }
  }

  void VaryList(const List& list) {
    for (size_t i = 0; i < std::min(list.size(), kMostItems); ++i) {
      const auto* item = std::get_if<c10::IValue>(&list[i].value);
      const bool may_vary =
          item != nullptr &&
          (item->isBool() || (item->isInt() && item->toInt() < INT32_MAX));
      if (!may_vary) continue;
      List other = list;
      other[i] = {item->isBool() ? c10::IValue(!item->toBool())
                                 : c10::IValue(item->toInt() + 1)};
      Trial& trial =
          Add({other}, Doubt::kGuessed, absl::StrCat("[", i, "] changed"));
      if (!KeepsRelations(example_, trial.call)) trial.doubt = Doubt::kOdd;
    }
    if (list.empty() || argument().N()) return;
    // A list of numbers may have one for each dimension, or add up to a size.
    const bool has_tensors =
        std::holds_alternative<TensorLiteral>(list[0].value);
    const Doubt doubt =
        has_tensors && !HasIndices(example_) ? Doubt::kGuessed : Doubt::kOdd;
    for (const size_t length :
         std::set<size_t>{1, list.size() - 1, list.size() + 1}) {
      if (length == 0) continue;
      Trial& trial = Add({list}, doubt, absl::StrCat(" of length ", length));
      trial.other_sizes = true;
      if (!has_tensors) trial.proof = Proof::kBatches;
      // Lists of one length belong together.
      for (size_t i = 0; i < trial.call.arguments.size(); ++i) {
        auto* each = std::get_if<List>(&trial.call.arguments[i].value);
        if (each != nullptr && each->size() == list.size() &&
            !example_.pinned_values.contains(i))
          each->resize(length, Literal(each->back()));
      }
    }
  }

  ParsedCall example_;
  const c10::ArrayRef<std::string> words_;
  size_t position_ = 0;
  std::vector<Trial> trials_;
};

}  // namespace

std::vector<Trial> ArgumentVariations(const ParsedCall& example,
                                      c10::ArrayRef<std::string> words) {
  return ArgumentTrials(example, words).All();
}

}  // namespace faux::internal
