#include "fake/internal/run_rule.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "c10/util/SmallVector.h"
#include "c10/util/safe_numerics.h"
#include "fake/internal/arguments.h"
#include "fake/internal/call_text.h"
#include "fake/internal/mode.h"
#include "fake/internal/operator.h"
#include "fake/internal/tensor.h"
#include "fake/symbolic/symbol_table.h"
#include "fake/symbolic/symbolic_rule.h"
#include "fake/symbolic/unknowns.h"
#include "meta_kernels/core/check.h"
#include "meta_kernels/core/forms.h"

namespace faux::internal {
namespace {

using ResultKind = Results::Value::Kind;
using Tensors = c10::SmallVector<at::Tensor, 3>;

c10::StorageImpl* InputStorage(const TensorMeta& result) {
  return static_cast<c10::StorageImpl*>(const_cast<void*>(result.storage.id));
}

// LibTorch counts the elements only after it has stored the sizes.
void CheckCountable(Sizes sizes) {
  if (!std::ranges::all_of(sizes, &Size::is_plain)) return;
  uint64_t count = 0;
  const bool overflows = c10::safe_multiplies_u64(
      c10::asIntArrayRefUnchecked(AsSymInts(sizes)), &count);
  FAUX_CHECK(!overflows && std::in_range<int64_t>(count),
             "the product of the sizes ", sizes, " overflows");
}

// Marks the results that the schema says are inputs, and checks that they can
// take their new metadata.
void PrepareWrites(const Plan& plan, Results& results) {
  TensorMeta* next = results.tensors.begin();
  for (size_t i = 0; i < plan.returns_written.size(); ++i) {
    const Results::Value& value = results.values[i];
    if (value.kind != ResultKind::kTensor &&
        value.kind != ResultKind::kTensorList) {
      continue;
    }
    for (int64_t left = value.number.value(); left > 0; --left) {
      (next++)->same_tensor |= plan.returns_written[i] != 0;
    }
  }
  for (const TensorMeta& result : results.tensors) {
    if (!result.same_tensor) continue;
    if (result.origin == nullptr) {
      ThrowUnsupported({"the rule returns a new tensor for one written to"});
    }
    CheckCountable(result.sizes);
    const c10::StorageImpl* storage = InputStorage(result);
    FAUX_CHECK(storage == nullptr || storage->resizable() ||
                   result.storage.nbytes <= Size(storage->sym_nbytes()),
               "the storage is not resizable, but needs ",
               result.storage.nbytes, " bytes");
  }
}

void ComputeResults(const Plan& plan, const Call& call, Results& results) {
  if (plan.strategy == Strategy::kRule) {
    RunRule(*plan.rule, call, results);
  } else if (plan.strategy == Strategy::kInPlaceForm) {
    RunInPlace(*plan.rule, call, results);
  } else {
    RunOut(*plan.rule, call, plan.out_count, results);
  }
  if (results.values.size() < plan.returns_written.size()) {
    ThrowUnsupported({"the rule returns too few results"});
  }
  if (plan.writes) PrepareWrites(plan, results);
}

// False if neither the call nor the mode has symbols.
[[gnu::noinline]] bool ComputeOnSymbols(const Operator& op, const Call& call,
                                        Results& results) {
  SymbolTable* table = TableOf(call);
  if (table == nullptr && op.plan().dynamic_sizes) {
    table = CurrentMode()->symbols();
  }
  if (table == nullptr) return false;
  RunOnSymbols(
      *table, [&](Results& one) { ComputeResults(op.plan(), call, one); },
      results);
  return true;
}

void Compute(const Operator& op, const Call& call, Results& results) {
  std::optional<OperatorScope> scope;
  if (SymbolTable::AnyAlive() || op.plan().dynamic_sizes) [[unlikely]] {
    scope.emplace(op.handle().operator_name());
    if (ComputeOnSymbols(op, call, results)) return;
  }
  ComputeResults(op.plan(), call, results);
}

// A rule has no way to return a symbolic float or bool.
bool PushUnknownItem(const Operator& op, Stack& stack) {
  if (op.name() != "aten::_local_scalar_dense") return false;
  const OperatorScope scope(op.handle().operator_name());
  const std::optional<Scalar> item = UnknownItem(stack.back().toTensor());
  if (item) stack.back() = *item;
  return item.has_value();
}

Origin OriginOfFirstInput(const Call& call) {
  for (const Argument& argument : call.arguments) {
    for (const TensorMeta& input : argument.tensors()) {
      if (const FakeStorage* storage = FakeStorage::Find(InputStorage(input))) {
        return storage->origin();
      }
    }
  }
  return {};
}

c10::Storage StorageFor(const Call& call, const TensorMeta& result,
                        TensorList earlier,
                        std::span<const at::Tensor> wrapped) {
  // A view of a real CPU scalar must not reach its data.
  if (c10::StorageImpl* input = InputStorage(result); input && IsFake(*input)) {
    return c10::Storage(
        c10::intrusive_ptr<c10::StorageImpl>::reclaim_copy(input));
  }
  if (result.storage.group != 0) {
    for (size_t i = 0; i < earlier.size(); ++i) {
      if (earlier[i].storage.group == result.storage.group) {
        return wrapped[i].storage();
      }
    }
  }
  return MakeFakeStorage(result.storage, result.device,
                         OriginOfFirstInput(call));
}

// Unlike ==, it leaves no guard.
bool SameBits(Sizes a, Sizes b) {
  return std::ranges::equal(a, b, {}, std::bit_cast<int64_t, Size>,
                            std::bit_cast<int64_t, Size>);
}

at::Tensor UpdateInput(const Call& call, const TensorMeta& result,
                       TensorList earlier,
                       std::span<const at::Tensor> wrapped) {
  auto& input =
      *static_cast<c10::TensorImpl*>(const_cast<void*>(result.origin));
  if (IsFake(input)) {
    const c10::Storage& storage = input.unsafe_storage();
    if (storage.unsafeGetStorageImpl() != result.storage.id) {
      input.set_storage_keep_dtype(StorageFor(call, result, earlier, wrapped));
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

void Wrap(const Call& call, TensorList results, std::span<at::Tensor> wrapped) {
  for (size_t i = 0; i < results.size(); ++i) {
    const TensorMeta& result = results[i];
    if (!result.defined()) continue;
    const TensorList earlier(results.data(), i);
    wrapped[i] = result.same_tensor
                     ? UpdateInput(call, result, earlier, wrapped)
                     : MakeFakeTensor(
                           result, StorageFor(call, result, earlier, wrapped));
  }
}

// Autograd leaves this to the kernel of an operator that returns nothing.
void BumpVersions(TensorList results, const Tensors& wrapped) {
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].same_tensor)
      wrapped[i].unsafeGetTensorImpl()->bump_version();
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
    const UnboxedArguments unboxed(
        plan, torch::jit::last(stack, plan.arguments.size()));
    const Call call = unboxed.call();
    Compute(op, call, results);
    wrapped.resize(results.tensors.size());
    Wrap(call, results.tensors, wrapped);
    if (plan.returns_written.empty()) BumpVersions(results.tensors, wrapped);
  } catch (const OwnError& error) {
    const std::string origins =
        error.kind() == ErrorKind::kDataDependent
            ? DescribeOrigins(torch::jit::last(stack, plan.arguments.size()))
            : "";
    Throw(error.kind(),
          error.reason() + origins + " (in " + DescribeCall(op, stack) + ")");
  } catch (c10::Error& error) {
    error.add_context("in " + DescribeCall(op, stack));
    throw;
  }
  torch::jit::drop(stack, plan.arguments.size());
  Push(plan, results, wrapped, stack);
  Size::ReleaseSymbols();
}

[[gnu::flatten]] bool TryPlannedRule(const Operator& op, const Call& call,
                                     std::span<at::Tensor> tensors) {
  Results results;
  try {
    Compute(op, call, results);
    if (results.tensors.size() != tensors.size()) return false;
    Wrap(call, results.tensors, tensors);
  } catch (const std::exception&) {
    return false;
  }
  Size::ReleaseSymbols();
  return true;
}

}  // namespace faux::internal
