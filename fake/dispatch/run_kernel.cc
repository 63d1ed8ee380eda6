#include "fake/dispatch/run_kernel.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "base/check.h"
#include "fake/dispatch/arguments.h"
#include "fake/dispatch/plain_kernels.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/converter.h"
#include "fake/tensor/device.h"
#include "fake/tensor/tensor.h"
#include "symbolic/symbol_table.h"

namespace faux::internal {
namespace {

using c10::DispatchKey;
using c10::DispatchKeySet;

std::atomic<const FakeKernels*> fake_kernels = nullptr;
thread_local std::vector<const c10::KernelFunction*> running_rules;
constinit thread_local int stand_in_depth = 0;

bool MayChange(const Operator& op, size_t argument) {
  return op.plan().arguments[argument].written ||
         (argument == 0 && op.plan().facts->moves_first_argument) ||
         // It grows the storage of its source, as set_ does.
         (argument == 1 && op.schema().name() == "aten::set");
}

// The metadata of the arguments that a call writes to.
class Snapshot {
 public:
  Snapshot(const Operator& op, Values arguments) {
    for (size_t i = 0; op.plan().writes && i < arguments.size(); ++i) {
      if (!MayChange(op, i)) continue;
      ForEachTensor(arguments[i], [&](const at::Tensor& tensor) {
        if (!tensor.has_storage() || !IsFake(*tensor.unsafeGetTensorImpl())) {
          return;
        }
        const FakeStorage* fake = StorageOf(tensor);
        entries_.push_back({tensor, tensor.storage(), MetaOf(tensor),
                            fake != nullptr ? fake->attachment() : nullptr});
        const TensorMeta& meta = entries_.back().meta;
        Own(meta.sizes);
        Own(meta.strides);
        Own({meta.offset, meta.storage.nbytes});
      });
    }
  }

  void Restore() const {
    for (const auto& [tensor, storage, meta, attachment] : entries_) {
      if (FakeStorage* fake = FakeStorage::Find(storage)) {
        fake->Attach(attachment);
      }
      storage.set_nbytes(meta.storage.nbytes.sym());
      tensor.unsafeGetTensorImpl()->set_storage_keep_dtype(storage);
      SetLayout(*tensor.unsafeGetTensorImpl(), meta);
    }
  }

 private:
  struct Entry {
    at::Tensor tensor;
    c10::Storage storage;
    TensorMeta meta;
    std::shared_ptr<const Attachment> attachment;
  };

  // A TensorMeta only borrows its symbols.
  void Own(Sizes sizes) {
    for (const Size size : sizes) {
      if (!size.is_plain()) symbols_.push_back(size.sym());
    }
  }

  std::vector<Entry> entries_;
  std::vector<c10::SymInt> symbols_;
};

// `run` gets a copy of the arguments, since it consumes those on the stack.
void RunRestoring(const Operator& op, Stack& stack,
                  absl::FunctionRef<void(Values)> run) {
  const Values top = torch::jit::last(stack, op.plan().arguments.size());
  const c10::SmallVector<c10::IValue, 8> arguments(top);
  const Snapshot snapshot(op, arguments);
  try {
    run(arguments);
  } catch (...) {
    snapshot.Restore();
    RethrowWithCall(op.schema(), arguments);
  }
}

void RunGuarded(const Operator& op, Stack& stack,
                absl::FunctionRef<void(Values)> run) {
  RunRestoring(op, stack, [&](Values arguments) {
    const OperatorScope scope(op.handle().operator_name());
    if (SymbolTable::AnyAlive()) [[unlikely]] {
      SpecializeIfRefused(stack, arguments.size(), [&] { run(arguments); });
    } else {
      run(arguments);
    }
  });
}

bool HasComposite(const c10::OperatorHandle& op) {
  return op.hasKernelForDispatchKey(DispatchKey::CompositeImplicitAutograd) ||
         op.hasKernelForDispatchKey(DispatchKey::CompositeExplicitAutograd) ||
         op.hasKernelForDispatchKey(
             DispatchKey::CompositeExplicitAutogradNonFunctional);
}

// Where the results of a kernel that does not know devices belong.
// A library's kernel may take some `host_inputs` beside those on a GPU.
c10::Device ResultDevice(Values arguments, bool host_inputs = true) {
  std::optional<c10::Device> device;
  for (const c10::IValue& argument : arguments) {
    if (argument.isDevice()) return ResolveDevice(argument.toDevice());
  }
  ForEachTensor(arguments, [&](const at::Tensor& tensor) {
    if (tensor.is_cpu() && (host_inputs || tensor.dim() == 0)) return;
    FAUX_CHECK(device.value_or(tensor.device()) == tensor.device(),
               "tensors must be on one device, but are on ", *device, " and ",
               tensor.device());
    device = tensor.device();
  });
  return device.value_or(c10::kCPU);
}

// A boxed kernel may leave any number of values on the stack.
void RunBoxed(const Operator& op, Stack& stack, absl::FunctionRef<void()> run) {
  const auto first =
      static_cast<int64_t>(stack.size() - op.plan().arguments.size());
  run();
  const int64_t returned = std::ssize(stack) - first;
  FAUX_CHECK(returned == std::ssize(op.plan().returns_written),
             "the kernel returned ", returned, " values, not ",
             op.plan().returns_written.size());
}

template <typename Replace>
void MapTop(Stack& stack, size_t count, const Replace& replace) {
  for (size_t i = stack.size() - count; i < stack.size(); ++i) {
    stack[i] = MapTensors(stack[i], replace);
  }
}

// Makes fake tensors of the real and meta ones that a kernel returned.
void AdoptResults(const Operator& op, Values arguments, Stack& stack) {
  std::optional<Twins> moved;
  Twins in_place;
  const Stack originals = stack;
  MapTop(stack, op.plan().returns_written.size(),
         [&](const at::Tensor& result) {
           if (result.is_meta()) {
             if (!moved) moved.emplace(ResultDevice(arguments));
             if (!moved->device()->is_meta()) return moved->Of(result);
           }
           return IsFake(*result.unsafeGetTensorImpl()) ? result
                                                        : in_place.Of(result);
         });
}

// A Meta kernel expects tensors on the meta device, so it gets twins there.
void RunMetaKernel(const Operator& op, Values arguments, Stack& stack) {
  Twins to_meta(c10::kMeta);
  // One meta tensor chooses this kernel in a real call too, beside any others.
  bool any_meta = false;
  ForEachTensor(arguments, [&](const at::Tensor& tensor) {
    any_meta |= tensor.is_meta();
  });
  Twins from_meta(any_meta ? c10::Device(c10::kMeta) : ResultDevice(arguments));
  Twins as_they_are;
  std::vector<std::pair<at::Tensor, at::Tensor>> inputs;
  MapTop(stack, arguments.size(), [&](const at::Tensor& input) {
    const at::Tensor twin = to_meta.Of(input);
    if (IsFake(*input.unsafeGetTensorImpl())) {
      from_meta.Pair(twin, input);
      inputs.emplace_back(input, twin);
    }
    return twin;
  });
  RunBoxed(op, stack, [&] {
    op.handle().redispatchBoxed(DispatchKeySet(DispatchKey::Meta), &stack);
  });
  const Stack originals = stack;
  MapTop(stack, op.plan().returns_written.size(),
         [&](const at::Tensor& result) {
           return (result.is_meta() ? from_meta : as_they_are).Of(result);
         });
  for (const auto& [input, twin] : inputs) {
    const c10::Storage storage = from_meta.Of(twin.storage());
    storage.set_nbytes(twin.storage().sym_nbytes());
    input.unsafeGetTensorImpl()->set_storage_keep_dtype(storage);
    SetLayout(*input.unsafeGetTensorImpl(), MetaOf(twin));
  }
}

}  // namespace

void RunComposite(const Operator& op, Stack& stack) {
  RunGuarded(op, stack, [&](Values arguments) {
    const auto [on_fakes, on_symbols] = op.substitutes();
    if (RunSubstitute(on_fakes, op, stack) ||
        (SymbolTable::AnyAlive() && RunSubstitute(on_symbols, op, stack)))
      return;
    // Unlike a composite, a device's kernel is wrapped in a check of devices.
    if (op.handle().hasKernelForDispatchKey(DispatchKey::CPU)) {
      ResultDevice(arguments, /*host_inputs=*/false);
    }
    // With no CPU kernel, that entry of the table is the composite.
    op.handle().redispatchBoxed(DispatchKeySet(DispatchKey::CPU), &stack);
  });
}

void RunScreened(const Operator& op, Stack& stack,
                 absl::FunctionRef<void()> run) {
  RunRestoring(op, stack, [&](Values arguments) {
    CheckPrecondition(op, arguments);
    run();
  });
}

bool IsInStandIn() { return stand_in_depth > 0; }

void RunThirdParty(const Operator& op, Stack& stack) {
  ++stand_in_depth;
  const absl::Cleanup finish = [] { --stand_in_depth; };
  RunGuarded(op, stack, [&](Values arguments) {
    const FakeKernels* kernels = fake_kernels.load();
    if (kernels != nullptr && kernels->run(op, stack)) {
      AdoptResults(op, arguments, stack);
    } else if (op.handle().hasKernelForDispatchKey(DispatchKey::Meta)) {
      RunMetaKernel(op, arguments, stack);
    } else if (HasComposite(op.handle())) {
      op.handle().redispatchBoxed(DispatchKeySet(DispatchKey::Meta), &stack);
    } else {
      ThrowUnsupported(
          {"the operator has no Meta or fake kernel; register "
           "one or a rule, or have fauxtensor.derive write one"});
    }
  });
}

Operator::UserRule NextUserRule(const Operator& op) {
  const std::vector<Operator::UserRule> rules = op.user_rules();
  const auto rule = std::find_if(rules.rbegin(), rules.rend(), [](auto& rule) {
    return std::ranges::find(running_rules, rule.get()) == running_rules.end();
  });
  return rule != rules.rend() ? *rule : nullptr;
}

void RunUserRule(const Operator& op, const c10::KernelFunction& rule,
                 DispatchKeySet keys, Stack& stack) {
  running_rules.push_back(&rule);
  ++stand_in_depth;
  const absl::Cleanup finish = [] {
    --stand_in_depth;
    running_rules.pop_back();
  };
  RunGuarded(op, stack, [&](Values arguments) {
    rule.callBoxed(op.handle(), keys, &stack);
    AdoptResults(op, arguments, stack);
  });
}

void SetFakeKernels(const FakeKernels* kernels) { fake_kernels = kernels; }

bool HasFakeKernel(const Operator& op) {
  const FakeKernels* kernels = fake_kernels.load();
  return kernels != nullptr && kernels->has(op);
}

}  // namespace faux::internal
