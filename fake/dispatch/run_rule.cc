#include "fake/dispatch/run_rule.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "base/check.h"
#include "c10/core/InferenceMode.h"
#include "c10/util/SmallVector.h"
#include "fake/dispatch/arguments.h"
#include "fake/dispatch/thread_caller.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/tensor.h"
#include "infer/evaluate.h"
#include "symbolic/operator_scope.h"

namespace faux::internal {
namespace {

using ResultKind = Results::Value::Kind;
using Tensors = c10::SmallVector<at::Tensor, 3>;

c10::StorageImpl* InputStorage(const TensorMeta& result) {
  return static_cast<c10::StorageImpl*>(const_cast<void*>(result.storage.id));
}

// A rule has no way to return a symbolic float or bool.
bool PushUnknownItem(const Operator& op, Stack& stack) {
  if (op.plan().facts->values != ValueEffect::kReadsItem) return false;
  const OperatorScope scope(op.handle().operator_name());
  const std::optional<Scalar> item = UnknownItem(stack.back().toTensor());
  if (item) stack.back() = *item;
  return item.has_value();
}

// Unlike ==, it leaves no guard.
bool SameBits(Sizes a, Sizes b) {
  return std::ranges::equal(a, b, {}, std::bit_cast<int64_t, Size>,
                            std::bit_cast<int64_t, Size>);
}

// Makes tensors of the results of one call.
class Wrapper {
 public:
  // With no `unobserved` mode, the thread's mode and watchers are looked up.
  Wrapper(c10::ArrayRef<Argument> arguments, const Mode* unobserved)
      : arguments_(arguments), unobserved_(unobserved) {}

  void Wrap(TensorList results, std::span<at::Tensor> wrapped) {
    results_ = results;
    wrapped_ = wrapped.data();
    for (size_t i = 0; i < results.size(); ++i) {
      const TensorMeta& result = results[i];
      if (!result.defined()) continue;
      wrapped[i] = result.same_tensor
                       ? UpdateInput(result)
                       : MakeFakeTensor(result, StorageFor(result));
    }
  }

 private:
  Origin OriginOfFirstInput() const {
    for (const Argument& argument : arguments_) {
      for (const TensorMeta& input : argument.tensors()) {
        if (const FakeStorage* storage = FakeStorage::Find(InputStorage(input)))
          return storage->origin();
      }
    }
    return {};
  }

  c10::Storage StorageFor(const TensorMeta& result) const {
    // A view of a real CPU scalar must not reach its data.
    if (c10::StorageImpl* input = InputStorage(result);
        input && IsFake(*input)) {
      return c10::Storage(
          c10::intrusive_ptr<c10::StorageImpl>::reclaim_copy(input));
    }
    if (const TensorMeta* first = EarlierInGroup(results_, result))
      return wrapped_[first - results_.data()].storage();
    return unobserved_ != nullptr
               ? MakeUnwatchedStorage(result.storage, result.device,
                                      OriginOfFirstInput(),
                                      unobserved_->storages())
               : MakeFakeStorage(result.storage, result.device,
                                 OriginOfFirstInput());
  }

  at::Tensor UpdateInput(const TensorMeta& result) const {
    auto& input =
        *static_cast<c10::TensorImpl*>(const_cast<void*>(result.origin));
    if (IsFake(input)) {
      const c10::Storage& storage = input.unsafe_storage();
      if (storage.unsafeGetStorageImpl() != result.storage.id) {
        input.set_storage_keep_dtype(StorageFor(result));
      }
      const Size nbytes(storage.sym_nbytes());
      if (!SameBits(nbytes, result.storage.nbytes)) {
        const Size needed = Max(nbytes, result.storage.nbytes);
        if (!SameBits(nbytes, needed)) {
          FakeStorage::Find(storage)->Reallocate(needed.sym());
        }
      }
      if (!SameBits(AsSizes(input.sym_sizes()), result.sizes) ||
          !SameBits(AsSizes(input.sym_strides()), result.strides) ||
          !SameBits(Size(input.sym_storage_offset()), result.offset)) {
        SetLayout(input, result);
      }
      if (input.is_conj() != result.conj) input._set_conj(result.conj);
    }
    return at::Tensor(
        c10::intrusive_ptr<c10::TensorImpl,
                           c10::UndefinedTensorImpl>::reclaim_copy(&input));
  }

  const c10::ArrayRef<Argument> arguments_;
  const Mode* const unobserved_;
  TensorList results_;
  const at::Tensor* wrapped_ = nullptr;
};

// The kernels of detach and of a view as a dtype make their result anew, so it
// has some or all of the thread's inference state, and not of its base's.
void FollowInferenceMode(const Plan& plan, at::Tensor& view) {
  const bool as_dtype =
      plan.arguments.back().kind == c10::TypeKind::ScalarTypeType;
  if ((!as_dtype && !plan.facts->detaches) ||
      view.is_inference() == c10::InferenceMode::is_enabled()) [[likely]] {
    return;
  }
  if (as_dtype) {
    view = MakeFakeTensorLike(MetaOf(view), view.storage());
  } else if (view.is_inference()) {
    view = at::Tensor(view.unsafeGetTensorImpl()->shallow_copy_and_detach(
        c10::VariableVersion(0), /*allow_tensor_metadata_change=*/true));
  }
}

// Whether the tensors that make up the result at `index` are all inference
// tensors.
bool HasOnlyInferenceOperands(c10::ArrayRef<c10::IValue> arguments,
                              size_t index) {
  return std::ranges::all_of(arguments, [&](const c10::IValue& argument) {
    const c10::IValue& operand =
        argument.isList() && index < argument.toListRef().size()
            ? argument.toListRef()[index]
            : argument;
    return !operand.isTensor() || operand.toTensor().is_inference();
  });
}

// Autograd leaves this to the kernel of an operator that returns nothing. The
// CPU's makes a call for each tensor, which inference mode may keep from
// counting.
void BumpVersions(c10::ArrayRef<c10::IValue> arguments, TensorList results,
                  const Tensors& wrapped) {
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].same_tensor) continue;
    const bool uncounted = c10::InferenceMode::is_enabled() &&
                           results[i].device.is_cpu() &&
                           HasOnlyInferenceOperands(arguments, i);
    if (!uncounted) wrapped[i].unsafeGetTensorImpl()->bump_version();
  }
}

// Results past the schema's returns only update the inputs that they are.
void Push(const Plan& plan, const Results& results, Tensors& wrapped,
          Stack& stack) {
  at::Tensor* next = wrapped.begin();
  for (size_t i = 0; i < plan.returns_written.size(); ++i) {
    const Results::Value& value = results.values[i];
    switch (value.kind) {
      case ResultKind::kTensor:
        stack.emplace_back(std::move(*next++));
        break;
      case ResultKind::kTensorList: {
        c10::List<at::Tensor> list;
        list.reserve(value.number.value());
        for (int64_t left = value.number.value(); left > 0; --left) {
          list.push_back(std::move(*next++));
        }
        stack.emplace_back(std::move(list));
        break;
      }
      case ResultKind::kInteger:
        stack.emplace_back(value.number.sym());
        break;
      case ResultKind::kBool:
        stack.emplace_back(value.number != 0);
        break;
    }
  }
}

}  // namespace

void RunPlannedRule(const Operator& op, Stack& stack) {
  const Plan& plan = op.plan();
  if (plan.rule->reads_data && PushUnknownItem(op, stack)) return;
  Results results;
  Tensors wrapped;
  try {
    const auto arguments = torch::jit::last(stack, plan.arguments.size());
    const UnboxedArguments unboxed(plan, arguments);
    EvaluateRule(plan, unboxed.get(), ThreadCaller(), results);
    wrapped.resize(results.tensors.size());
    Wrapper(unboxed.get(), nullptr).Wrap(results.tensors, wrapped);
    if (plan.returns_views && wrapped.size() == 1)
      FollowInferenceMode(plan, wrapped[0]);
    if (plan.returns_written.empty())
      BumpVersions(arguments, results.tensors, wrapped);
  } catch (...) {
    RethrowFromRule(op, stack);
  }
  torch::jit::drop(stack, plan.arguments.size());
  Push(plan, results, wrapped, stack);
  Size::ReleaseSymbols();
}

[[gnu::flatten]] void RunUnboxedRule(const Plan& plan,
                                     c10::ArrayRef<Argument> arguments,
                                     const Mode& mode,
                                     std::span<at::Tensor> tensors) {
  Results results;
  EvaluateRule(plan, arguments, ThreadCaller(), results);
  Wrapper wrapper(arguments, &mode);
  if (results.tensors.size() == tensors.size()) [[likely]] {
    wrapper.Wrap(results.tensors, tensors);
    if (plan.returns_views) FollowInferenceMode(plan, tensors[0]);
  } else {
    Tensors all(results.tensors.size());
    wrapper.Wrap(results.tensors, all);
    std::move(all.begin(), all.begin() + tensors.size(), tensors.begin());
  }
  Size::ReleaseSymbols();
}

void RethrowFromRule(const Operator& op, const Stack& stack) {
  try {
    throw;
  } catch (const OwnError& error) {
    std::string reason = error.reason();
    if (error.kind() == ErrorKind::kDataDependent) {
      for (const auto& answerer : CurrentMode()->answerers()) {
        reason += answerer->Explain(
            torch::jit::last(stack, op.plan().arguments.size()));
      }
    }
    Throw({error.kind(),
           reason + " (in " + DescribeCall(op.schema(), stack) + ")",
           error.condition()});
  } catch (...) {
    RethrowWithCall(op.schema(), stack);
  }
}

}  // namespace faux::internal
