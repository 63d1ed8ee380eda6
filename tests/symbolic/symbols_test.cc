#include "fake/symbols.h"

#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "ATen/ops/cat.h"
#include "ATen/ops/empty.h"
#include "c10/util/StringUtil.h"
#include "fake/fake_mode.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/matchers.h"

namespace faux {
namespace {

using c10::SymBool;
using c10::SymInt;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> GuardsOf(const Symbols& symbols) {
  std::vector<std::string> texts;
  for (const Guard& guard : symbols.guards()) texts.push_back(c10::str(guard));
  return texts;
}

// An expression, and the same computation on plain numbers.
struct Formula {
  SymInt symbolic;
  std::function<int64_t(const SymbolValues&)> plain;
};

int64_t FloorDiv(int64_t a, int64_t b) { return (a - (((a % b) + b) % b)) / b; }

class RandomFormulas {
 public:
  explicit RandomFormulas(int seed) : random_(seed) {}

  Formula Make(int depth) {
    if (depth == 0 || Below(6) == 0) {
      if (const int64_t number = Below(14) - 4; Below(3) == 0) {
        return {number, [=](const SymbolValues&) { return number; }};
      }
      const int64_t index = Below(3);
      return {leaves_[index], [=](const SymbolValues& values) {
                return values.at(std::string(1, "abc"[index]));
              }};
    }
    const Formula x = Make(depth - 1);
    const Formula y = Make(depth - 1);
    const auto joined = [&](const SymInt& symbolic, auto plain) -> Formula {
      return {symbolic, [=](const SymbolValues& values) {
                return plain(x.plain(values), y.plain(values));
              }};
    };
    // A plain SymInt rounds towards zero, so the dividend must be a node.
    const SymInt dividend = x.symbolic + leaves_[0] - leaves_[0];
    const int64_t by = 1 + Below(6);
    const SymInt divisor = y.symbolic.max(by);
    const bool divides = !dividend.maybe_as_int();
    switch (Below(divides ? 9 : 5)) {
      case 0:
        return joined(x.symbolic + y.symbolic, std::plus());
      case 1:
        return joined(x.symbolic - y.symbolic, std::minus());
      case 2:
        return joined(x.symbolic * y.symbolic, std::multiplies());
      case 3:
        return joined(x.symbolic.min(y.symbolic),
                      [](int64_t p, int64_t q) { return std::min(p, q); });
      case 4:
        return joined(x.symbolic.max(y.symbolic),
                      [](int64_t p, int64_t q) { return std::max(p, q); });
      case 5:
        return joined(dividend / by,
                      [=](int64_t p, int64_t) { return FloorDiv(p, by); });
      case 6:
        return joined(dividend % by, [=](int64_t p, int64_t) {
          return p - by * FloorDiv(p, by);
        });
      case 7:
        return joined(dividend / divisor, [=](int64_t p, int64_t q) {
          return FloorDiv(p, std::max(q, by));
        });
      default:
        return joined(dividend % divisor, [=](int64_t p, int64_t q) {
          return p - std::max(q, by) * FloorDiv(p, std::max(q, by));
        });
    }
  }

  int64_t Below(int64_t end) { return static_cast<int64_t>(random_() % end); }
  SymbolValues Values() {
    return {{"a", Below(9) - 3}, {"b", Below(7)}, {"c", 1 + Below(12)}};
  }
  const Symbols& symbols() const { return symbols_; }

 private:
  std::mt19937 random_;
  Symbols symbols_;
  SymInt leaves_[3] = {symbols_.New("a", {.min = -3, .max = 5, .hint = 2}),
                       symbols_.New("b", {.min = 0, .hint = 3}),
                       symbols_.New("c", {.hint = 4})};
};

TEST(Expressions, PrintAsAPersonWouldWriteThem) {
  Symbols symbols;
  const SymInt h = symbols.New("h");
  const SymInt w = symbols.New("w");
  const auto text = [](const auto& value) { return c10::str(value); };
  EXPECT_EQ(text((h + 2 - 3) / 2 + 1), "(h + 1)//2");
  EXPECT_EQ(text(((h + 1) / 2 + 1) / 2), "(h + 3)//4");
  EXPECT_EQ(text((w + 1) * h * h * 3 - 2), "3*h**2*w + 3*h**2 - 2");
  EXPECT_EQ(text(5 - 2 * (h / 2)), "5 - 2*(h//2)");
  EXPECT_EQ(text(0 - h / 2), "-(h//2)");
  EXPECT_EQ(text((6 * h + 4) % 4), "2*(h % 2)");
  EXPECT_EQ(text(h / (2 * w)), "h//(2*w)");
  EXPECT_EQ(text(SymInt(5).min(h)), "min(h, 5)");
  EXPECT_EQ(text(h.sym_lt(4) | w.sym_eq(2 * h)), "2*h == w or h <= 3");
  EXPECT_THAT(GuardsOf(symbols), IsEmpty());
}

TEST(Expressions, EqualOnesAreOneNode) {
  Symbols symbols;
  const SymInt h = symbols.New("h");
  const SymInt w = symbols.New("w");
  EXPECT_TRUE(((h + 1) * (w - 1)).is_same(w * h + w - h - 1));
  EXPECT_TRUE(((h + 1) * w * 6 / (2 * h + 2)).is_same(3 * w));
  EXPECT_TRUE(h.max(1).is_same(h));
  EXPECT_EQ((h * w % w).maybe_as_int(), 0);
}

TEST(Expressions, RefuseOverflowAndGrowth) {
  Symbols symbols;
  const SymInt h = symbols.New("h");
  EXPECT_THAT([&] { return h * INT64_MAX * 2; },
              Raises<c10::Error>("overflows"));
  EXPECT_THAT([&] { return h / (h - h); }, Raises<c10::Error>("by zero"));
  EXPECT_THAT(
      [&] {
        const SymInt w = symbols.New("w");
        SymInt grown = h;
        for (int i = 0; i < 100; ++i) grown = (grown + 1) / w + grown % 7;
      },
      Raises<c10::Error>("limit"));
}

TEST(Prover, HasThreeAnswers) {
  Symbols symbols;
  const SymInt b = symbols.New("b", {.max = 64, .hint = 2});
  const SymInt s = symbols.New("s", {.min = 0, .hint = 3});
  EXPECT_EQ(Prove((b * s).sym_ge(s)), true);
  EXPECT_EQ(Prove((2 * (s / 2) + s % 2).sym_eq(s)), true);
  EXPECT_EQ(Prove(s.min(b).sym_le(64)), true);
  EXPECT_EQ(Prove((2 * s).sym_eq(2 * b + 1)), false);
  EXPECT_EQ(Prove((s / 2).sym_gt(s)), false);
  EXPECT_EQ(Prove(s.sym_gt(b)), std::nullopt);
  EXPECT_THAT(GuardsOf(symbols), IsEmpty());
  Assert((s % 3).sym_eq(0));
  EXPECT_EQ(Prove((3 * (s / 3) * b).sym_eq(s * b)), true);
}

// Branches leave guards, and what is built or proven afterwards relies on them.
TEST(Prover, AgreesWithSubstitution) {
  int64_t proofs = 0;
  for (int seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    RandomFormulas random(seed);
    for (int round = 0; round < 4; ++round) {
      const Formula x = random.Make(3);
      const Formula y = random.Make(2);
      const bool equality = random.Below(2) == 0;
      const SymBool condition = equality ? x.symbolic.sym_eq(y.symbolic)
                                         : x.symbolic.sym_le(y.symbolic);
      const std::optional<bool> proven = Prove(condition);
      const auto holds = [&](const SymbolValues& values) {
        return equality ? x.plain(values) == y.plain(values)
                        : x.plain(values) <= y.plain(values);
      };
      for (int draw = 0; draw < 20; ++draw) {
        const SymbolValues values = random.Values();
        if (!random.symbols().Admit(values)) continue;
        ASSERT_EQ(Evaluate(x.symbolic, values), x.plain(values)) << x.symbolic;
        ASSERT_EQ(Evaluate(condition, values), holds(values)) << condition;
        ASSERT_EQ(proven.value_or(holds(values)), holds(values)) << condition;
        proofs += proven ? 1 : 0;
      }
      const SymbolValues hints = {{"a", 2}, {"b", 3}, {"c", 4}};
      ASSERT_EQ(condition.guard_bool(__FILE__, __LINE__), holds(hints));
      ASSERT_TRUE(random.symbols().Admit(hints));
    }
  }
  EXPECT_GT(proofs, 1000);
}

TEST(Symbols, RefuseBadDeclarationsAndMixing) {
  Symbols symbols;
  const SymInt h = symbols.New("h");
  EXPECT_THAT([&] { symbols.New("h"); },
              Raises<c10::Error>("already a symbol named h"));
  EXPECT_THAT([&] { symbols.New("2 h"); },
              Raises<c10::Error>("cannot name a symbol"));
  EXPECT_THAT([&] { symbols.New("w", {.min = 3, .max = 2}); },
              Raises<c10::Error>("empty range"));
  EXPECT_THAT([&] { symbols.New("w", {.hint = 0}); },
              Raises<c10::Error>("outside its range [1, inf]"));
  EXPECT_THAT([&] { return h + Symbols().New("w"); },
              Raises<c10::Error>("another set"));
  EXPECT_THAT([&] { Evaluate(h, {}); },
              Raises<c10::Error>("no value is given for h"));
  EXPECT_THAT([&] { Assert(h.sym_lt(0)); }, Raises<c10::Error>("is false"));
}

TEST(Guards, AreLeftOnlyByBranchesThatMatter) {
  Symbols symbols;
  const SymInt n = symbols.New("n", {.hint = 6});
  const SymInt m = symbols.New("m", {.hint = 6});
  const FakeMode mode;
  const at::Tensor x = at::empty_symint({n, 4});
  at::cat({x.t().mm(x.relu().add(x)), x}).sum(1);
  EXPECT_THAT(GuardsOf(symbols), IsEmpty());
  EXPECT_EQ(x.squeeze(0).dim(), 2);
  EXPECT_EQ(c10::str(x.view({-1, 8}).sym_size(0)), "n//2");
  x.t().mm(at::empty_symint({m, 2}));
  EXPECT_THAT(GuardsOf(symbols),
              ElementsAre("n != 1 (branch in aten::squeeze.dim)",
                          "n % 2 == 0 (branch in aten::view)",
                          "n == m (branch in aten::mm)"));
  EXPECT_TRUE(symbols.Admit({{"n", 10}, {"m", 10}}));
  EXPECT_FALSE(symbols.Admit({{"n", 9}, {"m", 9}}));
  EXPECT_FALSE(Evaluate(symbols.guards()[2].condition, {{"n", 2}, {"m", 4}}));
}

TEST(Guards, RecordThatPlainSizesWereRead) {
  Symbols symbols;
  const FakeMode mode;
  const at::Tensor x =
      at::empty_symint({symbols.New("n", {.hint = 6}), symbols.New("m")});
  EXPECT_EQ(x.size(0), 6);
  EXPECT_THAT(GuardsOf(symbols), ElementsAre("n == 6 (branch)"));
  EXPECT_THAT([&] { x.size(1); }, Raises<DataDependentError>("with no hint"));
}

TEST(Unknowns, SayWhereTheyCameFromAndWhatToAssert) {
  const Symbols symbols;
  const FakeMode mode({.symbols = &symbols});
  const at::Tensor found = at::empty({3, 4}).nonzero();
  EXPECT_THAT([&] { found.squeeze(0); },
              Raises<DataDependentError>(
                  "cannot decide whether u0 != 1",
                  "u0 lies in [0, 12] and depends on values in aten::nonzero",
                  "assert u0 != 1 or u0 == 1"));
  Assert(found.sym_size(0).sym_ge(2));
  EXPECT_EQ(found.squeeze(0).dim(), 2);
}

TEST(Unknowns, AssertWhatTheRealCallNeeds) {
  const Symbols symbols;
  const FakeMode mode({.symbols = &symbols});
  const at::Tensor x = at::empty({9});
  const at::Tensor chosen = x.masked_select(x.gt(0));
  EXPECT_EQ(chosen.add(at::empty({5})).size(0), 5);
  EXPECT_THAT(GuardsOf(symbols),
              ElementsAre(HasSubstr("(assertion in aten::add.Tensor)")));
  for (int64_t count = 0; count <= 9; ++count) {
    EXPECT_EQ(symbols.Admit({{"u0", count}}), count == 1 || count == 5)
        << count;
  }
}

TEST(Symbols, AreOutlivedByTheirTensorsAndSharedByThreads) {
  at::Tensor x;
  {
    Symbols symbols;
    const FakeMode mode;
    x = at::empty_symint({symbols.New("n", {.hint = 3}), 4});
  }
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int times = 2; times < 6; ++times) {
    threads.emplace_back([=] {
      for (int i = 0; i < 50; ++i) {
        EXPECT_EQ(c10::str(x.repeat({times, 1}).sym_size(0)),
                  c10::str(times, "*n"));
      }
    });
  }
}

TEST(Symbols, RollBackTakesBackGuardsAndWhatTheyProved) {
  Symbols symbols;
  const SymInt n = symbols.New("n", {.hint = 8});
  Assert(n.sym_ge(4));
  const Symbols::Checkpoint before = symbols.Save();
  Assert(n.sym_eq(8));
  EXPECT_EQ(BoundsOf(2 * n).max, 16);
  symbols.RollBack(before);
  EXPECT_EQ(symbols.guards().size(), 1);
  EXPECT_EQ(BoundsOf(2 * n).min, 8);
  EXPECT_EQ(BoundsOf(2 * n).max, std::nullopt);
}

TEST(Symbols, ASizeIsATree) {
  Symbols symbols;
  const SymInt n = symbols.New("n");
  const SizeTree tree = TreeOf(n / 2);
  ASSERT_EQ(tree.op, "//");
  EXPECT_EQ(tree.operands[0].name, "n");
  EXPECT_EQ(std::get<int64_t>(tree.operands[1].value), 2);
  EXPECT_EQ(c10::str(Substitute(n / 2, {{"n", 2 * n}})), "n");
}

}  // namespace
}  // namespace faux
