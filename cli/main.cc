// The faux command. It exits with 0 if all is well, 1 on findings, and 2 on
// wrong usage or input that it cannot read.

#include <algorithm>
#include <exception>
#include <iostream>
#include <string_view>
#include <utility>
#include <vector>

#include "c10/util/Exception.h"
#include "cli/commands.h"

namespace faux::internal {

namespace {

constexpr std::string_view kUsage = R"(usage: faux COMMAND [ARGS]

  infer [FLAGS] MODEL.pt2
                        print each value of an exported graph
    --input NAME=SIZES  fix or name sizes, or set a dtype: x=4x128,
                        x=batchx128, "x=[4, 128]", x=4x128:fp16
    --device=cpu|cuda   take this device in place of the graph's
    --gpu=NAME          the GPU that cuda stands for (hopper)
    --backward          add the gradients
    --check             compare with the metadata in the file
    --profile           print memory and FLOPs in place of the values
    --html=FILE         profile, and also write a page with the timeline
    --json              print JSON
    --load=LIBRARY.so   a library of custom operators
  audit [FLAGS] [LIBRARY.so...]
                        audit the operators that the libraries define
    --examples=FILE     calls, one on a line; other operators get a guessed one
    --aten              audit LibTorch's own Meta kernels
    --op=TEXT           only operators whose name contains TEXT
    --subject=faux|symbolic|meta
                        what FakeMode answers, the same on symbolic sizes, or
                        the Meta kernel alone
    --device=cpu|cuda   for the examples' tensors that name none (cpu)
    --expected=FILE     known findings, as `OP FIELD: REASON`; each must occur
    --no-contracts      check only the fake kernel
    --seed=N            chooses values and combinations (0)
    --timeout=SECONDS   a call that takes longer has hung (60)
    --json=FILE, --junit=FILE
                        also write the results there; - is standard output
    --verbose           also print notes, and what was skipped
  report FILE           print the JSON of an audit as text
  ops [TEXT]            list how each ATen operator is answered, or those whose
                        name or status contains TEXT
  replay [FLAGS] TRACE...
                        check the rules against recorded real calls
    --exact             also compare all strides, storage sizes and error types
    --strict            count an unsupported call as a finding
    --op=TEXT           only operators whose name contains TEXT
    --show=N            findings to print for each operator and field (3)

Exit status: 0 clean, 1 findings, 2 wrong usage or unreadable input.
)";

constexpr std::pair<std::string_view, int (*)(Words)> kCommands[] = {
    {"audit", AuditOperators},
    {"infer", InferGraph},
    {"ops", ListOperators},
    {"replay", ReplayTraces},
    {"report", ShowReport}};

int Main(Words words) {
  if (std::ranges::any_of(
          words, [](auto word) { return word == "--help" || word == "-h"; })) {
    std::cout << kUsage;
    return 0;
  }
  for (const auto& [name, run] : kCommands) {
    if (!words.empty() && words[0] == name) return run(words.slice(1));
  }
  std::cerr << kUsage;
  return 2;
}

}  // namespace

}  // namespace faux::internal

int main(int argc, char** argv) {
  try {
    return faux::internal::Main(
        std::vector<std::string_view>(argv + 1, argv + argc));
  } catch (const c10::Error& error) {
    std::cerr << "faux: " << error.what_without_backtrace() << "\n";
  } catch (const std::exception& error) {
    std::cerr << "faux: " << error.what() << "\n";
  }
  return 2;
}
