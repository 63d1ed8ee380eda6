#include "tests/conformance/sample.h"

#include <fstream>
#include <iostream>
#include <regex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/check.h"
#include "torch/headeronly/version.h"

namespace faux::internal {
namespace {

// Like "no layouts: the kernel reads past a strided index".
void ReadNote(std::string_view note, Sample& sample) {
  auto [what, reason] =
      std::pair<std::string_view, std::string_view>(absl::StrSplit(
          absl::StripAsciiWhitespace(note), absl::MaxSplits(':', 1)));
  FAUX_CHECK_VALUE(!reason.empty(), sample.place, ": '", what,
                   "' needs a reason");
  if (what.starts_with("before 2.") || what.starts_with("since 2.")) return;
  if (what == "needs values") {
    sample.needs_values = true;
    return;
  }
  if (absl::ConsumePrefix(&what, "xfail ")) {
    sample.expected_failure = what;
    return;
  }
  FAUX_CHECK_VALUE(
      absl::ConsumePrefix(&what, "no ") &&
          (what == "dtypes" || what == "layouts" || what == "mixed" ||
           what == "forms" || what == "backward"),
      sample.place, ": unknown note '", what, "'");
  sample.left_out.emplace(what);
}

// By a note like "before 2.14: the operator was removed".
bool IsForThisRelease(const std::string& line) {
  static const std::regex kNote(R"( \| (before|since) 2\.(\d+): \S)");
  std::smatch note;
  return !std::regex_search(line, note, kNote) ||
         (TORCH_VERSION_MINOR < std::stoi(note[2])) == (note[1] == "before");
}

Sample ReadSample(std::string place, std::string_view line) {
  Sample sample = {.place = std::move(place), .text = std::string(line)};
  const std::vector<std::string_view> parts = absl::StrSplit(line, " | ");
  for (size_t i = 1; i < parts.size(); ++i) ReadNote(parts[i], sample);
  std::string_view call = parts[0];
  if (absl::ConsumePrefix(&call, "cpu: ")) sample.only_on = c10::kCPU;
  if (absl::ConsumePrefix(&call, "cuda: ")) sample.only_on = c10::kCUDA;
  sample.invalid = absl::ConsumePrefix(&call, "!");
  sample.call = ParseCall(call);
  return sample;
}

}  // namespace

std::vector<Sample> ReadSamples(const std::string& path) {
  std::ifstream file(path);
  FAUX_CHECK_VALUE(file.is_open(), "cannot open ", path);
  const std::string name = path.substr(path.rfind('/') + 1);
  std::vector<Sample> samples;
  int number = 0;
  int for_other_releases = 0;
  for (std::string line; std::getline(file, line);) {
    ++number;
    if (line.empty() || line[0] == '#') continue;
    if (!IsForThisRelease(line)) {
      ++for_other_releases;
      continue;
    }
    // "{a,b}(x)" stands for a(x) and b(x).
    const size_t open = line.find('{');
    const std::string place = absl::StrCat(name, ":", number);
    if (open > line.find('(')) {
      samples.push_back(ReadSample(place, line));
      continue;
    }
    const size_t close = line.find('}');
    for (const std::string_view op : absl::StrSplit(
             std::string_view(line).substr(open + 1, close - open - 1), ',')) {
      samples.push_back(ReadSample(
          place,
          absl::StrCat(line.substr(0, open), absl::StripAsciiWhitespace(op),
                       line.substr(close + 1))));
    }
  }
  if (for_other_releases > 0) {
    std::cout << name << ": " << for_other_releases
              << " lines are for other releases\n";
  }
  return samples;
}

void ForEachSample(c10::ArrayRef<char*> paths, const std::string& only,
                   absl::FunctionRef<void(const Sample&, Device)> visit) {
  const std::regex wanted(only);
  for (const char* path : paths) {
    for (const Sample& sample : ReadSamples(path)) {
      if (!std::regex_search(sample.text, wanted)) continue;
      for (const Device device : {Device(c10::kCPU), Device(c10::kCUDA, 0)}) {
        if (sample.only_on.value_or(device.type()) == device.type())
          visit(sample, device);
      }
    }
  }
}

}  // namespace faux::internal
