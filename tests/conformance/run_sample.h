// Runs a sample and its variations under CrossRef, at the exact level.

#ifndef FAUX_TESTS_CONFORMANCE_RUN_SAMPLE_H_
#define FAUX_TESTS_CONFORMANCE_RUN_SAMPLE_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "crossref/internal/trace.h"
#include "crossref/report.h"
#include "tests/conformance/sample.h"

namespace faux::internal {

struct SampleResult {
  Report report;
  // What is wrong besides the findings.
  std::vector<std::string> problems;
  Trace trace;
};

// Hears of each variation before it runs, in case it crashes.
using Announcer = absl::FunctionRef<void(const std::string& call)>;

SampleResult RunSample(const Sample& sample, Device device, bool record,
                       Announcer announce);

}  // namespace faux::internal

#endif  // FAUX_TESTS_CONFORMANCE_RUN_SAMPLE_H_
