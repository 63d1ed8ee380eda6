// What Bazel asks of a test, through its environment.

#ifndef FAUX_CLI_BAZEL_TEST_H_
#define FAUX_CLI_BAZEL_TEST_H_

#include <optional>
#include <string>
#include <vector>

#include "crossref/audit/suite/targets.h"

namespace faux::internal {

// Keeps those that --test_filter and the shard ask for.
void KeepThoseOfThisTest(std::vector<Target>& targets);

std::optional<std::string> JunitPathOfThisTest();

}  // namespace faux::internal

#endif  // FAUX_CLI_BAZEL_TEST_H_
