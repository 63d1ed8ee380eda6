// Operators that read lengths or positions through a tensor's data pointer.
// Here they get them from known values.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "ATen/ops/_use_cudnn_ctc_loss.h"
#include "ATen/ops/cat.h"
#include "ATen/ops/empty.h"
#include "ATen/ops/empty_strided.h"
#include "ATen/ops/from_blob.h"
#include "ATen/ops/full.h"
#include "ATen/ops/zeros.h"
#include "base/check.h"
#include "fake/dispatch/mode.h"
#include "fake/substitutes/substitutes.h"
#include "fake/values/known_values.h"
#include "fake/values/recipe.h"

namespace faux::internal {
namespace {

using Lengths = std::vector<int64_t>;

bool IsKnownFake(const at::Tensor& tensor) {
  return HasKnownValues(*tensor.unsafeGetTensorImpl());
}

// Of a fake tensor of integers, or of a real one on the CPU.
std::optional<Lengths> ReadLengths(const c10::IValue& argument) {
  const at::Tensor& tensor = argument.toTensor();
  const bool is_real = tensor.is_cpu() && tensor.has_storage() &&
                       tensor.layout() == c10::kStrided &&
                       StorageOf(tensor) == nullptr &&
                       !tensor.key_set().has_any(c10::python_ks);
  if ((!is_real && !IsKnownFake(tensor)) ||
      !c10::isIntegralType(tensor.scalar_type(), /*includeBool=*/false)) {
    return std::nullopt;
  }
  const UnseenRealCalls unseen;
  const at::Tensor values = ValuesOf(tensor).to(kLong).contiguous();
  const auto* first = values.const_data_ptr<int64_t>();
  return Lengths(first, first + values.numel());
}

// Of the lengths or the batch sizes of sequences, which come longest first.
std::optional<Lengths> ReadDescending(const Operator& op, Values arguments,
                                      size_t index) {
  const at::Tensor& tensor = arguments[index].toTensor();
  if (!tensor.is_cpu() || tensor.dim() != 1 || tensor.scalar_type() != kLong)
    return std::nullopt;
  std::optional<Lengths> lengths = ReadLengths(arguments[index]);
  FAUX_CHECK(!lengths || (!lengths->empty() && lengths->back() > 0 &&
                          std::ranges::is_sorted(*lengths, std::greater())),
             op.plan().argument_names[index], " of ", op.name(),
             " must be positive and sorted in decreasing order, but are ",
             c10::IntArrayRef(*lengths));
  return lengths;
}

// For each number from 0, how many of the descending `counts` are above it. So
// lengths give batch sizes, and batch sizes give lengths.
at::Tensor Conjugate(const Lengths& counts) {
  at::Tensor result =
      at::empty({counts.front()}, at::device(c10::kCPU).dtype(kLong));
  if (StorageOf(result) == nullptr ||
      !CanHaveValues(*result.unsafeGetTensorImpl())) {
    return result;
  }
  Lengths above;
  for (int64_t i = std::ssize(counts); i > 0; --i)
    above.resize(counts[i - 1], i);
  const UnseenRealCalls unseen;
  StorageOf(result)->Attach(
      ContentsOfReal(at::from_blob(above.data(), result.sizes(), kLong).clone(),
                     /*literal=*/true));
  return result;
}

// Autograd has a formula for this one, so it gives way only below autograd.
MaybeResults Pack(const Operator& op, Values arguments) {
  const at::Tensor& given = arguments[0].toTensor();
  if (!c10::impl::tls_is_dispatch_key_excluded(
          c10::DispatchKey::AutogradFunctionality) ||
      given.dim() < 2 || given.sym_numel() == 0) {
    return std::nullopt;
  }
  const std::optional<Lengths> lengths = ReadDescending(op, arguments, 1);
  if (!lengths) return std::nullopt;
  const at::Tensor input =
      arguments[2].toBool() ? given.transpose(0, 1) : given;
  FAUX_CHECK(input.sym_size(1) == std::ssize(*lengths), "lengths has ",
             lengths->size(), " entries for a batch of ", input.sym_size(1));
  c10::SymDimVector rows(input.sym_sizes().slice(1));
  rows.front() = -1;
  std::vector<at::Tensor> blocks;
  int64_t done = 0;
  for (int64_t batch = std::ssize(*lengths); batch > 0; --batch) {
    const int64_t end = (*lengths)[batch - 1];
    if (end == done) continue;
    const at::Tensor block = input.slice(0, done, end).slice(1, 0, batch);
    blocks.push_back(block.contiguous().view_symint(rows));
    done = end;
  }
  return Stack{at::cat(blocks), Conjugate(*lengths)};
}

// `padded` has the steps first.
at::Tensor Unpacked(const at::Tensor& data, const Lengths& batch_sizes,
                    const at::Tensor& padded, bool batch_first) {
  int64_t row = 0;
  for (auto run = batch_sizes.begin(); run != batch_sizes.end();) {
    const int64_t batch = *run;
    const auto end =
        std::upper_bound(run, batch_sizes.end(), batch, std::greater());
    const int64_t steps = end - run;
    padded.narrow(0, run - batch_sizes.begin(), steps)
        .narrow(1, 0, batch)
        .copy_(data.slice(0, row, row + steps * batch)
                   .unflatten(0, {steps, batch}));
    row += steps * batch;
    run = end;
  }
  return batch_first ? padded.transpose(0, 1) : padded;
}

MaybeResults PackBackward(const Operator& op, Values arguments) {
  const at::Tensor& gradient = arguments[0].toTensor();
  std::vector<c10::SymInt> sizes = arguments[1].toSymIntVector();
  const std::optional<Lengths> batch_sizes = ReadDescending(op, arguments, 2);
  const bool batch_first = arguments[3].toBool();
  if (!batch_sizes || sizes.size() < 2) return std::nullopt;
  if (batch_first) std::swap(sizes[0], sizes[1]);
  return Stack{Unpacked(gradient, *batch_sizes,
                        at::zeros_symint(sizes, gradient.options()),
                        batch_first)};
}

MaybeResults Pad(const Operator& op, Values arguments) {
  const at::Tensor& data = arguments[0].toTensor();
  const std::optional<Lengths> batch_sizes = ReadDescending(op, arguments, 1);
  if (!batch_sizes) return std::nullopt;
  FAUX_CHECK(data.dim() > 0, "data of ", op.name(), " has no dimension");
  const int64_t steps = std::ssize(*batch_sizes);
  const int64_t total = arguments[4].toInt();
  FAUX_CHECK(total <= 0 || total >= steps, "total_length ", total,
             " is less than the longest sequence, of ", steps);
  std::vector<int64_t> sizes = data.sizes().vec();
  sizes.front() = batch_sizes->front();
  sizes.insert(sizes.begin(), std::max(total, steps));
  const at::Tensor padded =
      at::full(sizes, arguments[3].toScalar(), data.options());
  return Stack{Unpacked(data, *batch_sizes, padded, arguments[2].toBool()),
               Conjugate(*batch_sizes)};
}

// LibTorch's composite only reads its second argument, so that may be real.
MaybeResults WithRealLengths(const Operator& op, Values arguments) {
  const at::Tensor& lengths = arguments[1].toTensor();
  if (!lengths.is_cpu() || lengths.dim() != 1 || !IsKnownFake(lengths))
    return std::nullopt;
  Stack stack = arguments.vec();
  {
    const UnseenRealCalls unseen;
    stack[1] = ValuesOf(lengths).contiguous();
  }
  op.handle().redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU),
                              &stack);
  return stack;
}

// The kernels trust the batch sizes.
MaybeResults PackedRnn(const Operator& op, Values arguments) {
  if (!ReadDescending(op, arguments, 1)) return std::nullopt;
  return WithRealLengths(op, arguments);
}

// The arguments of CTC start with log_probs, targets and the two lengths.
MaybeResults WithListsOfLengths(std::string_view overload, Values arguments) {
  Stack stack = arguments.vec();
  for (const size_t index : {2, 3}) {
    const std::optional<Lengths> lengths = ReadLengths(arguments[index]);
    if (!lengths) return std::nullopt;
    stack[index] = *lengths;
  }
  return Called(overload, std::move(stack));
}

MaybeResults CtcLoss(const Operator& /*op*/, Values arguments) {
  const auto tensor = [&](size_t index) { return arguments[index].toTensor(); };
  if (tensor(0).is_cuda() &&
      at::_use_cudnn_ctc_loss(tensor(0), tensor(1), tensor(2), tensor(3),
                              arguments[4].toInt())) {
    return std::nullopt;
  }
  return WithListsOfLengths("aten::ctc_loss.IntList", arguments);
}

MaybeResults CtcKernel(const Operator& /*op*/, Values arguments) {
  return WithListsOfLengths("aten::_ctc_loss", arguments);
}

MaybeResults UseCudnnForCtc(const Operator& /*op*/, Values arguments) {
  constexpr int64_t kLongestTarget = 255;
  const at::Tensor& log_probs = arguments[0].toTensor();
  const at::Tensor& targets = arguments[1].toTensor();
  const std::optional<Lengths> inputs = ReadLengths(arguments[2]);
  const std::optional<Lengths> outputs = ReadLengths(arguments[3]);
  if (!log_probs.is_cuda() || !inputs || !outputs ||
      arguments[2].toTensor().scalar_type() != kInt ||
      arguments[3].toTensor().scalar_type() != kInt) {
    return std::nullopt;
  }
  // With no lengths, the form for lists asks all else, of targets on the CPU.
  const at::Tensor on_cpu =
      at::empty_strided_symint(targets.sym_sizes(), targets.sym_strides(),
                               targets.options().device(c10::kCPU));
  return Stack{
      at::_use_cudnn_ctc_loss(log_probs, on_cpu, c10::IntArrayRef(),
                              c10::IntArrayRef(), arguments[4].toInt()) &&
      std::ranges::equal(*outputs, *inputs, [](int64_t target, int64_t input) {
        return target <= input && target <= kLongestTarget;
      })};
}

template <SubstituteCode kCode>
MaybeResults InFakeMode(const Operator& op, Values arguments) {
  const bool defined =
      std::ranges::all_of(arguments, [](const c10::IValue& value) {
        return !value.isTensor() || value.toTensor().defined();
      });
  return defined && FakedGpu() != nullptr ? kCode(op, arguments) : std::nullopt;
}

}  // namespace

SubstituteCode ReadingLengths(Substitute kind) {
  switch (kind) {
    case Substitute::kCtcKernel:
      return InFakeMode<CtcKernel>;
    case Substitute::kCtcLoss:
      return InFakeMode<CtcLoss>;
    case Substitute::kPack:
      return InFakeMode<Pack>;
    case Substitute::kPackBackward:
      return InFakeMode<PackBackward>;
    case Substitute::kPackedRnn:
      return InFakeMode<PackedRnn>;
    case Substitute::kPad:
      return InFakeMode<Pad>;
    case Substitute::kRealLengths:
      return InFakeMode<WithRealLengths>;
    case Substitute::kUseCudnnForCtc:
      return InFakeMode<UseCudnnForCtc>;
    default:
      return nullptr;
  }
}

}  // namespace faux::internal
