// Runs a sample and its variations under CrossRef, at the exact level.

#ifndef FAUX_TESTS_CONFORMANCE_RUN_SAMPLE_H_
#define FAUX_TESTS_CONFORMANCE_RUN_SAMPLE_H_

#include <string>
#include <vector>

#include "crossref/internal/checker.h"
#include "crossref/report.h"
#include "tests/conformance/sample.h"

namespace faux::internal {

struct SampleResult {
  Report report;
  // What is wrong besides the findings.
  std::vector<std::string> problems;
};

struct SampleObservers {
  // Hears of each variation before it runs, in case it crashes.
  std::function<void(const std::string& call)> starting;
  Checker::Listener real_call;
};

SampleResult RunSample(const Sample& sample, Device device,
                       const SampleObservers& observers);

}  // namespace faux::internal

#endif  // FAUX_TESTS_CONFORMANCE_RUN_SAMPLE_H_
