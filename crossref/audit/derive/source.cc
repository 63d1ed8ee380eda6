#include "crossref/audit/derive/source.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace faux::internal::derivation {
namespace {

using Codes = std::vector<Code>;
using Cases = std::vector<const SolvedCase*>;

struct Block {
  bool operator==(const Block&) const = default;

  Codes guards;
  Codes lines;
};

void FindDynamic(const std::vector<SizeFormula>& formulas,
                 std::set<int64_t>& numbers) {
  for (const SizeFormula& formula : formulas) {
    if (formula.kind == SizeFormula::Kind::kDynamic)
      numbers.insert(formula.number);
    FindDynamic(formula.parts, numbers);
  }
}

std::string CppTypeOf(const c10::Argument& argument, bool is_return) {
  static const std::map<std::string, std::string> kTypes = {
      {"Tensor", "at::Tensor"},
      {"Tensor[]", "at::TensorList"},
      {"int", "int64_t"},
      {"SymInt", "c10::SymInt"},
      {"int[]", "at::IntArrayRef"},
      {"SymInt[]", "c10::SymIntArrayRef"},
      {"float", "double"},
      {"float[]", "at::ArrayRef<double>"},
      {"bool", "bool"},
      {"str", "std::string_view"}};
  std::string name = argument.real_type()->str();
  const bool is_optional = name.ends_with('?');
  if (is_optional) name.pop_back();
  if (is_return && name == "Tensor[]") return "std::vector<at::Tensor>";
  if (is_optional && name.ends_with("nt[]"))
    return name == "int[]" ? "at::OptionalIntArrayRef"
                           : "at::OptionalSymIntArrayRef";
  std::string type = kTypes.contains(name) ? kTypes.at(name) : "at::" + name;
  if (is_optional) type = "std::optional<" + type + ">";
  const bool is_written = argument.alias_info() != nullptr &&
                          argument.alias_info()->isWrite() &&
                          type == "at::Tensor";
  if (is_written && !is_return) return type + "&";
  return !is_return && (name == "Tensor" || name == "Scalar")
             ? "const " + type + "&"
             : type;
}

class SourceWriter {
 public:
  explicit SourceWriter(const Operator& op)
      : op_(op), schema_(op.schema()), writer_(schema_) {}

  Code Whole(const Cases& cases) {
    const Code body = Joined(Indented(LinesOf(Tree(cases, 0))), Both("\n"));
    Codes parameters;
    for (size_t i = 0; i < schema_.arguments().size(); ++i) {
      const c10::Argument& argument = schema_.arguments()[i];
      const std::string name = writer_.NameOf(i);
      const bool starts_keywords =
          argument.kwarg_only() &&
          (i == 0 || !schema_.arguments()[i - 1].kwarg_only());
      const auto& preset = argument.default_value();
      parameters.push_back(
          {absl::StrCat(
               starts_keywords ? "*, " : "", name,
               preset ? "=" + LiteralOf(argument, *preset).python : ""),
           absl::StrCat(CppTypeOf(argument, false), " ", name)});
    }
    Codes returns;
    for (const c10::Argument& each : schema_.returns())
      returns.push_back(Both(CppTypeOf(each, true)));
    std::string type =
        returns.empty() ? "void" : Joined(returns, Both(", ")).cpp;
    if (returns.size() > 1) type = "std::tuple<" + type + ">";
    const std::pair<std::string, std::string> names =
        absl::StrSplit(op_.name(), "::");
    const std::string function =
        absl::StrReplaceAll(names.second, {{".", "_"}}) + "_meta";
    const Code list = Joined(parameters, Both(", "));
    const std::string python = absl::StrCat(
        "import torch\n\n\n@torch.library.register_fake(\"", op_.name(),
        "\")\ndef _(", list.python, "):\n", body.python, "\n");
    const std::string cpp = absl::StrCat(
        "#include <ATen/ATen.h>\n#include <torch/library.h>\n\n",
        absl::StrContains(body.cpp, "std::set") ? "#include <set>\n\n" : "",
        "static ", type, " ", function, "(", list.cpp, ") {\n", body.cpp,
        "\n}\n\nTORCH_LIBRARY_IMPL(", names.first,
        absl::StrCat(", Meta, m) { m.impl(\"", names.second, "\", ", function,
                     "); }\n"));
    return {absl::StrReplaceAll(python, {{"\n\x01", ""}}),
            is_dynamic_ ? "" : absl::StrReplaceAll(cpp, {{"\n\x01", ""}})};
  }

 private:
  // A line that one language lacks becomes a mark, which goes at the end.
  static Codes Indented(Codes lines) {
    const auto indented = [](const std::string& text,
                             const std::string& indent) {
      return text.empty() || text == "\x01"
                 ? "\x01"
                 : indent + absl::StrReplaceAll(text, {{"\n", "\n" + indent}});
    };
    for (Code& line : lines)
      line = {indented(line.python, "    "), indented(line.cpp, "  ")};
    return lines;
  }

  static Codes LinesOf(const Block& block) {
    Codes lines;
    for (const Code& guard : block.guards) {
      const size_t choices = guard.python.find(" in (");
      const std::string text =
          choices == std::string::npos
              ? "expected " + guard.python
              : "unsupported " + guard.python.substr(0, choices);
      const Code message =
          Both(absl::StrReplaceAll(text, {{"\"", "'"}, {"\\", "\\\\"}}));
      lines.push_back(
          Filled({"torch._check(%, lambda: \"%\")", "TORCH_CHECK(%, \"%\");"},
                 {guard, message}));
    }
    lines.insert(lines.end(), block.lines.begin(), block.lines.end());
    return lines;
  }

  Block Leaf(const CaseAnswer& answer) {
    Block block = {answer.guards, {}};
    std::set<int64_t> dynamic;
    for (const ResultRule& rule : answer.rules)
      FindDynamic(rule.sizes, dynamic);
    for (const int64_t number : dynamic) {
      is_dynamic_ = true;
      block.lines.push_back(
          Filled(Both("% = torch.library.get_ctx().new_dynamic_size()"),
                 {writer_.Of(SizeFormula{.kind = SizeFormula::Kind::kDynamic,
                                         .number = number})}));
    }
    Codes returns;
    for (size_t i = 0; i < schema_.returns().size(); ++i) {
      Codes items;
      for (const ResultRule& rule : answer.rules) {
        if (rule.position == i)
          items.push_back(CodeOf(rule, writer_, block.lines));
      }
      const bool is_list =
          absl::StrContains(schema_.returns()[i].type()->str(), '[');
      returns.push_back(is_list ? Filled({"[%]", "std::vector<at::Tensor>{%}"},
                                         {Joined(items, Both(", "))})
                                : items.at(0));
    }
    if (returns.size() > 1 && Joined(returns, Both(", ")).python.size() > 70) {
      block.lines.push_back({"return (", "return {"});
      for (const Code& each : Indented(returns))
        block.lines.push_back(Filled(Both("%,"), {each}));
      block.lines.push_back({")", "};"});
    } else {
      const Code all =
          returns.empty() ? Code{"None", ""} : Joined(returns, Both(", "));
      block.lines.push_back(
          Filled({"return %", returns.size() > 1 ? "return {%};" : "return %;"},
                 {all}));
    }
    return block;
  }

  // That a trait is one of `traits`. Nothing if it always is.
  std::optional<Code> ConditionOf(const std::vector<Trait>& traits,
                                  const std::vector<Trait>& earlier) const {
    const Trait& first = traits[0];
    if (first.kind == Trait::Kind::kFlag ||
        first.kind == Trait::Kind::kPresence) {
      if (traits.size() == 2) return std::nullopt;
      if (first.number == 1) return first.subject;
      return Code{first.kind == Trait::Kind::kFlag
                      ? "not " + first.subject.python
                      : writer_.NameOf(first.argument) + " is None",
                  "!" + first.subject.cpp};
    }
    const int64_t count = std::ssize(traits);
    const bool is_range = count > 1 &&
                          traits.back().number - first.number == count - 1 &&
                          first.value.python == absl::StrCat(first.number);
    for (const Trait& rank : earlier) {
      if (is_range && rank.kind == Trait::Kind::kRank &&
          count == 2 * rank.number && first.number == -rank.number) {
        return Code{
            Filled(Both("-% <= % < %"),
                   {rank.subject, first.subject, rank.subject})
                .python,
            Filled(Both("-% <= % && % < %"),
                   {rank.subject, first.subject, first.subject, rank.subject})
                .cpp};
      }
    }
    Codes values;
    Codes tests;
    for (const Trait& trait : traits) {
      values.push_back(trait.value);
      tests.push_back(Filled(Both("% == %"), {trait.subject, trait.value}));
    }
    if (count == 1) return tests[0];
    return Code{
        Filled(Both("% in (%)"), {first.subject, Joined(values, Both(", "))})
            .python,
        Joined(tests, Both(" || ")).cpp};
  }

  Block Tree(const Cases& cases, size_t depth) {
    const auto is_leaf = [&](const SolvedCase* each) {
      return each->kind.traits.size() == depth;
    };
    if (const auto leaf = std::ranges::find_if(cases, is_leaf);
        leaf != cases.end())
      return Leaf((*leaf)->answer);
    std::map<Trait, Cases> by_trait;
    for (const SolvedCase* each : cases) {
      if (each->kind.traits[depth].subject ==
          cases[0]->kind.traits[depth].subject)
        by_trait[each->kind.traits[depth]].push_back(each);
    }
    std::vector<std::pair<std::vector<Trait>, Block>> branches;
    std::vector<Trait> all;
    for (const auto& [trait, some] : by_trait) {
      Block block = Tree(some, depth + 1);
      const auto same = std::ranges::find(
          branches, block, &std::pair<std::vector<Trait>, Block>::second);
      (same != branches.end()
           ? *same
           : branches.emplace_back(std::vector<Trait>(), std::move(block)))
          .first.push_back(trait);
      all.push_back(trait);
    }
    const std::vector<Trait> earlier(
        cases[0]->kind.traits.begin(),
        cases[0]->kind.traits.begin() + static_cast<int64_t>(depth));
    Block whole;
    if (const std::optional<Code> condition = ConditionOf(all, earlier))
      whole.guards.push_back(*condition);
    // A guard may rest on those before it, so only the first ones move out.
    const auto starts_alike = [&](const auto& branch) {
      return !branch.second.guards.empty() &&
             branch.second.guards[0] == branches[0].second.guards[0];
    };
    while (!branches[0].second.guards.empty() &&
           std::ranges::all_of(branches, starts_alike)) {
      whole.guards.push_back(branches[0].second.guards[0]);
      for (auto& [traits, block] : branches)
        block.guards.erase(block.guards.begin());
    }
    for (const auto& [traits, block] : branches) {
      const bool is_last = &block == &branches.back().second;
      if (!is_last)
        whole.lines.push_back(
            Filled({"if %:", "if (%) {"}, {*ConditionOf(traits, earlier)}));
      for (const Code& line :
           is_last ? LinesOf(block) : Indented(LinesOf(block)))
        whole.lines.push_back(line);
      if (!is_last) whole.lines.push_back({"", "}"});
    }
    return whole;
  }

  const Operator& op_;
  const c10::FunctionSchema& schema_;
  const Writer writer_;
  bool is_dynamic_ = false;
};

}  // namespace

Code SourceOf(const Operator& op, const std::vector<SolvedCase>& cases) {
  Cases all;
  for (const SolvedCase& each : cases) all.push_back(&each);
  return SourceWriter(op).Whole(all);
}

}  // namespace faux::internal::derivation
