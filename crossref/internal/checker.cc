#include "crossref/internal/checker.h"

#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "ATen/autocast_mode.h"
#include "ATen/detail/CUDAHooksInterface.h"
#include "c10/core/impl/DeviceGuardImplInterface.h"
#include "c10/util/Exception.h"
#include "c10/util/StringUtil.h"
#include "fake/cuda_runtime.h"
#include "fake/internal/autograd_engine.h"
#include "fake/internal/call_text.h"
#include "fake/internal/converter.h"
#include "fake/internal/hook.h"
#include "fake/internal/operator.h"
#include "fake/internal/tensor.h"
#include "fake/sparse/sparse_tensor.h"
#include "meta_kernels/core/check.h"
#include "meta_kernels/errors.h"

namespace faux::internal {
namespace {

bool AnyFake(Values arguments) {
  bool any = false;
  ForEachTensor(arguments,
                [&](const at::Tensor& tensor) { any |= faux::IsFake(tensor); });
  return any;
}

// Traces have no notation for sparse arguments, nor for autocast, which acts on
// the parts of a composite.
bool CanRecord(const Operator& op, Values arguments) {
  if (op.plan().strategy == Strategy::kDecompose &&
      (at::autocast::is_autocast_enabled(at::kCPU) ||
       at::autocast::is_autocast_enabled(at::kCUDA))) {
    return false;
  }
  bool sparse = false;
  ForEachTensor(arguments, [&](const at::Tensor& tensor) {
    sparse |= IsSparse(tensor.key_set());
  });
  return !sparse;
}

Stack TwinsOf(Values arguments) {
  Twins twins;
  Stack stack;
  stack.reserve(arguments.size());
  for (const c10::IValue& argument : arguments) {
    stack.push_back(argument.isStorage()
                        ? twins.Of(argument.toStorage())
                        : MapTensors(argument, [&](const at::Tensor& tensor) {
                            return twins.Of(tensor);
                          }));
  }
  return stack;
}

// A mode that stands for the real GPU that a call uses, or null if it uses
// none. "cuda" in the twins' arguments becomes the real current device.
std::shared_ptr<FakeState> ModeOfRealGpu(Stack& twins) {
  std::optional<c10::Device> gpu;
  ForEachTensor(Values(twins), [&](const at::Tensor& tensor) {
    if (tensor.is_cuda()) gpu = tensor.device();
  });
  for (c10::IValue& argument : twins) {
    if (!argument.isDevice() || !argument.toDevice().is_cuda()) continue;
    if (!argument.toDevice().has_index()) {
      argument = c10::impl::getDeviceGuardImpl(c10::kCUDA)->getDevice();
    }
    if (!gpu) gpu = argument.toDevice();
  }
  if (!gpu || gpu->index() >= at::detail::getCUDAHooks().deviceCount()) {
    return nullptr;
  }
  return std::make_shared<FakeState>(
      FakeModeOptions{.cuda = ReadDeviceProfile(gpu->index())});
}

Verdict NotCompared(std::string reason) {
  return {.skip_reason = std::move(reason), .compared = false};
}

// Some kernels, such as _unsafe_masked_index, replace the items of a list that
// they are given.
Stack WithOwnLists(Values arguments) {
  Stack copies = arguments.vec();
  for (c10::IValue& copy : copies) {
    if (copy.isList()) copy = copy.toList().copy();
  }
  return copies;
}

}  // namespace

Outcome ObserveFake(const std::shared_ptr<FakeState>& mode, const Operator& op,
                    Stack arguments) {
  const SilencedWarnings quiet;
  const ModeScope scope(mode);
  return Observe(arguments, arguments.size(), [&] {
    mode->Handle(op, c10::DispatchKeySet(c10::DispatchKey::CPU), arguments);
  });
}

Checker::Checker(CrossRefOptions options)
    : options_(std::move(options)),
      outer_(dynamic_cast<Checker*>(CurrentMode())),
      fake_(std::make_shared<FakeState>(FakeModeOptions())) {}

void Checker::Handle(const Operator& op, c10::DispatchKeySet keys,
                     Stack& stack) {
  const Plan& plan = op.plan();
  if (AnyFake(torch::jit::last(stack, plan.arguments.size()))) {
    Record(op, NotCompared("the inputs are fake"));
    const ModeScope scope(fake_);
    fake_->Handle(op, keys, stack);
  } else if (plan.strategy == Strategy::kPassBy ||
             (plan.strategy == Strategy::kDecomposeImplicitly &&
              !op.has_user_rules())) {
    // Its parts come back, as they would had autograd decomposed it.
    PassOn(op, keys, stack);
  } else if (Ignores(op)) {
    Record(op, NotCompared("ignored"));
    RunReal(op, keys, stack);
  } else {
    Check(op, keys, stack);
  }
}

void Checker::Check(const Operator& op, c10::DispatchKeySet keys,
                    Stack& stack) {
  const size_t count = op.plan().arguments.size();
  const Values arguments = torch::jit::last(stack, count);
  Stack twins;
  // The inputs as they were, for describing the call afterwards.
  Stack before;
  try {
    twins = TwinsOf(arguments);
    before = op.plan().writes ? TwinsOf(arguments) : WithOwnLists(arguments);
  } catch (const OwnError& error) {
    Record(op, NotCompared(error.reason()));
    return RunReal(op, keys, stack);
  }
  const std::shared_ptr<FakeState> gpu = ModeOfRealGpu(twins);
  const Outcome fake = ObserveFake(gpu ? gpu : fake_, op, std::move(twins));
  const Outcome real = Observe(stack, count, [&] { RunReal(op, keys, stack); });
  if (real.error_type == "MismatchError") std::rethrow_exception(real.error);
  if (options_.record && CanRecord(op, before)) {
    std::string line = TraceLine(DescribeCall(op, before), real);
    const std::scoped_lock lock(mutex_);
    trace_.lines.insert(std::move(line));
    if (gpu) trace_.cuda = *gpu->fake_cuda();
  }

  Verdict verdict = Compare(op, real, fake, options_);
  std::string first_finding;
  for (Finding& finding : verdict.findings) {
    finding.call = DescribeCall(op, before);
    finding.phase = IsInBackward() ? Phase::kBackward : Phase::kForward;
    if (first_finding.empty()) first_finding = c10::str(finding);
  }
  Record(op, std::move(verdict));
  if (!first_finding.empty() && !options_.keep_going) {
    Throw(ErrorKind::kMismatch, first_finding);
  }
  if (real.raised()) std::rethrow_exception(real.error);
}

void Checker::RunReal(const Operator& op, c10::DispatchKeySet keys,
                      Stack& stack) {
  if (outer_ != nullptr) return outer_->Handle(op, keys, stack);
  const RealScope real;
  PassOn(op, keys, stack);
}

bool Checker::Ignores(const Operator& op) {
  if (!options_.ignore_op) return false;
  {
    const std::scoped_lock lock(mutex_);
    const auto known = ignored_.find(&op);
    if (known != ignored_.end()) return known->second;
  }
  // Unlocked, since the predicate may wait for Python's lock.
  const RealScope real;
  const bool ignored = options_.ignore_op(op.handle());
  const std::scoped_lock lock(mutex_);
  return ignored_[&op] = ignored;
}

void Checker::Record(const Operator& op, Verdict verdict) {
  const std::scoped_lock lock(mutex_);
  AddToReport(op, std::move(verdict), report_);
}

Report Checker::report() const {
  const std::scoped_lock lock(mutex_);
  return report_;
}

Trace Checker::trace() const {
  FAUX_CHECK(options_.record, "there is no trace to save: set record");
  const std::scoped_lock lock(mutex_);
  return trace_;
}

}  // namespace faux::internal
