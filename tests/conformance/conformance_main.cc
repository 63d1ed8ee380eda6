// Checks the rules against real kernels on the sample database.
//
//   conformance [--device=cpu|cuda] [--only=REGEX] [--show=N] [--record=TRACE]
//               SAMPLES...
//
// With no --device it takes the CPU, and CUDA where there is a GPU. Samples run
// in a child process, since some real kernels crash on input that they do not
// check; that fails the sample, and the others go on.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <regex>
#include <string>
#include <string_view>
#include <vector>

#include "ATen/Context.h"
#include "ATen/DeviceAccelerator.h"
#include "absl/flags/flag.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "crossref/internal/trace.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/operator.h"
#include "tests/conformance/program.h"
#include "tests/conformance/run_sample.h"
#include "tests/conformance/sample.h"

ABSL_FLAG(std::string, device, "",
          "cpu or cuda; by default all that there are");
ABSL_FLAG(std::string, only, "", "a regular expression for the samples' text");
ABSL_FLAG(int, show, 2,
          "findings to print for each sample, operator and field");
ABSL_FLAG(std::string, record, "", "where to write a trace of the real calls");

namespace faux::internal {
namespace {

// Shared with the child, and so still there when it has crashed.
struct Progress {
  size_t next;
  int64_t passed;
  int64_t failed;
  int64_t checked;
  int64_t unchecked;
  int64_t left_out;
  DeviceProfile cuda;
  char call[2048];
};

// From the findings, and from the trace, whose replay expects no failure.
void DropExpectedFailures(const Sample& sample, SampleResult& result) {
  if (sample.expected_failure.empty()) return;
  for (const std::string_view field :
       absl::StrSplit(sample.expected_failure, ", ")) {
    const auto expected = [&](const Finding& finding) {
      if (finding.field != field) return false;
      std::erase_if(result.trace.lines, [&](const std::string& line) {
        return line.starts_with(finding.call + "\t");
      });
      return true;
    };
    if (std::erase_if(result.report.findings, expected) == 0) {
      result.problems.emplace_back("the expected failure did not occur");
    }
  }
}

bool NeedsValues(const Operator* op) {
  return op->plan().dynamic_sizes ||
         op->handle().hasTag(at::Tag::data_dependent_output) ||
         op->handle().hasTag(at::Tag::dynamic_output_shape);
}

// A call may go unchecked only where its operator or its sample says why.
bool IsExcused(const Sample& sample, const Skipped& skipped) {
  if (skipped.reason != "depends on values")
    return absl::StrContains(skipped.reason, "workspace");
  return sample.needs_values ||
         std::ranges::any_of(
             OverloadsOf(FindOperator(skipped.op).schema().name()),
             NeedsValues);
}

// Prints what is wrong, and returns whether nothing is.
bool Judge(const Sample& sample, SampleResult result) {
  for (const Skipped& skipped : result.report.skipped) {
    if (!IsExcused(sample, skipped)) {
      result.problems.push_back("unchecked: " + skipped.op + ": " +
                                skipped.reason);
    }
  }
  if (sample.needs_values && result.report.skipped.empty())
    result.problems.emplace_back("no call needed values");
  if (result.problems.empty() && result.report.ok()) return true;
  std::cout << "FAILED " << sample.place << ": " << sample.text << "\n";
  for (const auto& problem : result.problems) std::cout << problem << "\n";
  std::map<std::string, int> seen;
  for (const Finding& finding : result.report.findings) {
    if (++seen[finding.op + " " + finding.field] <= absl::GetFlag(FLAGS_show)) {
      std::cout << finding << "\n";
    }
  }
  for (const auto& [kind, count] : seen) {
    if (count > absl::GetFlag(FLAGS_show)) {
      std::cout << count << " in all: " << kind << "\n";
    }
  }
  return false;
}

void RunInChild(const std::vector<Sample>& samples, Device device,
                const std::string& log_path, Progress& progress) {
  if (device.is_cuda() && !at::hasCUDA()) {
    std::cout << "no GPU: CUDA is checked against the recorded traces alone\n";
    progress.failed += absl::GetFlag(FLAGS_device).empty() ? 0 : 1;
    progress.next = samples.size();
  }
  for (; progress.next < samples.size(); ++progress.next) {
    const Sample& sample = samples[progress.next];
    if (sample.only_on.value_or(device.type()) != device.type()) continue;
    const auto announce = [&](const std::string& call) {
      // A CUDA kernel's fault belongs to the call before this one.
      if (device.is_cuda()) at::accelerator::synchronizeDevice(0);
      progress.call[call.copy(progress.call, sizeof(progress.call) - 1)] = 0;
    };
    SampleResult result =
        RunSample(sample, device, /*record=*/!log_path.empty(), announce);
    announce("");
    DropExpectedFailures(sample, result);
    if (!result.trace.lines.empty()) {
      std::ofstream log(log_path, std::ios::app);
      for (const std::string& line : result.trace.lines) log << line << "\n";
      progress.cuda = result.trace.cuda;
    }
    ++(Judge(sample, result) ? progress.passed : progress.failed);
    progress.checked += result.report.checked;
    progress.unchecked += result.report.unchecked();
    progress.left_out += std::ssize(sample.left_out);
  }
}

void RunAll(const std::vector<Sample>& samples, Device device,
            const std::string& log_path, Progress& progress) {
  for (progress.next = 0; progress.next < samples.size(); ++progress.next) {
    if (const pid_t child = fork(); child != 0) {
      waitpid(child, nullptr, 0);
    } else {
      try {
        RunInChild(samples, device, log_path, progress);
      } catch (const std::exception& error) {
        const std::string text = error.what();
        std::cout << text.substr(0, text.find('\n')) << "\n";
      }
      _exit(0);
    }
    if (progress.next == samples.size()) return;
    ++progress.failed;
    std::cout << "CRASHED " << samples[progress.next].place << " on " << device
              << " in " << progress.call << "\n";
  }
}

// Bazel's protocol for sharded tests.
bool InThisShard(size_t index) {
  const char* total = std::getenv("TEST_TOTAL_SHARDS");
  const char* shard = std::getenv("TEST_SHARD_INDEX");
  return total == nullptr || shard == nullptr ||
         index % std::stoul(total) == std::stoul(shard);
}

std::vector<Sample> ChooseSamples(c10::ArrayRef<char*> paths) {
  if (const char* status = std::getenv("TEST_SHARD_STATUS_FILE")) {
    const std::ofstream touched(status);
  }
  const std::regex only(absl::GetFlag(FLAGS_only));
  std::vector<Sample> chosen;
  size_t index = 0;
  for (const char* path : paths) {
    for (Sample& sample : ReadSamples(path)) {
      if (std::regex_search(sample.text, only) && InThisShard(index++)) {
        chosen.push_back(std::move(sample));
      }
    }
  }
  return chosen;
}

void SaveTrace(const std::string& log_path, const DeviceProfile& cuda,
               const std::string& path) {
  Trace trace = {.cuda = cuda};
  std::ifstream log(log_path);
  for (std::string line; std::getline(log, line);) trace.lines.insert(line);
  WriteTrace(trace, path);
  std::filesystem::remove(log_path);
}

int Main(c10::ArrayRef<char*> paths) {
  std::cout << std::unitbuf;
  const std::vector<Sample> samples = ChooseSamples(paths);
  const std::string record = absl::GetFlag(FLAGS_record);
  const std::string log_path = record.empty() ? "" : record + ".log";
  auto& progress = *static_cast<Progress*>(
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE,
           MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const std::string device = absl::GetFlag(FLAGS_device);
  if (device != "cuda") RunAll(samples, c10::kCPU, log_path, progress);
  if (device != "cpu") RunAll(samples, {c10::kCUDA, 0}, log_path, progress);
  if (!record.empty()) SaveTrace(log_path, progress.cuda, record);
  std::cout << progress.checked << " calls checked, " << progress.unchecked
            << " unchecked, " << progress.left_out
            << " kinds of variation left out\nsamples: " << progress.passed
            << " passed, " << progress.failed << " failed\n";
  return progress.failed == 0 && progress.checked > 0 ? 0 : 1;
}

}  // namespace
}  // namespace faux::internal

int main(int argc, char** argv) {
  return faux::internal::RunProgram(argc, argv, faux::internal::Main);
}

#ifdef __SANITIZE_ADDRESS__
// This real kernel reads a freed copy of a statistic that has gaps.
extern "C" const char* __asan_default_suppressions() {
  return "interceptor_via_fun:batch_norm_cpu_backward_channels_last_impl";
}
#endif
