#include "cli/bazel_test.h"

#include <cstdlib>
#include <fstream>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/system.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {
namespace {

std::optional<std::string> Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

void KeepThisShard(std::vector<Target>& targets) {
  size_t total = 0;
  size_t shard = 0;
  if (!absl::SimpleAtoi(Variable("TEST_TOTAL_SHARDS").value_or(""), &total) ||
      !absl::SimpleAtoi(Variable("TEST_SHARD_INDEX").value_or(""), &shard) ||
      total == 0) {
    return;
  }
  const std::ofstream touched(Variable("TEST_SHARD_STATUS_FILE").value_or(""));
  std::vector<Target> kept;
  for (size_t i = shard; i < targets.size(); i += total)
    kept.push_back(targets[i]);
  targets = std::move(kept);
}

// A filter has patterns with commas between, and `-` before those to
// leave out. Each may match any part of a name.
bool PassesFilter(const std::string& name, std::string_view filter) {
  std::optional<bool> wanted;
  for (std::string_view pattern :
       absl::StrSplit(filter, ',', absl::SkipEmpty())) {
    const bool unwanted = absl::ConsumePrefix(&pattern, "-");
    const bool matches = MatchesPattern(name, absl::StrCat("*", pattern, "*"));
    if (unwanted && matches) return false;
    if (!unwanted) wanted = wanted.value_or(false) || matches;
  }
  return wanted.value_or(true);
}

}  // namespace

void KeepThoseOfThisTest(std::vector<Target>& targets) {
  std::erase_if(targets, [filter = Variable("TESTBRIDGE_TEST_ONLY")](
                             const Target& target) {
    return filter && !PassesFilter(target.op->name(), *filter);
  });
  KeepThisShard(targets);
}

std::optional<std::string> JunitPathOfThisTest() {
  return Variable("XML_OUTPUT_FILE");
}

}  // namespace faux::internal
