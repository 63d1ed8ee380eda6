// The sample database: one call a line, in tests/conformance/samples.
// docs/contributing/rules.md describes the lines.

#ifndef FAUX_TESTS_CONFORMANCE_SAMPLE_H_
#define FAUX_TESTS_CONFORMANCE_SAMPLE_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "c10/core/DeviceType.h"
#include "crossref/internal/call_parser.h"

namespace faux::internal {

struct Sample {
  // Like "views.txt:12".
  std::string place;
  std::string text;
  ParsedCall call;
  // The real kernel must refuse it.
  bool invalid = false;
  std::optional<c10::DeviceType> only_on;
  // Kinds of variation that the real kernel cannot survive.
  std::set<std::string> left_out;
  // Some variation of it cannot be checked without values.
  bool needs_values = false;
  // The field of a known finding, which must then occur.
  std::string expected_failure;
};

std::vector<Sample> ReadSamples(const std::string& path);

// Those whose text matches the regular expression `only`, on the CPU and on
// CUDA.
void ForEachSample(c10::ArrayRef<char*> paths, const std::string& only,
                   absl::FunctionRef<void(const Sample&, Device)> visit);

}  // namespace faux::internal

#endif  // FAUX_TESTS_CONFORMANCE_SAMPLE_H_
