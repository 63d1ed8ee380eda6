#include "crossref/internal/checker.h"

#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "ATen/autocast_mode.h"
#include "base/check.h"
#include "base/errors.h"
#include "c10/util/Exception.h"
#include "crossref/internal/copies.h"
#include "fake/dispatch/autograd_engine.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/mode_scope.h"
#include "fake/dispatch/operator.h"
#include "fake/internal/features.h"
#include "fake/sparse/sparse_tensor.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/tensor.h"

namespace faux::internal {
namespace {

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

// Pointwise in-place operators, an optimizer's staple, keep it.
bool MayChangeMetadata(const Operator& op) {
  return op.plan().writes && (op.plan().strategy != Strategy::kInPlaceForm ||
                              !op.handle().hasTag(at::Tag::pointwise));
}

}  // namespace

bool IsTransparent(const Operator& op) {
  const Strategy strategy = op.plan().strategy;
  return strategy == Strategy::kPassBy ||
         (strategy == Strategy::kDecomposeImplicitly && !op.has_user_rules());
}

bool IsTraced(Values arguments) {
  return std::ranges::any_of(arguments, [](const c10::IValue& value) {
    if (value.isTensor())
      return value.toTensor()
          .unsafeGetTensorImpl()
          ->has_symbolic_sizes_strides();
    return value.isList()
               ? IsTraced(value.toListRef())
               : value.isSymInt() || value.isSymFloat() || value.isSymBool();
  });
}

bool AnyFake(Values arguments) {
  bool any = false;
  ForEachTensor(arguments, [&](const at::Tensor& tensor) {
    any |= IsFake(*tensor.unsafeGetTensorImpl());
  });
  return any;
}

void RunOnFakeInputs(const Operator& op, c10::DispatchKeySet keys,
                     Stack& stack) {
  const ModeScope scope(MakeFakeState());
  CurrentMode()->Handle(op, keys, stack);
}

Checker::Checker(CrossRefOptions options, std::shared_ptr<const FakeSide> side)
    : options_(std::move(options)),
      outer_(dynamic_cast<Checker*>(CurrentMode())),
      side_(side != nullptr ? std::move(side)
                            : MakeFakeSide(options_.subject)) {}

void Checker::Handle(const Operator& op, c10::DispatchKeySet keys,
                     Stack& stack) {
  if (AnyFake(torch::jit::last(stack, op.plan().arguments.size()))) {
    report_.Record(op, NotCompared("the inputs are fake"));
    RunOnFakeInputs(op, keys, stack);
  } else if (IsTransparent(op)) {
    PassOn(op, keys, stack);
  } else if (IsTraced(torch::jit::last(stack, op.plan().arguments.size()))) {
    report_.Record(op, NotCompared("PyTorch is tracing it on symbols"));
    RunReal(op, keys, stack);
  } else if (Ignores(op)) {
    report_.Record(op, NotCompared("ignored"));
    RunReal(op, keys, stack);
  } else {
    Check(op, keys, stack);
  }
}

void Checker::Check(const Operator& op, c10::DispatchKeySet keys,
                    Stack& stack) {
  // A tracer's result may have symbols although no argument has.
  const Size::KeptSymbols kept;
  const size_t count = op.plan().arguments.size();
  const Values arguments = torch::jit::last(stack, count);
  // The inputs as they were, for describing the call afterwards.
  Stack before;
  std::string obstacle;
  const Outcome fake = [&]() -> Outcome {
    try {
      before = MayChangeMetadata(op) ? FakeTwinsOf(arguments)
                                     : WithOwnLists(arguments);
      return side_->Answer(op, arguments);
    } catch (const OwnError& error) {
      obstacle = error.reason();
      return {};
    }
  }();
  if (!obstacle.empty()) {
    report_.Record(op, NotCompared(obstacle));
    return RunReal(op, keys, stack);
  }
  const Outcome real = Observe(stack, count, [&] { RunReal(op, keys, stack); });
  if (real.error_type == kMismatch) std::rethrow_exception(real.error);
  if (options_.record && CanRecord(op, before)) {
    std::string line = TraceLine(DescribeCall(op.schema(), before), real);
    const std::scoped_lock lock(mutex_);
    trace_.lines.insert(std::move(line));
    trace_.cuda = ProfileOfRealGpu(before).value_or(trace_.cuda);
  }

  Verdict verdict = Compare(op, real, fake, options_);
  for (Finding& finding : verdict.findings) {
    finding.call = DescribeCall(op.schema(), before);
    finding.phase = IsInBackward() ? Phase::kBackward : Phase::kForward;
  }
  report_.Record(op, std::move(verdict));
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

Trace Checker::trace() const {
  FAUX_CHECK(options_.record, "there is no trace to save: set record");
  const std::scoped_lock lock(mutex_);
  return trace_;
}

}  // namespace faux::internal
