#include "fake/values/recipe.h"

#include <algorithm>
#include <cstddef>
#include <exception>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "base/check.h"
#include "c10/core/DefaultDtype.h"
#include "fake/dispatch/operator.h"
#include "fake/tensor/tensor.h"
#include "meta_kernels/core/allocate.h"

namespace faux::internal {
namespace {

// It marks the places of tensors among a recipe's arguments.
const at::Tensor& Placeholder() {
  static const auto* const tensor = new at::Tensor(
      TensorOver(CopyOfBytes(nullptr, 1), Empty({}, {kBool, c10::kCPU})));
  return *tensor;
}

// Where nothing else needs the old contents, the call writes over them.
c10::Storage StartOf(const Recipe::Output& output) {
  if (output.before == nullptr) return CopyOfBytes(nullptr, output.nbytes);
  if (output.before.use_count() == 1) return output.before->Kept().Take();
  return CopyOfBytes(output.before->Kept().Get().data(), output.nbytes);
}

bool IsFraction(Dtype dtype) {
  return c10::isFloatingType(dtype) || c10::isComplexType(dtype);
}

}  // namespace

std::shared_ptr<const Contents> Contents::TryCopy(const c10::Storage& real) {
  try {
    return std::make_shared<const Contents>(
        CopyOfBytes(real.data(), real.nbytes()));
  } catch (const OwnError&) {
    return nullptr;
  }
}

KeptBytes& Contents::Kept() const {
  if (kept_) return *kept_;
  recipe_->Evaluate();
  return recipe_->Computed(output_);
}

UnseenRealCalls::UnseenRealCalls()
    : keys_(c10::DispatchKeySet(c10::DispatchKey::BackendSelect),
            c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                c10::autocast_dispatch_keyset | kFakeTensorKeys) {}

at::Tensor TensorOver(const c10::Storage& bytes, const TensorMeta& meta) {
  at::Tensor real = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(bytes), c10::DispatchKey::CPU,
      caffe2::TypeMeta::fromScalarType(meta.dtype));
  c10::TensorImpl& impl = *real.unsafeGetTensorImpl();
  SetLayout(impl, meta);
  impl._set_conj(meta.conj);
  impl._set_neg(meta.neg);
  if (meta.wrapped_number) impl.set_wrapped_number(true);
  return real;
}

Stack CallOnCpu(const Operator& op, Stack arguments) {
  if (op.plan().facts->values == ValueEffect::kCopiesFirstArgument)
    return {arguments.front()};
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].isDevice()) arguments[i] = c10::Device(c10::kCPU);
    if (op.schema().arguments()[i].name() == "pin_memory") arguments[i] = false;
  }
  const UnseenRealCalls unseen;
  const MeteredKernels metered;
  CallBoxed(op, arguments);
  return arguments;
}

namespace {

// Some kernels, such as that of histc, take integers only on CUDA. Doubles
// stand in for them, if they can do so exactly.
Stack CallOnIntegers(const Operator& op, Stack arguments) {
  try {
    return CallOnCpu(op, arguments);
  } catch (const c10::NotImplementedError&) {
    if (!arguments.front().isTensor()) throw;
    const UnseenRealCalls unseen;
    const at::Tensor integers = arguments.front().toTensor();
    const at::Tensor doubles = integers.to(kDouble);
    if (!doubles.to(integers.scalar_type()).equal(integers)) throw;
    arguments.front() = doubles;
    Stack results = CallOnCpu(op, std::move(arguments));
    return {results.front().toTensor().to(integers.scalar_type())};
  }
}

}  // namespace

Recipe::Recipe(const Operator& op, Values arguments,
               std::vector<Operand> inputs, std::vector<Operand> results,
               std::vector<Output> outputs)
    : op_(op),
      inputs_(std::move(inputs)),
      results_(std::move(results)),
      outputs_(std::move(outputs)),
      default_dtype_(c10::get_default_dtype_as_scalartype()),
      cost_({.calls = 1}),
      charge_(sizeof(Recipe) + arguments.size() * sizeof(c10::IValue) +
              (inputs_.capacity() + results_.capacity()) * sizeof(Operand)) {
  arguments_.reserve(arguments.size());
  for (const c10::IValue& argument : arguments) {
    arguments_.push_back(MapTensors(
        argument, [](const at::Tensor& /*tensor*/) { return Placeholder(); }));
  }
  absl::flat_hash_set<const Recipe*> counted;
  const auto add = [&](const Contents* contents) {
    if (contents == nullptr || contents->recipe() == nullptr ||
        !counted.insert(contents->recipe()).second) {
      return;
    }
    const Cost other = contents->recipe()->cost();
    cost_ = {cost_.calls + other.calls, cost_.bytes + other.bytes,
             cost_.tiny && other.tiny};
  };
  for (const Output& output : outputs_) add(output.before.get());
  for (const std::vector<Operand>* operands : {&inputs_, &results_}) {
    for (const auto& [meta, contents, output] : *operands) {
      const int64_t bytes = (meta.numel() * meta.itemsize()).value();
      cost_.bytes += bytes;
      cost_.tiny &= Max(bytes, meta.storage.nbytes) <= kTinyBytes;
      add(contents.get());
    }
  }
}

void Recipe::Evaluate() {
  if (done_) return;
  const std::scoped_lock lock(mutex_);
  if (done_) return;
  try {
    for (c10::Storage& bytes : Compute()) {
      computed_.push_back(std::make_unique<KeptBytes>(std::move(bytes)));
    }
  } catch (const OwnError&) {
    throw;
  } catch (const std::exception&) {
    ThrowDataDependent({"the values derive from ", op_.name(),
                        ", which failed on the CPU: ", CurrentErrorMessage()});
  }
  done_ = true;
  arguments_ = Stack();
  inputs_ = results_ = std::vector<Operand>();
  outputs_ = std::vector<Output>();
}

// Integers become fractions in the default dtype, which is the process's own.
void Recipe::UndoNewDefaultDtype(Stack& arguments) const {
  if (const auto dtype = op_.schema().argumentIndexWithName("dtype");
      dtype && (inputs_.empty() || !arguments[*dtype].isNone())) {
    if (inputs_.empty()) arguments[*dtype] = results_.front().meta.dtype;
    return;
  }
  if (c10::get_default_dtype_as_scalartype() == default_dtype_) return;
  const size_t read = arguments.size() - op_.plan().out_count;
  bool makes_fractions = std::ranges::any_of(results_, [](const Operand& each) {
    return IsFraction(each.meta.dtype);
  });
  bool has_own_dtype = false;
  bool reads_tensors = false;
  for (const c10::IValue& argument : Values(arguments).slice(0, read)) {
    makes_fractions |= argument.isDouble() || argument.isComplexDouble();
    ForEachTensor(argument, [&](const at::Tensor& tensor) {
      const bool number = tensor.unsafeGetTensorImpl()->is_wrapped_number();
      reads_tensors = true;
      (number ? makes_fractions : has_own_dtype) |=
          IsFraction(tensor.scalar_type());
    });
  }
  if (!reads_tensors || has_own_dtype || !makes_fractions) return;
  FAUX_CHECK(op_.handle().hasTag(at::Tag::pointwise) &&
                 read == arguments.size() && !op_.plan().writes,
             "the default dtype has changed since the call");
  const UnseenRealCalls unseen;
  for (size_t i = 0; i < read; ++i) {
    if (op_.plan().argument_names[i] == "condition") continue;
    arguments[i] = MapTensors(arguments[i], [&](const at::Tensor& tensor) {
      const bool number = tensor.unsafeGetTensorImpl()->is_wrapped_number();
      return number ? tensor : tensor.to(default_dtype_);
    });
  }
}

std::vector<c10::Storage> Recipe::Compute() const {
  // Earlier calls go first, so that no output waits for them in memory.
  for (const Operand& input : inputs_) {
    if (input.contents != nullptr) input.contents->Kept();
  }
  std::vector<c10::Storage> made(outputs_.size());
  std::ranges::transform(outputs_, made.begin(), StartOf);
  const auto real = [&](const Operand& operand) {
    return TensorOver(operand.output >= 0 ? made[operand.output]
                                          : operand.contents->Kept().Get(),
                      operand.meta);
  };
  Stack arguments = arguments_;
  size_t next = 0;
  for (c10::IValue& argument : arguments) {
    argument = MapTensors(argument, [&](const at::Tensor& /*placeholder*/) {
      return real(inputs_[next++]);
    });
  }
  UndoNewDefaultDtype(arguments);
  const bool integers_on_gpu =
      !op_.plan().writes && inputs_.size() == 1 && results_.size() == 1 &&
      inputs_[0].meta.is_cuda() && kIntegers.has(inputs_[0].meta.dtype) &&
      results_[0].meta.dtype == inputs_[0].meta.dtype;
  const Stack results = integers_on_gpu
                            ? CallOnIntegers(op_, std::move(arguments))
                            : CallOnCpu(op_, std::move(arguments));
  const UnseenRealCalls unseen;
  next = 0;
  ForEachTensor(Values(results), [&](const at::Tensor& result) {
    const Operand& expected = results_.at(next++);
    if (expected.output < 0 || expected.meta.empty()) return;
    FAUX_CHECK(result.scalar_type() == expected.meta.dtype &&
                   AsSizes(result.sym_sizes()) == Sizes(expected.meta.sizes),
               "it gives ", MetaOf(result), ", not ", expected.meta);
    real(expected).copy_(result);
  });
  FAUX_CHECK(next == results_.size(), "it gives ", next, " tensors, not ",
             results_.size());
  return made;
}

}  // namespace faux::internal
