#include <iostream>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "base/check.h"
#include "base/files.h"
#include "cli/commands.h"
#include "fake/dispatch/libraries.h"
#include "frontend/graph.h"
#include "frontend/internal/report.h"
#include "meta_kernels/gpus.h"

namespace faux::internal {
namespace {

template <typename T>
T ValueOrThrow(Result<T> result) {
  FAUX_CHECK(result.ok(), result.error().message);
  return std::move(result).value();
}

std::string TextOf(const Propagation& propagation, bool checked) {
  const std::string profile =
      propagation.profile ? propagation.profile->ToText() : "";
  if (checked) return profile + SummaryOfCheck(propagation);
  return propagation.profile ? profile : TableOfValues(propagation);
}

c10::Device DeviceNamed(const std::string& name) {
  try {
    const c10::Device device(absl::AsciiStrToLower(name));
    if (device.is_cpu() || device.is_cuda()) return device;
  } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch): said below.
  }
  ThrowValueError({"--device takes cpu, cuda or cuda:N, not '", name, "'"});
}

}  // namespace

int InferGraph(const InferFlags& flags) {
  const std::optional<std::string>& page = flags.html;
  PropagateOptions options = {.backward = flags.backward,
                              .check = flags.check,
                              .profile = flags.profile || page};
  if (flags.device) options.device = DeviceNamed(*flags.device);
  if (flags.gpu) options.cuda = DeviceProfile::Named(*flags.gpu);
  // A profile then has a verdict.
  options.cuda.model = GpuOf(options.cuda).name;
  CheckNotAnInput(page, {flags.file});
  CheckNotAnInput(page, flags.libraries);
  for (const std::string& library : flags.libraries) LoadLibrary(library);
  const Graph graph = ValueOrThrow(Graph::Load(flags.file, flags.model));
  for (const std::string& input : flags.inputs) {
    options.inputs.push_back(ValueOrThrow(graph.ParseInput(input)));
  }
  const Propagation propagation = ValueOrThrow(graph.Propagate(options));
  if (page && propagation.profile)
    WriteText(*page, propagation.profile->ToHtml());
  std::cout << (flags.json ? JsonOf : TextOf)(propagation, options.check);
  return propagation.differences.empty() ? 0 : 1;
}

}  // namespace faux::internal
