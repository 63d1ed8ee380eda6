#include "crossref/audit/process/trial_runner.h"

#include <exception>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "c10/core/impl/DeviceGuardImplInterface.h"
#include "crossref/audit/report/reproducer.h"
#include "crossref/internal/compare.h"

namespace faux::internal {

namespace {

// Each costs a new process, and some of those must be left for crashes.
constexpr int kMostAssertions = 3;

bool MayAssertOnGpu(const Trial& trial) {
  if (!DeviceOf(trial.call).is_cuda()) return false;
  bool has_integers = false;
  for (const TensorLiteral* tensor : TensorsOf(trial.call))
    has_integers |= kIntegers.has(tensor->meta.dtype);
  return trial.other_values || (has_integers && trial.other_sizes);
}

Trial OnCpu(Trial trial) {
  for (TensorLiteral* tensor : TensorsOf(trial.call))
    tensor->meta.device = c10::kCPU;
  return trial;
}

bool IsFailedAssertion(const Outcome& outcome) {
  constexpr int kCudaErrorAssert = 710;
  try {
    std::rethrow_exception(outcome.error);
  } catch (const c10::AcceleratorError& error) {
    return error.get_error_code() == kCudaErrorAssert;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

Ending TrialRunner::Run(std::string_view what, const Trial& trial,
                        absl::FunctionRef<std::string()> run) {
  if (poll_) poll_();
  if (MayAssertOnGpu(trial)) {
    if (assertions_ >= kMostAssertions) return {Ending::Kind::kNotRun};
    if (cpu_helps_ && CpuRefuses(trial)) return {Ending::Kind::kAssertion};
  }
  const std::string name = absl::StrCat(
      what, " ", KeyOf(trial), " ", trial.thorough, trial.other_dtype,
      trial.other_sizes, trial.other_values, static_cast<int>(trial.doubt));
  journal_.shared().is_doubtful = trial.doubt != Doubt::kNone;
  Ending ending = journal_.Step(name, [&] {
    std::string result;
    const Outcome outcome = Attempt([&] { result = run(); });
    if (const Device device = DeviceOf(trial.call); device.is_cuda())
      WaitForGpu(device);
    if (outcome.raised()) std::rethrow_exception(outcome.error);
    return result;
  });
  assertions_ += ending.kind == Ending::Kind::kAssertion ? 1 : 0;
  return ending;
}

Ending TrialRunner::Rehearse(const Trial& trial) {
  return Run("rehearsal", trial, [&] {
    const TrialScope modes(trial);
    const Outcome outcome = RunPlainly(trial.call).outcome;
    return outcome.raised() ? DescribeEnding(outcome) : "";
  });
}

void TrialRunner::LearnWhetherCpuHelps(const Trial& example) {
  cpu_helps_ = DeviceOf(example.call).is_cuda() &&
               !DeviceOf(OnCpu(example).call).is_cuda() &&
               Accepts(OnCpu(example));
}

bool TrialRunner::CpuRefuses(const Trial& trial) {
  const Ending ending = Rehearse(OnCpu(trial));
  return !ending.text.empty() &&
         !ending.text.starts_with("raised NotImplementedError");
}

// After a fault there, every later call would fail too.
void TrialRunner::WaitForGpu(Device device) {
  const Outcome outcome = Attempt([&] {
    const auto* gpus = c10::impl::getDeviceGuardImpl(c10::kCUDA);
    gpus->synchronizeDevice(device.has_index() ? device.index()
                                               : gpus->getDevice().index());
  });
  if (!outcome.raised()) return;
  if (!supervised_) std::rethrow_exception(outcome.error);
  const std::string_view message = outcome.error_message;
  journal_.Record(
      journal_.shared().running,
      {IsFailedAssertion(outcome) ? Ending::Kind::kAssertion
                                  : Ending::Kind::kCrash,
       absl::StrCat("broke the GPU: ", message.substr(0, message.find('\n')))});
  std::_Exit(1);
}

}  // namespace faux::internal
