// The readers of inputs, expressions and graphs: spellings, refusals, and
// seeded fuzzing, in which any outcome but a crash or a hang is right.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "c10/util/StringUtil.h"
#include "fake/internal/embedding.h"
#include "frontend/internal/input_text.h"
#include "frontend/internal/propagate.h"
#include "frontend/internal/read_program.h"
#include "frontend/internal/report.h"
#include "frontend/internal/sympy_text.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace faux::internal {
namespace {

using testing::HasSubstr;
using Texts = std::vector<std::string_view>;

const std::string& ModelJson() {
  static const std::string kText = ReadText("tests/frontend/model.json");
  return kText;
}

// The model takes x[rows, 4] and y[2*rows + 1], with 3 to 50 rows.
std::string InputsGiven(const Texts& texts) {
  static const auto kProgram = ReadProgram(ModelJson());
  const Result<std::string> result = Caught([&] {
    PropagateOptions options;
    for (const std::string_view text : texts)
      options.inputs.push_back(ParseInput(*kProgram, text));
    std::string inputs;
    for (const GraphValue& value : Propagate(*kProgram, options).values) {
      if (value.op == "input") inputs += c10::str(value.value);
    }
    return inputs;
  });
  return result.ok() ? *result : result.error().message;
}

TEST(Inputs, TakeTheSpellingsThatPeopleType) {
  for (const std::string_view text :
       {"x=7x4", "x=7,4", "x=[7, 4]", "x=(7, 4)", " x = 7 x 4 ", "x=7X4",
        "x=7×4", "x=7*4", "x=7 4", "x=torch.Size([7, 4])", "x=7x_", "x=7,-1",
        "x=7x4:fp32", "x=7x4xf32", "x=float32[7, 4]", "y=15", "y=(15,)"}) {
    EXPECT_EQ(InputsGiven({text}), "float32[7, 4]float32[15]") << text;
  }
  for (const std::string_view text :
       {"y=fp16", "y=torch.float16", "y=_,half", "y=?xf16"}) {
    EXPECT_EQ(InputsGiven({"x=3x4", text}), "float32[3, 4]float16[7]") << text;
  }
  for (const std::string name : {"batch", "ctx", "max_len", "x", "n2"}) {
    EXPECT_EQ(
        InputsGiven({"x=" + name + "x4"}),
        absl::StrReplaceAll("float32[$, 4]float32[2*$ + 1]", {{"$", name}}));
  }
}

TEST(Inputs, NameTheirTrouble) {
  const std::pair<Texts, const char*> cases[] = {
      {{"7x4"}, "NAME=SIZES"},
      {{"z=7x4"}, "no input named 'z'. The inputs are x["},
      {{"x="}, "no sizes and no dtype"},
      {{"x=7x"}, "a size is missing"},
      {{"x=7,,4"}, "a size is missing"},
      {{"x=[7, 4"}, "bracket"},
      {{"x=7.5x4"}, "'7.5' is not a whole number"},
      {{"x=7x4:fp17"}, "'fp17' is not a dtype"},
      {{"x=99999999999999999999x4"}, "64 bits"},
      {{"x=7x4x1"}, "x has 2 dimensions"},
      {{"x=7x5"},
       "dimension 1 of x is 5, but was exported with the fixed size 4"},
      {{"x=rowsxcolumns"}, "dimension 1 of x is columns"},
      {{"x=2x4"}, "dimension 0 of x is 2, outside the declared range [3, 50]"},
      {{"x=-7x4"}, "outside the declared range"},
      {{"y=103"}, "outside the declared range"},
      {{"y=8"}, "dimension 0 of y is 8, but was declared as 2*"},
      {{"x=7x4", "y=9"}, "dimension 0 of y is 9, but was declared equal to"}};
  for (const auto& [texts, trouble] : cases)
    EXPECT_THAT(InputsGiven(texts), HasSubstr(trouble));
}

TEST(SympyText, IsReadIntoCanonicalForm) {
  Program program;
  SympyReader reader(program);
  EXPECT_EQ(ToString(reader.Read("Add(FloorDiv(Add(Symbol('h', integer=True), "
                                 "Integer(-1)), Integer(2)), Integer(1))")),
            "(h + 1)//2");
  EXPECT_EQ(
      ToString(reader.Read(
          "FloorToInt(Mul(Float('1.5', precision=53), ToFloat(Symbol('h'))))")),
      "h + h//2");
  EXPECT_EQ(reader.Read("Add(Novel(Symbol('h')), Integer(1))"), nullptr);
  EXPECT_THROW(reader.Read("Add(Integer(1), "), c10::ValueError);
}

class Mutator {
 public:
  // FAUX_FUZZ_ROUNDS multiplies the rounds.
  static int Rounds(int usual) {
    const char* factor = std::getenv("FAUX_FUZZ_ROUNDS");
    return usual * (factor != nullptr ? std::stoi(factor) : 1);
  }

  // Each edit replaces a word, so that most results get past the syntax.
  std::string Mutated(std::string text) {
    constexpr std::string_view kWords[] = {"0",
                                           "1",
                                           "-1",
                                           "3",
                                           "64",
                                           "9223372036854775807",
                                           "-9223372036854775808",
                                           "1e99",
                                           "null",
                                           "true",
                                           "[]",
                                           "{}",
                                           "Pow",
                                           "Mod",
                                           "(",
                                           "x",
                                           "",
                                           "\xff"};
    for (size_t edits = 1 + random_() % 2; edits > 0 && !text.empty();
         --edits) {
      const std::string_view word = WordOf(text);
      const bool is_number = word.find_first_not_of("0123456789") == word.npos;
      const std::string other(
          random_() % 3 == 0 || is_number
              ? kWords[random_() % (is_number ? 7 : std::size(kWords))]
              : WordOf(text));
      text.replace(word.data() - text.data(), word.size(), other);
    }
    return text;
  }

 private:
  std::string_view WordOf(std::string_view text) {
    constexpr std::string_view kBetween = "\"{}[](),: =\n";
    const size_t place = random_() % text.size();
    const size_t first = text.find_last_of(kBetween, place) + 1;
    return text.substr(first, text.find_first_of(kBetween, first) - first);
  }

  std::mt19937 random_{0};  // NOLINT(bugprone-random-generator-seed)
};

TEST(Fuzz, Inputs) {
  Mutator mutator;
  int accepted = 0;
  for (int round = 0; round < Mutator::Rounds(500); ++round) {
    accepted += InputsGiven({mutator.Mutated("x=[7, 4]:fp32"),
                             mutator.Mutated("y=15xf32")})
                        .starts_with("float")
                    ? 1
                    : 0;
  }
  EXPECT_GT(accepted, 0);
}

TEST(Fuzz, Expressions) {
  Mutator mutator;
  int accepted = 0;
  for (int round = 0; round < Mutator::Rounds(5000); ++round) {
    Program program;
    const std::string text = mutator.Mutated(
        "Max(Mod(Pow(Add(Symbol('a', integer=True), Integer(1)), Integer(3)), "
        "Integer(4)), "
        "FloorDiv(TruncToInt(Mul(Float('1.5'), Symbol('a'))), Mul(Integer(2), "
        "Symbol('a'))))");
    accepted +=
        Caught([&] { return SympyReader(program).Read(text); }).ok() ? 1 : 0;
  }
  EXPECT_GT(accepted, 500);
}

TEST(Fuzz, Graphs) {
  Mutator mutator;
  int accepted = 0;
  for (int round = 0; round < Mutator::Rounds(1500); ++round) {
    const std::string json = mutator.Mutated(ModelJson());
    const Result<std::string> result = Caught([&] {
      const auto program = ReadProgram(json);
      const Propagation run =
          Propagate(*program, {.backward = round % 2 == 0, .check = true});
      return JsonOf(run, /*checked=*/true) + TableOfValues(run);
    });
    accepted += result.ok() ? 1 : 0;
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace faux::internal
