// Code above the kernels reaches tensors through operators alone: it reads no
// raw data, and changes no metadata behind the dispatcher's back.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ATen/ops/_make_dual.h"
#include "ATen/ops/ones_like.h"
#include "absl/cleanup/cleanup.h"
#include "c10/util/StringUtil.h"
#include "crossref/audit/checks/checks.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/values/real_call_mode.h"
#include "fake/dispatch/mode_scope.h"
#include "fake/internal/features.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"
#include "torch/csrc/autograd/autograd.h"

namespace faux::internal {

namespace {

class LayoutWatcher final : public RealCallMode {
 public:
  void Remember(Values values) {
    ForEachTensor(values, [&](const at::Tensor& tensor) {
      if (HasOtherLayout(tensor.key_set())) return;
      known_[tensor.unsafeGetTensorImpl()] = {tensor, MetaOf(tensor)};
    });
  }

  // The first tensor that has changed outside any operator: before and after.
  std::optional<std::pair<TensorMeta, TensorMeta>> TakeChange() {
    for (const auto& [impl, entry] : known_) Verify(entry.first);
    known_.clear();
    return std::exchange(change_, std::nullopt);
  }

 private:
  void Verify(const at::Tensor& tensor) {
    const auto found = known_.find(tensor.unsafeGetTensorImpl());
    if (change_ || found == known_.end()) return;
    const TensorMeta& before = found->second.second;
    const TensorMeta now = MetaOf(tensor);
    // LibTorch's own composites size their empty temporaries directly.
    if (before.empty()) return;
    if (HasMoved(before, now)) change_ = {before, now};
  }

  void Around(const Operator& op, Stack& stack,
              absl::FunctionRef<void(Stack&)> real) override {
    const Stack arguments =
        torch::jit::last(stack, op.plan().arguments.size()).vec();
    ForEachTensor(Values(arguments),
                  [&](const at::Tensor& tensor) { Verify(tensor); });
    const absl::Cleanup after = [&] { Remember(arguments); };
    real(stack);
    Remember(torch::jit::last(stack, op.plan().returns_written.size()));
  }

  std::map<const void*, std::pair<at::Tensor, TensorMeta>> known_;
  std::optional<std::pair<TensorMeta, TensorMeta>> change_;
};

Outcome RunForwardAd(const Operator& op, Stack arguments) {
  namespace forward_ad = torch::autograd::forward_ad;
  return Attempt([&] {
    const uint64_t level = forward_ad::enter_dual_level();
    const absl::Cleanup leave = [&] { forward_ad::exit_dual_level(level); };
    for (c10::IValue& argument : arguments) {
      argument = MapTensors(argument, [&](const at::Tensor& tensor) {
        if (!tensor.requires_grad()) return tensor;
        const at::Tensor primal = tensor.detach();
        return at::_make_dual(primal, at::ones_like(primal),
                              static_cast<int64_t>(level));
      });
    }
    const Stack alive = arguments;
    op.handle().callBoxed(arguments);
  });
}

// `make` gives new arguments, and `judge` hears how each phase ended.
void RunPhases(const Operator& op, absl::FunctionRef<Stack()> make,
               absl::FunctionRef<void(Phase, const Outcome&)> judge) {
  Stack arguments = make();
  const std::vector<at::Tensor> leaves = PrepareLeaves(op, arguments);
  const Run forward = RunOperator(op, std::move(arguments));
  judge(Phase::kForward, forward.outcome);
  if (forward.raised() || leaves.empty() || !op.HasDerivative()) return;
  judge(Phase::kBackward, Differentiate(forward, leaves).outcome);
  judge(Phase::kForwardAd, RunForwardAd(op, make()));
}

// Follows the error that ends a run back to where data was asked for.
class DataWatcher final : public Answerer {
 public:
  void Answer(const FakeCall& call, Stack& /*stack*/,
              absl::FunctionRef<void()> next) const override {
    // Whatever failed before has been dealt with.
    if (std::uncaught_exceptions() == 0) seen_ = {};
    try {
      next();
    } catch (const OwnError&) {
      seen_.item |= call.op.plan().facts->values == ValueEffect::kReadsItem;
      seen_.outermost_is_aten = IsAten(call.op);
      throw;
    }
  }

  void OnDataRefused() const override { seen_.raw = true; }

  // A fake kernel may ask for a symbolic item(), so that counts only outside
  // one.
  bool ReadsData(const Operator& op, const Outcome& outcome) const {
    const Seen seen = std::exchange(seen_, {});
    return outcome.error_type == kDataDependent &&
           (seen.raw || (seen.item && seen.outermost_is_aten &&
                         !op.handle().hasTag(at::Tag::data_dependent_output)));
  }

 private:
  struct Seen {
    bool raw = false;
    bool item = false;
    bool outermost_is_aten = false;
  };

  mutable Seen seen_;
};

}  // namespace

Report CheckCompliance(const Trial& trial, AuditContext& /*context*/) {
  const Operator& op = trial.op();
  ParsedCall call = trial.call;
  // Fake tensors cannot take the history that writing to a leaf needs.
  if (op.plan().writes) SetRequiresGrad(call, kAllTensors, false);
  Report report;
  const auto add = [&](Phase phase, const char* field, std::string expected,
                       std::string actual) {
    if (std::ranges::count(report.findings, field, &Finding::field) > 0) return;
    report.findings.push_back(Breach(op, "compliance", "call", field,
                                     std::move(expected), std::move(actual)));
    report.findings.back().phase = phase;
  };
  {
    const auto watcher = std::make_shared<LayoutWatcher>();
    const ModeScope scope(watcher);
    const auto make = [&] {
      Stack arguments = Materialize(call);
      watcher->Remember(arguments);
      return arguments;
    };
    RunPhases(op, make, [&](Phase phase, const Outcome& outcome) {
      if (const auto change = watcher->TakeChange()) {
        add(phase, "metadata",
            c10::str("only operators change ", change->first),
            c10::str("it became ", change->second, " without one"));
      }
      if (!outcome.raised()) ++report.checked;
      if (outcome.raised() && phase == Phase::kForwardAd) {
        AddSkipped(report,
                   {op.name(), "forward-mode AD is not implemented", 1});
      }
    });
  }
  // A Function makes no promise to work on tensors with no data.
  if (IsFunction(op)) return report;
  const auto data = std::make_shared<DataWatcher>();
  const ModeScope scope(
      MakeFakeState({.allow_real_inputs = true}, ModeOwner::kEngine, data));
  RunPhases(
      op, [&] { return FakeTwinsOf(Materialize(call)); },
      [&](Phase phase, const Outcome& outcome) {
        if (data->ReadsData(op, outcome))
          add(phase, "data", "only kernels read data", DescribeEnding(outcome));
      });
  return report;
}

}  // namespace faux::internal
