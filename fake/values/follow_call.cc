#include "fake/values/follow_call.h"

#include <algorithm>
#include <cstddef>
#include <exception>
#include <optional>

#include "ATen/core/Generator.h"
#include "base/check.h"
#include "base/errors.h"
#include "fake/dispatch/operator.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"
#include "fake/values/dynamic_sizes.h"
#include "fake/values/explain_origin.h"
#include "fake/values/knowledge.h"
#include "fake/values/known_values.h"
#include "fake/values/selective_writes.h"
#include "fake/values/write_recipe.h"

namespace faux::internal {
namespace {

using Reason = Origin::Reason;

bool IsWritten(Effect effect) {
  return effect == Effect::kUpdated || effect == Effect::kOverwritten;
}

// Such an array would go on to show the old values.
void CheckNoArraySeesWrite(const Operator& op, Values arguments) {
  if (!op.plan().writes) return;
  ForEachInput(op, arguments, [&](const at::Tensor& tensor, Effect effect) {
    FakeStorage* storage = IsWritten(effect) ? StorageOf(tensor) : nullptr;
    if (storage == nullptr || !IsLentToArray(*storage)) return;
    ThrowDataDependent({op.name(), " writes unknown values to ", MetaOf(tensor),
                        ", which shares its memory with a NumPy array; copy "
                        "the array, or delete it first"});
  });
}

// Of the storages that a call wrote to or made.
void Forget(const Operator& op, Values arguments, Values results,
            Origin origin) {
  CheckNoArraySeesWrite(op, arguments);
  c10::SmallVector<const FakeStorage*, 8> old;
  const auto forget = [&](const at::Tensor& tensor) {
    if (FakeStorage* storage = StorageOf(tensor))
      ForgetValues(*storage, origin);
  };
  ForEachInput(op, arguments, [&](const at::Tensor& tensor, Effect effect) {
    const bool written = IsWritten(effect);
    for (const at::Tensor& member : MembersOf(tensor)) {
      old.push_back(StorageOf(member));
      if (written) forget(member);
    }
    old.push_back(StorageOf(tensor));
    if (written) forget(tensor);
  });
  for (const c10::IValue& argument : arguments) {
    if (argument.isStorage()) {
      old.push_back(FakeStorage::Find(argument.toStorage()));
    }
  }
  std::ranges::sort(old);
  const auto forget_new = [&](const at::Tensor& tensor) {
    if (!std::ranges::binary_search(old, StorageOf(tensor))) forget(tensor);
  };
  ForEachTensor(results, [&](const at::Tensor& tensor) {
    std::ranges::for_each(MembersOf(tensor), forget_new);
    forget_new(tensor);
  });
}

// Empty if all that the call reads is known.
std::optional<Origin> UnknownInput(const Operator& op, Values arguments,
                                   bool from_constants, bool selects) {
  std::optional<Origin> origin;
  if (std::ranges::any_of(arguments, IsSymbolic)) origin = Origin();
  ForEachInput(op, arguments, [&](const at::Tensor& tensor, Effect effect) {
    const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
    if (origin || (effect == Effect::kOverwritten && from_constants) ||
        (effect == Effect::kUpdated && selects)) {
      return;
    }
    if (IsFake(impl) ? !HasKnownValues(impl) : !CanHaveValues(impl)) {
      origin = OriginOf(tensor);
    }
  });
  return origin;
}

// One coin, the order in which a loader takes its samples, or a job's data.
bool IsKnownDraw(const Operator& op, KnownValues level, Values arguments,
                 Values results) {
  bool known = std::ranges::none_of(arguments, [](const c10::IValue& value) {
    return value.isGenerator() && !value.toGenerator().device().is_cpu();
  });
  ForEachTensor(results, [&](const at::Tensor& result) {
    known &= CanHaveValues(*result.unsafeGetTensorImpl()) &&
             (result.numel() == 1 ||
              (result.is_cpu() &&
               (op.schema().name() == "aten::randperm" ||
                (level == KnownValues::kOfData && MayBeData(result)))));
  });
  return known && op.plan().returns_tensors;
}

// The sizes that a call reads. A recipe has only those after the call, which
// differ if an input was also resized as an out= argument.
SizeVector SizesRead(const Operator& op, Values arguments) {
  SizeVector sizes;
  if (!op.plan().writes) return sizes;
  ForEachInput(op, arguments, [&](const at::Tensor& tensor, Effect effect) {
    if (effect == Effect::kOverwritten) return;
    sizes.push_back(tensor.dim());
    for (const int64_t size : tensor.sizes()) sizes.push_back(size);
  });
  return sizes;
}

// For an operator such as item() or equal(), which returns no tensor.
void AnswerFromValues(const Operator& op, Values arguments, Stack& stack,
                      absl::FunctionRef<void()> rule) {
  // Optimizers call item() at every step, and an exception is slow.
  if (!op.plan().rule->reads_data) {
    try {
      return rule();
    } catch (const OwnError& error) {
      if (error.kind() != ErrorKind::kDataDependent) throw;
    }
  }
  const Stack results = CallOnValues(op, arguments);
  torch::jit::drop(stack, arguments.size());
  stack.insert(stack.end(), results.begin(), results.end());
}

// Why the results of a call on known inputs are unknown, if they are.
std::optional<Reason> Follow(const Operator& op, KnownValues level,
                             bool selects, Values arguments, Values results) {
  if (op.plan().source == Source::kRandom &&
      (level < KnownValues::kAll ||
       !IsKnownDraw(op, level, arguments, results))) {
    return Reason::kRandom;
  }
  if (!selects) return WriteRecipe(op, arguments, results);
  ByteRanges selected;
  try {
    selected = SelectedBytes(op, arguments);
  } catch (const std::exception&) {
    return Reason::kFailed;
  }
  return WriteRecipe(op, arguments, results, &selected);
}

// For a call that has an input with contents, or that makes values of its own.
// Those count only from kAll on.
void RunRuleWithValues(const Operator& op, KnownValues level, Stack& stack,
                       absl::FunctionRef<void()> rule) {
  const Plan& plan = op.plan();
  const size_t first = stack.size() - plan.arguments.size();
  const c10::SmallVector<c10::IValue, 8> arguments(Values(stack).slice(first));
  const bool from_constants = level >= KnownValues::kAll;
  const bool selects = from_constants && FillsSelectively(op, arguments);
  std::optional<Origin> unknown =
      plan.source == Source::kNowhere
          ? OriginHere(op, Reason::kUninitialized)
          : UnknownInput(op, arguments, from_constants, selects);
  if (!unknown && !plan.returns_tensors && !plan.writes) {
    return AnswerFromValues(op, arguments, stack, rule);
  }
  const SizeVector sizes = unknown ? SizeVector() : SizesRead(op, arguments);
  {
    const KnownCall known(unknown || plan.writes ? nullptr : &op, arguments);
    rule();
  }
  // Any storage that these take keeps its contents.
  if (plan.changes_layout_only) return;
  const Values results = Values(stack).slice(first);
  if (!unknown) {
    const auto reason = sizes == SizesRead(op, arguments)
                            ? Follow(op, level, selects, arguments, results)
                            : Reason::kResized;
    if (reason) unknown = OriginHere(op, *reason);
  }
  if (unknown) Forget(op, arguments, results, *unknown);
}

// For a kernel whose work on fake tensors may only stand in for the real work:
// what it writes and what it makes is unknown afterwards.
void RunOpaque(const Operator& op, Stack& stack,
               absl::FunctionRef<void()> run) {
  const size_t first = stack.size() - op.plan().arguments.size();
  const c10::SmallVector<c10::IValue, 8> arguments(Values(stack).slice(first));
  run();
  Forget(op, arguments, Values(stack).slice(first),
         OriginHere(op, Reason::kOpaque));
}

// With no fake input, a call computes on numbers, as torch.div(6, 2) does.
bool StartsValues(const FakeCall& call) {
  return call.op.plan().starts_values || !call.keys.has(c10::DispatchKey::Fake);
}

class Follower final : public Answerer {
 public:
  explicit Follower(KnownValues known) : known_(known) {}

  void Answer(const FakeCall& call, Stack& stack,
              absl::FunctionRef<void()> next) const override {
    using enum FakeCall::Route;
    const bool all = known_ >= KnownValues::kAll;
    if (call.route == kStandIn || call.route == kOtherLayout) {
      RunOpaque(call.op, stack, next);
    } else if (call.route == kRule &&
               (call.any_attachment || (all && StartsValues(call)))) {
      RunRuleWithValues(call.op, known_, stack, next);
    } else {
      next();
    }
  }

  std::optional<Size> ChooseSize(const SizeQuestion& question) const override {
    if (known_ == KnownValues::kBesideSymbols) return std::nullopt;
    const std::optional<Size> size = SizeFromValues(question);
    return size || !HiddenSizes::OnThisThread() ? size : question.high;
  }

  std::shared_ptr<const Attachment> AttachmentFor(const at::Tensor& real,
                                                  bool literal) const override {
    return literal || known_ >= KnownValues::kAll
               ? ContentsOfReal(real, literal, known_ == KnownValues::kOfData)
               : nullptr;
  }

  std::string Explain(Values arguments) const override {
    return DescribeOrigins(arguments);
  }

 private:
  const KnownValues known_;
};

}  // namespace

const Answerer& ValuesAnswerer(KnownValues known) {
  using enum KnownValues;
  static const auto* const followers =
      new Follower[4]{Follower(kOfLiterals), Follower(kBesideSymbols),
                      Follower(kAll), Follower(kOfData)};
  return followers[static_cast<size_t>(known)];
}

}  // namespace faux::internal
