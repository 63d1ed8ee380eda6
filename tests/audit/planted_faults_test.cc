// Each of CrossRef's checks catches a faulty rule, and is silent without it.

#include <functional>
#include <string>
#include <vector>

#include "ATen/ATen.h"
#include "crossref/crossref_mode.h"
#include "fake/register_rule.h"
#include "gtest/gtest.h"
#include "tests/matchers.h"

namespace faux {
namespace {

using at::Tensor;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Report Check(const std::function<void()>& run, CrossRefOptions options = {}) {
  options.keep_going = true;
  const CrossRefMode mode(options);
  try {
    run();
  } catch (const c10::IndexError&) {  // NOLINT(bugprone-empty-catch)
    // The real kernel's error, which some of these tests ask for.
  }
  return mode.report();
}

// The findings, as "subject: field", with `rule` in place of the right one.
template <typename Rule>
std::vector<std::string> Found(const char* op, Rule rule,
                               const std::function<void()>& run,
                               const CrossRefOptions& options = {}) {
  EXPECT_TRUE(Check(run, options).ok());
  const RuleRegistration fault = RegisterRule(op, rule);
  std::vector<std::string> found;
  for (const Finding& finding : Check(run, options).findings) {
    found.push_back(finding.subject + ": " + finding.field);
  }
  return found;
}

using Unary = Tensor (*)(const Tensor&);

std::vector<std::string> FoundInSin(Unary rule,
                                    const CrossRefOptions& options = {}) {
  const Tensor x = at::ones({2, 1, 3}, at::kComplexFloat);
  return Found("aten::sin", rule, [&] { x.sin(); }, options);
}

TEST(PlantedFaultTest, EachFieldOfAnOutput) {
  const std::pair<std::string, Unary> faults[] = {
      {"sizes", [](const Tensor& x) { return x.new_empty({6}); }},
      {"strides",
       [](const Tensor& x) {
         return x.new_empty_strided(x.sizes(), {1, 1, 2});
       }},
      {"offset",
       [](const Tensor& x) { return x.new_empty({3, 1, 3}).slice(0, 1); }},
      {"dtype", [](const Tensor& x) { return x.to(at::kComplexDouble); }},
      {"device", [](const Tensor& x) { return x.to(at::kCUDA); }},
      {"conj", [](const Tensor& x) { return x.sin().conj(); }},
      {"neg", [](const Tensor& x) { return at::_neg_view(x.sin()); }},
      {"requires_grad",
       [](const Tensor& x) { return Tensor(x.sin().set_requires_grad(true)); }},
      {"aliasing", [](const Tensor& x) { return x.alias(); }},
      {"kind", [](const Tensor&) { return Tensor(); }},
  };
  for (const auto& [field, rule] : faults) {
    EXPECT_THAT(FoundInSin(rule), ElementsAre("output 0: " + field));
  }
}

TEST(PlantedFaultTest, TheExactLevelSeesMore) {
  const Unary idle_stride = [](const Tensor& x) {
    return x.new_empty_strided(x.sizes(), {3, 99, 1});
  };
  const Unary spare_room = [](const Tensor& x) {
    return x.new_empty({3, 1, 3}).slice(0, 0, 2);
  };
  EXPECT_THAT(FoundInSin(idle_stride), IsEmpty());
  EXPECT_THAT(FoundInSin(spare_room), IsEmpty());
  EXPECT_THAT(FoundInSin(idle_stride, {.exact = true}),
              ElementsAre("output 0: strides"));
  EXPECT_THAT(FoundInSin(spare_room, {.exact = true}),
              ElementsAre("output 0: storage_bytes"));
}

TEST(PlantedFaultTest, SwitchesTurnTheirCheckOff) {
  const Unary transposed = [](const Tensor& x) {
    return x.new_empty_strided(x.sizes(), {1, 1, 2});
  };
  const Unary view = [](const Tensor& x) { return x.alias(); };
  EXPECT_THAT(FoundInSin(transposed, {.check_strides = false}), IsEmpty());
  EXPECT_THAT(FoundInSin(view, {.check_aliasing = false}), IsEmpty());
  EXPECT_THAT(FoundInSin(view, {.check_strides = false}),
              ElementsAre("output 0: aliasing"));
}

TEST(PlantedFaultTest, ACopyWhereTheRealKernelReturnsAView) {
  EXPECT_THAT(Found(
                  "aten::alias", [](const Tensor& x) { return x.clone(); },
                  [] { at::ones({2}).alias(); }),
              ElementsAre("output 0: aliasing"));
}

TEST(PlantedFaultTest, TheInputItselfWhereTheRealKernelReturnsAView) {
  EXPECT_THAT(Found(
                  "aten::alias", [](const Tensor& x) { return x; },
                  [] { at::ones({2}).alias(); }),
              ElementsAre("output 0: identity"));
}

TEST(PlantedFaultTest, OutputsThatShareAStorage) {
  const auto rule = [](const Tensor& x, std::optional<int64_t>, bool) {
    const Tensor both = x.new_empty({});
    return std::tuple(both, both.alias());
  };
  EXPECT_THAT(Found("aten::aminmax", rule, [] { at::ones({2}).aminmax(); }),
              ElementsAre("output 1: aliasing"));
}

TEST(PlantedFaultTest, TheNumberOfOutputs) {
  const auto rule = [](const Tensor& x, int64_t) { return std::vector{x[0]}; };
  EXPECT_THAT(Found("aten::unbind.int", rule, [] { at::ones({2}).unbind(); }),
              ElementsAre("call: outputs"));
}

TEST(PlantedFaultTest, AValueThatIsNoTensor) {
  const auto rule = [](const Tensor&, const Tensor&) { return false; };
  const Tensor x = at::ones({2});
  EXPECT_THAT(Found("aten::is_set_to", rule, [&] { x.is_set_to(x); }),
              ElementsAre("output 0: value"));
}

TEST(PlantedFaultTest, AChangedInput) {
  EXPECT_THAT(FoundInSin([](const Tensor& x) {
                Tensor result = x.sin();
                x.squeeze_();
                return result;
              }),
              ElementsAre("input self: sizes"));
  EXPECT_THAT(
      FoundInSin([](const Tensor& x) { return x.set_(x.clone()).sin(); }),
      ElementsAre("input self: aliasing"));
}

TEST(PlantedFaultTest, OnlyOneSideRaises) {
  EXPECT_THAT(FoundInSin([](const Tensor& x) { return x[9]; }),
              ElementsAre("call: error"));
  const auto lenient = [](const Tensor& x, int64_t) { return x.alias(); };
  const auto invalid = [] { at::ones({2}).unsqueeze(9); };
  EXPECT_THAT(Found("aten::unsqueeze", lenient, invalid),
              ElementsAre("call: error"));
}

TEST(PlantedFaultTest, TheTypeOfAnError) {
  const auto rule = [](const Tensor& x, int64_t) { return x.view({7}); };
  const auto invalid = [] { at::ones({2}).unsqueeze(9); };
  EXPECT_THAT(Found("aten::unsqueeze", rule, invalid), IsEmpty());
  EXPECT_THAT(Found("aten::unsqueeze", rule, invalid, {.exact = true}),
              ElementsAre("call: error"));
}

TEST(PlantedFaultTest, ABiasGradientThatAliasesTheIncomingGradient) {
  const RuleRegistration fault = RegisterRule(
      "aten::native_layer_norm_backward",
      [](const Tensor& grad_out, const Tensor& input, c10::SymIntArrayRef,
         const Tensor&, const Tensor&, const std::optional<Tensor>& weight,
         const std::optional<Tensor>&, std::array<bool, 3>) {
        return std::tuple(input.clone(), weight->clone(), grad_out.alias());
      });
  const Report report = Check([] {
    const auto leaf = [] { return at::ones({4}).requires_grad_(); };
    at::layer_norm(leaf(), {4}, leaf(), leaf()).backward(at::ones({4}));
  });
  ASSERT_EQ(report.findings.size(), 1);
  const Finding& finding = report.findings[0];
  EXPECT_EQ(finding.op, "aten::native_layer_norm_backward");
  EXPECT_EQ(finding.phase, Phase::kBackward);
  EXPECT_EQ(finding.subject, "output 2");
  EXPECT_EQ(finding.real, "has its own storage");
  EXPECT_EQ(finding.fake, "shares storage with input grad_out");
  EXPECT_THAT(finding.call,
              HasSubstr("(float32[4], float32[4]{requires_grad}, [4]"));
}

}  // namespace
}  // namespace faux
