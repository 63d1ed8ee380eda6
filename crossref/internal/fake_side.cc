#include "crossref/internal/fake_side.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "ATen/detail/CUDAHooksInterface.h"
#include "c10/core/impl/DeviceGuardImplInterface.h"
#include "crossref/internal/copies.h"
#include "crossref/internal/symbolic_twins.h"
#include "fake/cuda_runtime.h"
#include "fake/dispatch/arguments.h"
#include "fake/dispatch/operator.h"
#include "fake/dispatch/run_kernel.h"
#include "fake/dispatch/thread_caller.h"
#include "fake/internal/features.h"
#include "fake/tensor/converter.h"
#include "fake/tensor/tensor.h"
#include "symbolic/symbol_table.h"
#include "torch_patches/error_texts.h"

namespace faux::internal {
namespace {

using c10::DispatchKey;

Device Resolved(Device device) {
  return device.is_cuda() && !device.has_index()
             ? c10::impl::getDeviceGuardImpl(c10::kCUDA)->getDevice()
             : device;
}

Outcome Refusal(const char* type) { return {.error_type = type}; }

// Marks the sizes on which two runs with other stand-ins disagree.
Outcome Merged(Outcome first, const Outcome& second) {
  const auto same_form = [](const Item& a, const Item& b) {
    return a.text == b.text && a.tensor.dim() == b.tensor.dim() &&
           a.tensor.dim() <= kMaxRank;
  };
  if (first.raised() || second.raised() ||
      !std::ranges::equal(first.items, second.items, same_form)) {
    return Refusal(kDataDependent);
  }
  first.depends_on_values = true;
  for (size_t i = 0; i < first.items.size(); ++i) {
    Item& item = first.items[i];
    for (int64_t dim = 0; dim < item.tensor.dim(); ++dim) {
      item.dynamic_dims[dim] =
          item.tensor.sizes[dim] != second.items[i].tensor.sizes[dim];
    }
  }
  return first;
}

class RulesSide : public FakeSide {
 public:
  explicit RulesSide(std::optional<DeviceProfile> cuda)
      : follows_real_gpu_(!cuda),
        mode_(MakeFakeState({.cuda = cuda.value_or(DeviceProfile())})) {}

  std::string_view name() const override { return "faux"; }

 protected:
  template <typename Run>
  Outcome OnFakeTwins(Stack twins, const Run& run) const {
    const std::optional<DeviceProfile> gpu =
        follows_real_gpu_ ? ProfileOfRealGpu(twins) : std::nullopt;
    const std::shared_ptr<FakeState> mode =
        gpu ? MakeFakeState({.cuda = *gpu}) : mode_;
    const InnerModeScope scope(mode);
    return Observe(twins, twins.size(), [&] { run(*mode, twins); });
  }

  // Optimizers call item() at every step, and an exception is slow.
  static bool ReturnsValue(const Operator& op) {
    const Rule* rule = op.plan().rule;
    return rule != nullptr && rule->reads_data && !op.plan().returns_tensors &&
           !op.has_user_rules();
  }

 private:
  Outcome AnswerOnce(const Operator& op, Values arguments) const override {
    if (ReturnsValue(op)) return Refusal(kDataDependent);
    return OnFakeTwins(
        FakeTwinsOf(arguments), [&](FakeState& mode, Stack& twins) {
          CheckPrecondition(op, twins);
          mode.Handle(op, c10::DispatchKeySet(DispatchKey::CPU), twins);
        });
  }

  const bool follows_real_gpu_;
  const std::shared_ptr<FakeState> mode_;
};

class SymbolicSide final : public RulesSide {
 public:
  using RulesSide::RulesSide;

  std::string_view name() const override { return "symbolic"; }

 private:
  Outcome AnswerOnce(const Operator& op, Values arguments) const override {
    if (ReturnsValue(op)) return Refusal(kDataDependent);
    const SymbolicTwins symbolic(op, arguments);
    const SymbolValues hints = symbolic.hints();
    const Outcome outcome =
        OnFakeTwins(symbolic.twins(), [&](FakeState& mode, Stack& twins) {
          const OperatorScope scope(op.handle().operator_name());
          mode.Handle(op, c10::DispatchKeySet(DispatchKey::CPU), twins);
          EvaluateNumbers(twins, hints);
        });
    return Evaluated(outcome, hints);
  }
};

class MetaSide final : public RulesSide {
 public:
  using RulesSide::RulesSide;

  std::string_view name() const override { return "meta"; }

 private:
  Outcome AnswerOnce(const Operator& op, Values arguments) const override {
    // A register_fake kernel expects tensors that know their device.
    if (op.plan().strategy == Strategy::kThirdParty && HasFakeKernel(op))
      return OnFakes(op, arguments);
    if (!op.handle().hasComputedKernelForDispatchKey(DispatchKey::Meta)) {
      return Refusal(kUnsupported);
    }
    Outcome outcome = OnMetaDevice(op, arguments);
    const bool missing = SaysFakeKernelIsMissing(outcome.error_message);
    if (!missing && !SaysMetaNeedsData(outcome.error_message)) return outcome;
    // A third party may use any words. On fake tensors, errors have types.
    if (op.plan().strategy == Strategy::kThirdParty)
      return OnFakes(op, arguments);
    return Refusal(missing ? kUnsupported : kDataDependent);
  }

  Outcome OnFakes(const Operator& op, Values arguments) const {
    return OnFakeTwins(
        FakeTwinsOf(arguments),
        [&](FakeState& /*mode*/, Stack& twins) { RunThirdParty(op, twins); });
  }

  static Outcome OnMetaDevice(const Operator& op, Values arguments) {
    const Device device = DeviceOfCall(arguments);
    c10::SmallVector<std::pair<const void*, Device>> homes;
    Stack twins =
        MetaTwinsOf(arguments, [&](const at::Tensor& twin, Device home) {
          homes.emplace_back(twin.storage().unsafeGetStorageImpl(), home);
          return twin;
        });
    if (const auto index = op.schema().argumentIndexWithName("device");
        index && (twins[*index].isNone() || twins[*index].isDevice())) {
      twins[*index] = Device(c10::kMeta);
    }
    const BelowAutograd below;
    const RealScope real;
    Outcome outcome =
        Observe(twins, twins.size(), [&] { op.handle().callBoxed(twins); });
    for (Item& item : outcome.items) {
      if (!item.tensor.device.is_meta()) continue;
      const auto* home =
          std::ranges::find(homes, item.tensor.storage.id,
                            &std::pair<const void*, Device>::first);
      item.tensor.device = home != homes.end() ? home->second : device;
    }
    return outcome;
  }
};

}  // namespace

Outcome FakeSide::Answer(const Operator& op, Values arguments) const {
  const SilencedWarnings quiet;
  // Twins are leaves, which a kernel that runs above autograd may not write to.
  std::optional<BelowAutograd> below;
  if (op.plan().writes && op.plan().strategy == Strategy::kThirdParty) {
    ForEachTensor(arguments, [&](const at::Tensor& tensor) {
      if (!tensor.is_leaf() && !below) below.emplace();
    });
  }
  const StandInSizes stand_ins(StandInSizes::Choice::kFirst);
  Outcome outcome = AnswerOnce(op, arguments);
  if (stand_ins.used()) {
    const StandInSizes others(StandInSizes::Choice::kSecond);
    outcome = Merged(std::move(outcome), AnswerOnce(op, arguments));
  }
  return outcome;
}

std::shared_ptr<const FakeSide> MakeFakeSide(
    Subject subject, std::optional<DeviceProfile> cuda) {
  if (subject == Subject::kMeta) return std::make_shared<MetaSide>(cuda);
  if (subject == Subject::kSymbolic)
    return std::make_shared<SymbolicSide>(cuda);
  return std::make_shared<RulesSide>(cuda);
}

Subject SubjectNamed(std::string_view name) {
  for (const Subject subject :
       {Subject::kRules, Subject::kMeta, Subject::kSymbolic}) {
    if (MakeFakeSide(subject)->name() == name) return subject;
  }
  ThrowValueError(
      {"the subject must be faux, symbolic or meta, not '", name, "'"});
}

std::optional<DeviceProfile> ProfileOfRealGpu(Values arguments) {
  std::optional<Device> gpu;
  for (const c10::IValue& argument : arguments) {
    if (argument.isDevice() && argument.toDevice().is_cuda()) {
      gpu = Resolved(argument.toDevice());
    }
  }
  ForEachTensor(arguments, [&](const at::Tensor& tensor) {
    if (tensor.is_cuda()) gpu = tensor.device();
  });
  if (!gpu || gpu->index() >= at::detail::getCUDAHooks().deviceCount()) {
    return std::nullopt;
  }
  return ReadDeviceProfile(gpu->index());
}

Stack FakeTwinsOf(Values arguments) {
  Twins twins;
  Stack stack;
  stack.reserve(arguments.size() + 2);
  for (const c10::IValue& argument : arguments) {
    if (argument.isStorage()) {
      stack.emplace_back(twins.Of(argument.toStorage()));
    } else if (argument.isDevice()) {
      stack.emplace_back(Resolved(argument.toDevice()));
    } else if (!argument.isTensor() &&
               (!argument.isList() || argument.isIntList())) {
      stack.push_back(argument);
    } else {
      stack.push_back(MapTensors(argument, [&](const at::Tensor& tensor) {
        return twins.Of(tensor);
      }));
    }
  }
  return stack;
}

Stack MetaTwinsOf(
    Values arguments,
    absl::FunctionRef<at::Tensor(const at::Tensor&, Device)> adapt) {
  return Rebuilt(
      arguments,
      [](const c10::Storage& storage) {
        return c10::Storage(c10::Storage::use_byte_size_t(), storage.nbytes(),
                            c10::GetAllocator(c10::kMeta), /*resizable=*/true);
      },
      adapt);
}

Device DeviceOfCall(Values arguments) {
  for (const c10::IValue& argument : arguments) {
    if (argument.isDevice()) return Resolved(argument.toDevice());
  }
  std::optional<Device> device;
  ForEachTensor(arguments, [&](const at::Tensor& tensor) {
    if (!device && (tensor.dim() > 0 || !tensor.is_cpu())) {
      device = tensor.device();
    }
  });
  return device.value_or(c10::kCPU);
}

}  // namespace faux::internal
