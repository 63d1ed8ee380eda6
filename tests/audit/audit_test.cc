// The C++ face of audits and of the checks of rewrites. The tests in Python go
// through each kind of fault.

#include "crossref/audit.h"

#include <cstdlib>
#include <string>
#include <vector>

#include "ATen/Context.h"
#include "ATen/TensorOperators.h"
#include "ATen/core/dispatch/Dispatcher.h"
#include "ATen/ops/empty_like.h"
#include "ATen/ops/linspace.h"
#include "ATen/ops/silu.h"
#include "crossref/bisector.h"
#include "crossref/check_model.h"
#include "crossref/decomposition_mode.h"
#include "crossref/matchers.h"
#include "gtest/gtest.h"
#include "tests/matchers.h"
#include "torch/library.h"

namespace faux {

namespace {

using at::Tensor;
using testing::ElementsAre;
using testing::Not;

Tensor Ramp() { return at::linspace(-2, 2, 6).view({2, 3}); }

Tensor Copy(const Tensor& x, double /*unused*/) { return x.clone(); }

Tensor Contiguous(const Tensor& x, double /*unused*/) {
  return x.new_empty_symint(x.sym_sizes());
}

void ReturnNothing(const c10::OperatorHandle& /*op*/,
                   torch::jit::Stack* stack) {
  stack->clear();
}

Tensor ReadRawData(const Tensor& x, double /*unused*/) {
  const Tensor total = x.sum().to(at::kComplexDouble);
  return x * (total.const_data_ptr() != nullptr);
}

Tensor CrashIfScalar(const Tensor& x, double /*unused*/) {
  if (x.dim() == 0) std::abort();
  return x.clone();
}

TORCH_LIBRARY(audit_test, library) {
  for (const std::string name : {"right", "strides", "nothing"}) {
    library.def((name + "(Tensor x, float unused=1.0) -> Tensor").c_str());
    library.impl(name.c_str(), c10::DispatchKey::CPU, Copy);
  }
  library.impl("right", c10::DispatchKey::Meta, Copy);
  library.impl("strides", c10::DispatchKey::Meta, Contiguous);
  library.impl("nothing", c10::DispatchKey::Meta,
               torch::CppFunction::makeFromBoxedFunction<ReturnNothing>());
  library.def("raw(Tensor x, float unused=1.0) -> Tensor", ReadRawData);
  library.def("fragile(Tensor x, float unused=1.0) -> Tensor");
  library.impl("fragile", c10::DispatchKey::CPU, CrashIfScalar);
  library.impl("fragile", c10::DispatchKey::CUDA, CrashIfScalar);
  library.impl("fragile", c10::DispatchKey::Meta, Copy);
}

TEST(AuditTest, FindsFaultsWithEitherSubject) {
  for (const Subject subject : {Subject::kRules, Subject::kMeta}) {
    EXPECT_THAT(Audit("audit_test::right", {Ramp()}, {.subject = subject}),
                IsClean());
    EXPECT_THAT(
        Audit("audit_test::strides", {Ramp(), 2.0}, {.subject = subject}),
        HasFinding("strides"));
    EXPECT_THAT(Audit("audit_test::nothing", {Ramp()}, {.subject = subject}),
                Not(IsClean()));
  }
  EXPECT_THAT(Audit("audit_test::raw", {Ramp()}), HasFinding("data"));
}

TEST(AuditTest, ARuleIsTheSubjectOnlyIfAskedFor) {
  const RuleRegistration rule = RegisterRule("audit_test::right", Contiguous);
  EXPECT_THAT("audit_test::right(float32[2, 3])", Not(PassesAudit()));
  EXPECT_THAT("audit_test::right(float32[2, 3])",
              PassesAudit({.subject = Subject::kMeta}));
}

TEST(AuditTest, TheReproducerIsAStatementThatFails) {
  const Report report = Audit("audit_test::strides", {Ramp(), 2.0});
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(report.findings[0].cpp_reproducer,
            "EXPECT_THAT(faux::AuditCall(R\"(audit_test::strides(float32[2, 2]"
            "{strides=[1, 2]}))\", {.vary = false}), faux::IsClean());");
  EXPECT_THAT(AuditCall(report.findings[0].call, {.vary = false}),
              HasFinding("strides"));
}

TEST(AuditTest, NamesAnExampleThatDoesNotFit) {
  EXPECT_THAT([] { Audit("audit_test::right", {}); },
              Raises<c10::ValueError>("lacks the argument x"));
  EXPECT_THAT([] { Audit("audit_test::right", {Ramp(), 1.0, 2.0}); },
              Raises<c10::ValueError>("too many"));
  EXPECT_THAT([] { Audit("audit_test::right", {Ramp(), "one"}); },
              Raises<c10::ValueError>("unused", "must be of type float"));
}

TEST(AuditTest, SurvivesTheKernelInAForkOrANewProcess) {
  for (const Isolation isolation : {Isolation::kAuto, Isolation::kSpawn}) {
    const Report report =
        Audit("audit_test::fragile", {Ramp()}, {.isolation = isolation});
    ASSERT_EQ(report.findings.size(), 1);
    EXPECT_EQ(report.findings[0].fake, "died: Aborted");
    EXPECT_EQ(report.findings[0].cpp_reproducer,
              "EXPECT_THAT(faux::AuditCall(R\"(audit_test::fragile(float32[]"
              "{values=[-2]}))\", {.vary = false, .strict = true}), "
              "faux::IsClean());");
    EXPECT_GT(report.checked, 50);
  }
  EXPECT_THAT("audit_test::fragile(float32[3])", PassesAudit());
  EXPECT_THAT("audit_test::fragile(float32[3])",
              Not(PassesAudit({.strict = true})));
  EXPECT_THAT("audit_test::fragile(float32[3])",
              PassesAudit({.pin_values = {"x"},
                           .isolation = Isolation::kSpawn,
                           .strict = true}));
}

TEST(AuditTest, SurvivesTheKernelOnAGpu) {
  if (!at::hasCUDA()) GTEST_SKIP() << "it needs a GPU";
  EXPECT_THAT(Audit("audit_test::fragile", {Ramp().cuda()}),
              HasFinding("crash"));
}

TEST(AuditTest, ComparesWithAReference) {
  const auto times = [](double factor) -> AuditOptions {
    return {.reference = [=](const std::vector<c10::IValue>& arguments) {
      return std::vector<c10::IValue>{arguments[0].toTensor() * factor};
    }};
  };
  EXPECT_THAT(Audit("audit_test::right", {Ramp()}, times(1)), IsClean());
  EXPECT_THAT(Audit("audit_test::right", {Ramp()}, times(2)),
              HasFinding("values"));
}

TEST(MatchersTest, NothingCheckedIsNotClean) {
  EXPECT_THAT(Report(), Not(IsClean()));
  const auto sine = [] { Ramp().t().sin(); };
  EXPECT_THAT(sine, PassesCrossRef());
  const RuleRegistration rule = RegisterRule(
      "aten::sin", [](const Tensor& x) { return Contiguous(x, 0); });
  EXPECT_THAT(sine, Not(PassesCrossRef()));
}

DecompositionTable WithWrongSigmoid() {
  DecompositionTable table;
  table.Add("aten::silu", [](const Tensor& x) { return x * x.sigmoid(); })
      .Add("aten::sigmoid", [](const Tensor& x) { return x.tanh(); });
  return table;
}

TEST(DecompositionModeTest, BlamesTheInnermostAndListsWhatIsMissing) {
  const Tensor x = Ramp();
  const DecompositionMode mode(WithWrongSigmoid(),
                               {.keep_going = true, .recurse = true});
  at::silu(x);
  ASSERT_EQ(mode.report().findings.size(), 1);
  EXPECT_EQ(mode.report().findings[0].op, "aten::sigmoid");
  EXPECT_THAT(mode.missing(), ElementsAre("aten::mul.Tensor", "aten::tanh"));
  EXPECT_THAT([] { DecompositionTable().Add("aten::silu", Copy); },
              Raises<c10::Error>("does not fit"));
}

TEST(CheckModelTest, ComparesValuesAndGradients) {
  const auto model = [](Tensor (*function)(const Tensor&)) -> Model {
    return [=](const std::vector<Tensor>& inputs) {
      return std::vector{function(inputs[0])};
    };
  };
  const auto check = [&](Tensor (*candidate)(const Tensor&)) {
    return CheckModel(model(at::silu), model(candidate),
                      {Ramp().requires_grad_()},
                      {.low_precision = at::kBFloat16});
  };
  EXPECT_THAT(check([](const Tensor& x) { return x * x.sigmoid(); }),
              IsClean());
  EXPECT_THAT(check([](const Tensor& x) { return x.relu(); }),
              HasFinding("values"));
  EXPECT_THAT(check([](const Tensor& x) { return x * x.sigmoid().detach(); }),
              HasFinding("gradient"));
}

TEST(BisectorTest, PinsADecompositionOrAPass) {
  const Tensor x = Ramp();
  const Tensor expected = at::silu(x).sigmoid();
  Bisector bisector(WithWrongSigmoid());
  bisector.AddStage("optimizer", {"fuse"});
  EXPECT_EQ(c10::str(bisector.Run(
                [&] { return at::silu(x).sigmoid().allclose(expected); })),
            "stage decompositions, subsystem decomposition, application 1: "
            "aten::sigmoid(float32[2, 3])");
  EXPECT_EQ(c10::str(bisector.Run([&] {
              bisector.Applies("optimizer", "fuse", "first");
              return !bisector.Applies("optimizer", "fuse", "second");
            })),
            "stage optimizer, subsystem fuse, application 1: second");
}

}  // namespace

}  // namespace faux
