#include "crossref/audit/derive/cases.h"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "crossref/audit/derive/moves.h"
#include "crossref/audit/process/children.h"

namespace faux::internal::derivation {
namespace {

using Kind = Operand::Kind;
using Drafts = std::vector<Draft>;

// Any other is refused by the derived kernel. No family begins past half.
constexpr size_t kMostCases = 240;
constexpr size_t kMostWords = 24;
constexpr size_t kLongestList = 4;
constexpr int64_t kHighestRank = 4;
constexpr char kUnknownWord[] = "faux_unknown";

bool IsOptional(const c10::Argument& argument) {
  return argument.type()->kind() == c10::TypeKind::OptionalType;
}

bool HasType(const c10::Argument& argument, std::string_view name) {
  const std::string type = argument.real_type()->str();
  return type == name || type == absl::StrCat(name, "?");
}

bool IsAbsent(const Operand& operand) {
  return operand.kind == Kind::kOther && operand.other.isNone();
}

int64_t HighestRank(const Draft& draft) {
  int64_t rank = 0;
  for (const Place place : draft.Tensors())
    rank = std::max(rank, draft.tensor(place).rank());
  return rank;
}

class CaseFinder {
 public:
  CaseFinder(Lab& lab, Drafts examples, bool pins_numbers)
      : lab_(lab),
        writer_(lab.op().schema()),
        arguments_(lab.op().schema().arguments()),
        examples_(std::move(examples)),
        pins_numbers_(pins_numbers),
        choices_(arguments_.size()) {
    for (size_t i = 0; i < arguments_.size(); ++i) FindChoices(i);
    for (Draft& example : examples_) {
      for (size_t i = 0; i < arguments_.size(); ++i)
        Settle(i, example.operands[i]);
    }
  }

  std::vector<Case> Find(size_t& of_examples) {
    for (const Draft& example : examples_) Add({example});
    of_examples = cases_.size();
    for (const Draft& example : examples_) {
      const auto own =
          std::ranges::find(cases_, TraitsOf(example), &Case::traits);
      if (own != cases_.end()) own->examples.push_back(example);
    }
    size_t next = 0;
    const auto complete_families = [&] {
      for (; next < cases_.size(); ++next) {
        for (size_t i = 0; i < arguments_.size(); ++i)
          AddNeighbours(Draft(cases_[next].seed), i);
      }
    };
    complete_families();
    for (size_t i = 0; i < cases_.size(); ++i) {
      for (const Drafts& relatives : RelativesOf(cases_[i].seed)) {
        if (cases_.size() < kMostCases / 2) Add(relatives);
        complete_families();
      }
    }
    return std::move(cases_);
  }

 private:
  // Makes an integer that chooses a path a trait.
  void Settle(size_t index, Operand& operand) const {
    if (operand.kind == Kind::kNumber && !choices_[index].empty())
      operand = {.other = operand.numbers[0]};
    if (operand.kind == Kind::kNumbers &&
        (pins_numbers_ || !choices_[index].empty()))
      operand = {.other = operand.numbers};
  }

  // Whether the integer can be 5 and 7, if sizes are large enough or divisible.
  bool IsAmount(const Space& space, Place place) {
    const Draft& example = space.seed();
    const auto has_it = [&](const Move& move) {
      return std::ranges::count(move.members, place, &Move::Member::place) > 0;
    };
    if (std::ranges::any_of(space.moves(), [&](const Move& move) {
          return has_it(move) && move.members.size() > 1;
        }))
      return true;
    const auto accepts = [&](int64_t value) {
      for (size_t grown = 0; grown <= space.moves().size() + 1; ++grown) {
        Point point = space.Start();
        for (size_t i = 0; i < point.size() && grown > 0; ++i) {
          if (!example.IsNumber(space.moves()[i].members[0].place))
            point[i] *=
                grown == 1 ? value : (grown == i + 2 ? value * value : 1);
        }
        std::optional<Draft> draft = space.At(point);
        if (!draft) continue;
        draft->Set(place, value);
        if (lab_.Run(*draft)) return true;
      }
      return false;
    };
    const int64_t given = *example.Get(place);
    return (accepts(5) && accepts(7)) ||
           (given > 8 && (accepts(given + 1) || accepts(3 * given)));
  }

  void FindWords(const Draft& example, size_t index) {
    const auto of_host = CurrentHost().words;
    std::vector<std::string> words =
        of_host != nullptr ? of_host(lab_.op()) : std::vector<std::string>();
    // An error often lists the valid ones.
    Draft draft = example;
    draft.operands[index].other = kUnknownWord;
    if (!lab_.Run(draft)) {
      const std::string& refusal = lab_.refusal();
      for (const std::string_view word :
           absl::StrSplit(refusal, absl::ByAnyChar(" ,.:;'\"`()[]{}|="),
                          absl::SkipEmpty()))
        words.emplace_back(word);
    }
    std::erase(words, kUnknownWord);
    words.resize(std::min(words.size(), kMostWords));
    choices_[index].insert(choices_[index].end(), words.begin(), words.end());
  }

  // A list of no amounts, such as dimensions, chooses a path.
  void FindLists(const Draft& example, size_t index) {
    const Space space(lab_, example);
    const std::vector<int64_t>& given = example.operands[index].numbers;
    for (size_t item = 0; item < given.size(); ++item) {
      if (IsAmount(space, {index, item})) return;
    }
    choices_[index].emplace_back(given);
    for (int64_t dim = -1; dim < kHighestRank && given.size() == 1; ++dim)
      choices_[index].emplace_back(std::vector{dim});
  }

  void FindChoices(size_t index) {
    std::vector<c10::IValue>& choices = choices_[index];
    const auto given = std::ranges::find_if(examples_, [&](const Draft& each) {
      return !IsAbsent(each.operands[index]);
    });
    if (HasType(arguments_[index], "bool")) choices = {false, true};
    if (HasType(arguments_[index], "ScalarType"))
      choices = {c10::kFloat,  c10::kHalf, c10::kBFloat16,
                 c10::kDouble, c10::kLong, c10::kInt};
    if (given == examples_.end()) return;
    const Operand& operand = given->operands[index];
    if (operand.other.isString()) FindWords(*given, index);
    if (operand.kind == Kind::kNumbers && !operand.numbers.empty())
      FindLists(*given, index);
    if (operand.kind != Kind::kNumber) return;
    const bool is_small = std::abs(operand.numbers[0]) <= 8;
    if (!(pins_numbers_ && is_small) && IsAmount(Space(lab_, *given), {index}))
      return;
    for (const int64_t value :
         {0, 1, 2, 4, 8, 3, -1, -2, -3, -4, 16, 32, 64, 128, 256}) {
      if (!pins_numbers_ || value <= 8) choices.emplace_back(value);
    }
  }

  void AddTensorTraits(const Draft& draft, size_t index,
                       std::vector<Trait>& traits) const {
    const auto add = [&](Trait::Kind kind, const Code& subject,
                         int64_t number) {
      traits.push_back(
          {kind, index, subject, number, Both(absl::StrCat(number))});
    };
    const Operand& operand = draft.operands[index];
    if (operand.kind == Kind::kTensors || operand.kind == Kind::kNumbers)
      add(Trait::Kind::kLength,
          Filled({"len(%)", "%.size()"}, {writer_.Value(index)}),
          std::ssize(operand.tensors) + std::ssize(operand.numbers));
    for (size_t item = 0; item < operand.tensors.size(); ++item) {
      const TensorDraft& tensor = operand.tensors[item];
      const Code name = writer_.Item({index, item});
      if (item == 0 || tensor.rank() != operand.tensors[0].rank())
        add(Trait::Kind::kRank, Filled(Both("%.dim()"), {name}), tensor.rank());
      if (pins_numbers_ && item == 0)
        traits.push_back({Trait::Kind::kValue, index,
                          Filled({"%.dtype", "%.scalar_type()"}, {name}), 0,
                          DtypeCode(tensor.dtype)});
    }
  }

  std::vector<Trait> TraitsOf(const Draft& draft) const {
    std::vector<Trait> traits;
    for (const bool of_tensors : {true, false}) {
      for (size_t i = 0; i < arguments_.size(); ++i) {
        const Operand& operand = draft.operands[i];
        const c10::IValue& value = operand.other;
        if (arguments_[i].type()->str().starts_with("Tensor") != of_tensors ||
            HasType(arguments_[i], "Generator"))
          continue;
        const Code name = Both(writer_.NameOf(i));
        if (IsOptional(arguments_[i]))
          traits.push_back({Trait::Kind::kPresence,
                            i,
                            Filled({"% is not None", "%.has_value()"}, {name}),
                            IsAbsent(operand) ? 0 : 1,
                            {}});
        AddTensorTraits(draft, i, traits);
        const bool is_free =
            !pins_numbers_ &&
            (value.isDouble() || HasType(arguments_[i], "Scalar"));
        if (operand.kind != Kind::kOther || value.isNone() || is_free) continue;
        if (value.isBool() && HasType(arguments_[i], "bool")) {
          traits.push_back({Trait::Kind::kFlag,
                            i,
                            writer_.Value(i),
                            value.toBool() ? 1 : 0,
                            {}});
          continue;
        }
        Code subject = writer_.Value(i);
        if (value.isList()) subject = Filled({"list(%)", "%.vec()"}, {subject});
        if (HasType(arguments_[i], "Scalar")) subject.cpp += ".toDouble()";
        traits.push_back({Trait::Kind::kValue, i, subject,
                          value.isInt() ? value.toInt() : 0,
                          LiteralOf(arguments_[i], value)});
      }
    }
    return traits;
  }

  // Takes the first of these calls that the kernel accepts.
  void Add(const Drafts& drafts) {
    for (const Draft& draft : drafts) {
      std::vector<Trait> traits = TraitsOf(draft);
      if (cases_.size() >= kMostCases ||
          std::ranges::count(cases_, traits, &Case::traits) > 0)
        return;
      if (lab_.Run(draft)) return cases_.push_back({std::move(traits), draft});
    }
  }

  // Another choice may need other sizes to agree, and equal ones mostly do.
  static Drafts WithLevelled(const Draft& draft) {
    Draft level = draft;
    for (const Place place : level.Amounts()) {
      if (!level.IsNumber(place)) level.Set(place, 8);
    }
    return {draft, level};
  }

  void AddNeighbours(const Draft& seed, size_t index) {
    std::vector<Operand> operands;
    for (const Draft& example : examples_)
      operands.push_back(example.operands[index]);
    for (const c10::IValue& choice : choices_[index])
      operands.push_back({.other = choice});
    if (IsOptional(arguments_[index])) operands.emplace_back();
    for (const Operand& operand : operands) {
      Draft draft = seed;
      draft.operands[index] = operand;
      if (draft.style == Style::kGiven) draft.style = Style::kUsual;
      Add(WithLevelled(draft));
    }
  }

  // With one more or one less dimension in front of some tensors, or tensor in
  // a list. Each entry has the ways to try for one such change.
  static std::vector<Drafts> RelativesOf(Draft seed) {
    seed.style = Style::kUsual;
    std::vector<Drafts> relatives;
    const std::vector<Place> all = seed.Tensors();
    const int64_t rank = HighestRank(seed);
    std::vector<Place> highest = all;
    std::erase_if(
        highest, [&](Place place) { return seed.tensor(place).rank() < rank; });
    for (const bool adds : {false, true}) {
      for (size_t i = 0; i < seed.operands.size(); ++i) {
        Draft draft = seed;
        std::vector<TensorDraft>& list = draft.operands[i].tensors;
        if (draft.operands[i].kind != Kind::kTensors || list.empty()) continue;
        list.resize(adds ? list.size() + 1 : list.size() - 1,
                    TensorDraft(list.back()));
        if (!list.empty() && list.size() <= kLongestList)
          relatives.push_back(WithLevelled(draft));
      }
      if (highest.empty() || (adds ? rank >= kHighestRank : rank <= 1))
        continue;
      Drafts& ways = relatives.emplace_back();
      for (const std::vector<Place>& group : {highest, {highest[0]}, all}) {
        Draft& draft = ways.emplace_back(seed);
        for (const Place place : group) {
          std::vector<int64_t>& sizes = draft.tensor(place).sizes;
          if (adds) sizes.insert(sizes.begin(), 3);
          if (!adds && sizes.size() > 1) sizes.erase(sizes.begin());
        }
      }
    }
    return relatives;
  }

  Lab& lab_;
  const Writer writer_;
  const std::vector<c10::Argument>& arguments_;
  Drafts examples_;
  const bool pins_numbers_;
  // For each argument, the values to try besides the examples'.
  std::vector<std::vector<c10::IValue>> choices_;
  std::vector<Case> cases_;
};

}  // namespace

Code LiteralOf(const c10::Argument& argument, const c10::IValue& value) {
  if (value.isNone()) return {"None", "std::nullopt"};
  if (value.isBool())
    return value.toBool() ? Code{"True", "true"} : Code{"False", "false"};
  if (value.isString())
    return Both(absl::StrCat(
        "\"", absl::Utf8SafeCHexEscape(value.toStringRef()), "\""));
  if (value.isDevice())
    return Filled({"torch.device(\"%\")", "at::Device(\"%\")"},
                  {Both(value.toDevice().str())});
  if (HasType(argument, "ScalarType")) return DtypeCode(value.toScalarType());
  if (HasType(argument, "Layout"))
    return {value.toInt() == 0 ? "torch.strided" : "torch.sparse_coo",
            absl::StrCat("at::Layout{", value.toInt(), "}")};
  if (HasType(argument, "MemoryFormat")) {
    constexpr const char* kNames[] = {"contiguous_format", "preserve_format",
                                      "channels_last", "channels_last_3d"};
    return {absl::StrCat("torch.", kNames[value.toInt() % 4]),
            absl::StrCat("at::MemoryFormat{", value.toInt(), "}")};
  }
  if (value.isList()) {
    std::vector<Code> items;
    for (const c10::IValue& item : value.toListRef())
      items.push_back(LiteralOf(argument, item));
    const std::string type = argument.real_type()->str();
    const char* item_type =
        type.starts_with("SymInt")
            ? "c10::SymInt"
            : (type.starts_with("int") ? "int64_t" : "double");
    return Filled({"[%]", absl::StrCat("std::vector<", item_type, ">({%})")},
                  {Joined(items, Both(", "))});
  }
  std::ostringstream text;
  text << value;
  const bool is_endless = value.isDouble() && !std::isfinite(value.toDouble());
  return is_endless
             ? Filled({"float(\"%\")", "std::stod(\"%\")"}, {Both(text.str())})
             : Both(text.str());
}

bool AreOfOneFamily(const Case& a, const Case& b) {
  const auto shapes_of = [](const Case& each) {
    std::map<size_t, std::pair<size_t, int64_t>> shapes;
    for (const Place place : each.seed.Tensors())
      shapes[place.argument] = {place.item, each.seed.tensor(place).rank()};
    return shapes;
  };
  const auto theirs = shapes_of(b);
  return std::ranges::all_of(shapes_of(a), [&](const auto& ours) {
    return !theirs.contains(ours.first) || theirs.at(ours.first) == ours.second;
  });
}

std::vector<Case> FindCases(Lab& lab, std::vector<Draft> examples,
                            bool pins_numbers, size_t& of_examples) {
  return CaseFinder(lab, std::move(examples), pins_numbers).Find(of_examples);
}

}  // namespace faux::internal::derivation
