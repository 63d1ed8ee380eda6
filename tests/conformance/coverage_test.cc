// Every rule is reached, with a call that the real kernel accepts, by a sample
// on the CPU or in a trace from a GPU.

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "base/release.h"
#include "crossref/internal/trace.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/operator.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "meta_kernels/core/registry.h"
#include "tests/conformance/run_sample.h"
#include "tests/conformance/sample.h"

namespace faux::internal {
namespace {

using std::filesystem::directory_iterator;

void AddAcceptedOperators(const Trace& trace, std::set<std::string>& names) {
  for (const std::string& line : trace.lines) {
    if (absl::StrContains(line, "\traises ")) continue;
    names.insert(line.substr(0, line.find('(')));
  }
}

std::set<const Rule*> ReachedRules() {
  std::set<std::string> names;
  for (const auto& file : directory_iterator("tests/conformance/traces")) {
    AddAcceptedOperators(ReadTrace(file.path()), names);
  }
  for (const auto& file : directory_iterator("tests/conformance/samples")) {
    for (Sample& sample : ReadSamples(file.path())) {
      if (sample.only_on == c10::kCUDA) continue;
      sample.left_out.insert({"dtypes", "layouts", "mixed"});
      const SampleResult result = RunSample(sample, c10::kCPU, /*record=*/true,
                                            [](const std::string& /*call*/) {});
      AddAcceptedOperators(result.trace, names);
    }
  }
  std::set<const Rule*> rules;
  for (const Operator* op : AllOperators()) {
    if (names.contains(op->name())) rules.insert(op->plan().rule);
  }
  return rules;
}

TEST(CoverageTest, EveryRuleHasASample) {
  const std::set<const Rule*> reached = ReachedRules();
  std::vector<std::string_view> missed;
  for (const Rule* rule : AllRules()) {
    if (!reached.contains(rule)) missed.push_back(rule->name);
  }
  EXPECT_THAT(missed, testing::IsEmpty()) << c10::Join(" ", missed);
}

TEST(CoverageTest, EveryCompositeNamesOneOfLibTorchs) {
  ASSERT_THAT(AllComposites(), testing::Not(testing::IsEmpty()));
  for (const Rule* composite : AllComposites()) {
    EXPECT_EQ(FindOperator(composite->name).plan().composite, composite)
        << composite->name;
  }
}

// Later releases drop some operators, and have no use for their records.
TEST(CoverageTest, EveryDescriptionNamesAnOperator) {
  if (release::kMinor > 11) GTEST_SKIP();
  ASSERT_THAT(AllDescribed(), testing::Not(testing::IsEmpty()));
  for (const std::string_view name : AllDescribed()) {
    EXPECT_FALSE(OverloadsOf(c10::str("aten::", name)).empty()) << name;
  }
}

TEST(CoverageTest, EverySubstituteHasCodeAndAnOperator) {
  ASSERT_THAT(AllReplaced(), testing::Not(testing::IsEmpty()));
  for (const std::string_view name : AllReplaced()) {
    const auto [on_fakes, on_symbols] = FindOperator(name).substitutes();
    EXPECT_TRUE(on_fakes != nullptr || on_symbols != nullptr) << name;
  }
}

TEST(CoverageTest, EveryRuleNamesAnOperator) {
  for (const Rule* rule : AllRules()) {
    EXPECT_EQ(FindOperator(rule->name).plan().rule, rule) << rule->name;
  }
}

}  // namespace
}  // namespace faux::internal
