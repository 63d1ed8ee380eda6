#include "crossref/crossref_mode.h"

#include <vector>

#include "ATen/ATen.h"
#include "ATen/core/dispatch/Dispatcher.h"
#include "c10/core/InferenceMode.h"
#include "fake/fake_mode.h"
#include "fake/register_rule.h"
#include "gtest/gtest.h"
#include "tests/matchers.h"

namespace faux {
namespace {

using at::Tensor;
using testing::ElementsAre;
using testing::FieldsAre;

RuleRegistration BreakSin() {
  return RegisterRule("aten::sin",
                      [](const Tensor& x) { return x.new_empty({7}); });
}

TEST(CrossRefTest, ChangesNeitherResultsNorRandomStreams) {
  const auto run = [] {
    at::manual_seed(3);
    const Tensor x = at::randn({4, 4}).requires_grad_();
    at::dropout(x.mm(x), 0.5, true).add_(at::rand({4})).sum().backward();
    return at::cat({x.grad().flatten(), at::rand({2})});
  };
  const Tensor expected = run();
  Tensor checked;
  {
    const CrossRefMode mode({.exact = true});
    checked = run();
    EXPECT_GT(mode.report().checked, 10);
    EXPECT_EQ(mode.report().unchecked(), 0);
  }
  EXPECT_TRUE(checked.equal(expected));
}

TEST(CrossRefTest, StopsAtTheFirstMismatch) {
  const RuleRegistration fault = BreakSin();
  const CrossRefMode mode;
  EXPECT_THAT(
      [] { return at::ones({2}).sin(); },
      Raises<MismatchError>("aten::sin (forward)", "sizes of output 0",
                            "real: [2]", "fake: [7]", "aten::sin(float32[2])"));
  EXPECT_EQ(mode.report().findings.size(), 1);
}

TEST(CrossRefTest, CollectsAllMismatches) {
  const RuleRegistration fault = BreakSin();
  const CrossRefMode mode({.keep_going = true});
  EXPECT_EQ(at::zeros({2}).sin().sin().numel(), 2);
  EXPECT_EQ(mode.report().findings.size(), 2);
}

TEST(CrossRefTest, PassesOnAnErrorThatBothSidesRaise) {
  const CrossRefMode mode;
  EXPECT_THROW(at::ones({2}).select(0, 5), c10::IndexError);
  EXPECT_TRUE(mode.report().ok());
}

TEST(CrossRefTest, CountsWhatItCouldNotCheck) {
  const RuleRegistration fault = BreakSin();
  const Tensor x = at::ones({2});
  const Tensor fake = FakeMode().FromTensor(x);
  const CrossRefMode mode({.ignore_op = [](const c10::OperatorHandle& op) {
    return op.schema().name() == "aten::sin";
  }});
  EXPECT_EQ(x.sin().sin().nonzero().size(0), 2);
  EXPECT_TRUE(x.to_mkldnn().is_mkldnn());
  EXPECT_TRUE(IsFake(fake.cos()));
  EXPECT_THAT(mode.report().skipped,
              ElementsAre(FieldsAre("aten::sin", "ignored", 2),
                          FieldsAre("aten::nonzero", "depends on values", 1),
                          FieldsAre("aten::to_mkldnn", "unsupported", 1),
                          FieldsAre("aten::cos", "the inputs are fake", 1)));
  EXPECT_EQ(mode.report().unchecked(), 5);
}

TEST(CrossRefTest, ChecksThePartsOfACompositeInInferenceMode) {
  const RuleRegistration fault = BreakSin();
  const c10::InferenceMode inference;
  const CrossRefMode mode;
  EXPECT_EQ(at::linear(at::ones({2, 3}), at::ones({4, 3})).numel(), 8);
  EXPECT_EQ(mode.report().checked, 4);
  EXPECT_THROW(at::ones({2}).sin(), MismatchError);
}

TEST(CrossRefTest, NestsWithItselfAndWithFakeMode) {
  const CrossRefMode outer;
  {
    const CrossRefMode inner;
    at::ones({2});
    const FakeMode fake;
    EXPECT_TRUE(IsFake(at::ones({2})));
    EXPECT_EQ(inner.report().checked, 1);
  }
  EXPECT_FALSE(IsFake(at::ones({2})));
  EXPECT_EQ(outer.report().checked, 2);
}

}  // namespace
}  // namespace faux
