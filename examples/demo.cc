// Trains real models under CrossRef and on fake tensors, then catches a planted
// bug. It uses the public interface alone, and exits with 1 if a claim fails.

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <functional>
#include <iomanip>
#include <iostream>
#include <string>
#include <string_view>

#include "ATen/core/Formatting.h"
#include "ATen/ops/layer_norm.h"
#include "ATen/ops/native_layer_norm_backward.h"
#include "ATen/ops/randn.h"
#include "crossref/crossref_mode.h"
#include "examples/models.h"
#include "fake/fake_mode.h"
#include "fake/register_rule.h"

namespace faux::examples {
namespace {

constexpr std::string_view kLargeStepFlag = "--large-step";

bool CheckAndFake(const char* name, const std::function<StepResult()>& train) {
  Report report;
  StepResult real;
  {
    const CrossRefMode mode({.exact = true, .keep_going = true});
    real = train();
    report = mode.report();
  }
  std::cout << "  " << name << " under CrossRef: " << report << "; loss "
            << real.loss.item<float>() << "\n";
  const FakeMode mode;
  const StepResult fake = train();
  std::cout << "  " << name << " on fake tensors: logits are " << fake.logits
            << "\n";
  return report.ok() && report.unchecked() == 0 && IsFake(fake.loss) &&
         fake.logits.sizes() == real.logits.sizes();
}

// A line of /proc/self/status, such as "VmRSS:", in MB.
double Megabytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field) {
  }
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes * 1024 / 1e6;
}

bool RunLargeStep() {
  const double at_start = Megabytes("VmRSS:");
  const auto start = std::chrono::steady_clock::now();
  const FakeMode mode;
  const StepResult step = TrainTransformer(kEightBillion, c10::kCUDA);
  const std::chrono::duration<double> time =
      std::chrono::steady_clock::now() - start;
  const double growth = Megabytes("VmHWM:") - at_start;
  std::cout << "  " << static_cast<double>(step.parameters) / 1e9
            << " billion parameters; logits are " << step.logits << "\n  built "
            << "and trained in " << time.count() << " s; memory peaked "
            << growth << " MB above the process's start\n";
  return at_start > 0 && growth < 100;
}

// In a new process, so that the real steps' memory does not hide its own.
bool SpawnLargeStep(char* program) {
  std::string flag(kLargeStepFlag);
  char* const arguments[] = {program, flag.data(), nullptr};
  pid_t child = 0;
  int status = 0;
  return posix_spawn(&child, "/proc/self/exe", nullptr, nullptr, arguments,
                     environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

// With no batch dimension there is nothing to sum over, and this rule takes the
// shortcut of returning the incoming gradient itself.
std::tuple<at::Tensor, at::Tensor, at::Tensor> FaultyLayerNormBackward(
    const at::Tensor& grad_out, const at::Tensor& input,
    c10::SymIntArrayRef shape, const at::Tensor& mean, const at::Tensor& rstd,
    const std::optional<at::Tensor>& weight,
    const std::optional<at::Tensor>& bias, std::array<bool, 3> mask) {
  auto gradients = at::native_layer_norm_backward_symint(
      grad_out, input, shape, mean, rstd, weight, bias, mask);
  if (input.dim() == std::ssize(shape))
    std::get<2>(gradients) = grad_out.alias();
  return gradients;
}

bool CatchPlantedBug() {
  const RuleRegistration bug =
      RegisterRule("aten::native_layer_norm_backward", FaultyLayerNormBackward);
  const CrossRefMode mode({.keep_going = true});
  const auto leaf = [] { return at::randn({8}).requires_grad_(); };
  at::layer_norm(leaf(), {8}, leaf(), leaf()).backward(at::randn({8}));
  const Report report = mode.report();
  std::cout << report << "\n";
  return report.findings.size() == 1 && report.findings[0].field == "aliasing";
}

bool RunDemo(char* program) {
  std::cout << "1. Forward, backward and an optimizer step\n";
  bool ok = CheckAndFake("transformer", [] { return TrainTransformer({}); });
  ok &= CheckAndFake("ResNet-18", [] { return TrainResNet(); });
  std::cout << "\n2. A step of a large transformer with AdamW, on fake CUDA\n";
  ok &= SpawnLargeStep(program);
  std::cout << "\n3. A planted bug in layer norm's backward rule\n";
  return CatchPlantedBug() && ok;
}

}  // namespace
}  // namespace faux::examples

int main(int argc, char** argv) {
  namespace examples = faux::examples;
  std::cout << std::unitbuf << std::setprecision(3);
  const bool large = argc == 2 && argv[1] == examples::kLargeStepFlag;
  return (large ? examples::RunLargeStep() : examples::RunDemo(argv[0])) ? 0
                                                                         : 1;
}
