#include "crossref/audit/checks/culprit.h"

#include <memory>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "crossref/audit/variations/edits.h"
#include "crossref/internal/copies.h"
#include "crossref/values/real_call_mode.h"
#include "fake/dispatch/mode_scope.h"
#include "fake/internal/features.h"
#include "fake/tensor/call_text.h"

namespace faux::internal {

namespace {

class CallCatcher final : public RealCallMode {
 public:
  explicit CallCatcher(const Finding& finding) : finding_(finding) {}

  std::optional<ParsedCall> caught;

 private:
  void Around(const Operator& op, Stack& stack,
              absl::FunctionRef<void(Stack&)> real) override {
    if (!caught && op.name() == finding_.op &&
        (finding_.call.empty() ||
         DescribeCall(op.schema(), stack) == finding_.call)) {
      Attempt([&] {
        caught =
            Capture(op, torch::jit::last(stack, op.plan().arguments.size()));
      });
    }
    real(stack);
  }

  const Finding& finding_;
};

bool OtherValuesWork(const ParsedCall& call) {
  std::vector<ParsedCall> calls(5, call);
  FlattenValues(calls[0], 0);
  FlattenValues(calls[1], 1);
  std::mt19937_64 random(calls.size());
  DrawValues(calls[2], random);
  EditValues(calls[3], [](TensorLiteral& tensor) {
    tensor.values.clear();
    tensor.imag.clear();
    tensor.eye = tensor.meta.dim() >= 2 && !IsIntegralOrBool(tensor.meta.dtype);
  });
  EditValues(calls[4], [](TensorLiteral& tensor) { tensor.values = {1}; });
  return std::ranges::any_of(
      calls, [](const ParsedCall& each) { return !RunPlainly(each).raised(); });
}

}  // namespace

Outcome DryRun(const Operator& op, Values arguments, Device device) {
  const auto backend =
      device.is_cuda() ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU;
  Stack twins = FakeTwinsOf(arguments);
  const ModeScope scope(MakeFakeState({.allow_real_inputs = true}));
  const BelowAutograd below;
  return Observe(twins, twins.size(), [&] {
    op.handle().redispatchBoxed(c10::DispatchKeySet(backend), &twins);
  });
}

void RunUnder(std::shared_ptr<Mode> mode, const Trial& trial) {
  Stack arguments = Materialize(trial.call);
  const std::vector<at::Tensor> leaves = PrepareLeaves(trial.op(), arguments);
  const TrialScope modes(trial);
  const ModeScope scope(std::move(mode));
  const Run forward = RunOperator(trial.op(), std::move(arguments));
  if (forward.raised() || leaves.empty() || !trial.op().HasDerivative()) return;
  if (Differentiate(forward, leaves).raised() || !trial.thorough) return;
  for (const Layout layout :
       {Layout::kTransposed, Layout::kChannelsLast, Layout::kBroadcast}) {
    Differentiate(forward, leaves, layout);
  }
}

std::optional<Trial> FindCulprit(const Trial& trial, const Finding& finding) {
  const auto catcher = std::make_shared<CallCatcher>(finding);
  RunUnder(catcher, trial);
  if (!catcher->caught) return std::nullopt;
  Trial culprit = {.call = *std::move(catcher->caught), .name = trial.name};
  SetRequiresGrad(culprit.call, kAllTensors, false);
  return culprit;
}

bool RefusalDependsOnValues(const Trial& trial, const FakeSide& side) {
  const TrialScope modes(trial);
  if (OtherValuesWork(trial.call)) return true;
  const Operator& op = trial.op();
  const Stack arguments = Materialize(trial.call);
  if (!IsAten(op)) return !DryRun(op, arguments, DeviceOf(trial.call)).raised();
  if (side.name() == "faux") return false;
  const Outcome ours = MakeFakeSide(Subject::kRules)->Answer(op, arguments);
  return !ours.raised() || ours.error_type == kDataDependent;
}

}  // namespace faux::internal
