#include "crossref/audit/checks/gradient_point.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "ATen/ops/from_blob.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/audit/variations/trial.h"
#include "crossref/internal/compare.h"
#include "crossref/internal/copies.h"
#include "crossref/values/altered_copies.h"
#include "fake/dispatch/operator.h"
#include "fake/tensor/layouts.h"
#include "torch/csrc/autograd/autograd.h"

namespace faux::internal {

namespace {

using Named = GradientPoint::Named;

Dtype WideDtype(const at::Tensor& tensor) {
  return tensor.is_complex() ? kComplexDouble : kDouble;
}

// Of both signs and all different, so that no mistake cancels out.
Numbers WeightsFor(const at::Tensor& output) {
  Numbers weights(output.numel() * (output.is_complex() ? 2 : 1));
  std::mt19937_64 random(weights.size());
  for (double& weight : weights) {
    // Few enough bits for any dtype to hold.
    weight = static_cast<double>(32 + random() % 96) / 64;
    if (random() % 3 == 0) weight = -weight;
  }
  return weights;
}

void AddNamed(const Operator& op, const Stack& values, bool is_result,
              std::vector<Named>& all) {
  for (int position = 0; position < std::ssize(values); ++position) {
    int element = values[position].isList() ? 0 : -1;
    ForEachTensor(values[position], [&](const at::Tensor& tensor) {
      const Item item = {.is_result = is_result,
                         .position = position,
                         .element = element < 0 ? -1 : element++};
      all.push_back({Callee(op).NameOf(item), all.size(), tensor});
    });
  }
}

std::vector<Named> Differentiable(std::vector<Named> all) {
  std::erase_if(all, [](const Named& each) {
    return !each.tensor.defined() || !each.tensor.requires_grad();
  });
  return all;
}

}  // namespace

Numbers NumbersOf(const at::Tensor& tensor) {
  const at::Tensor dense = tensor.detach()
                               .to_dense()
                               .to(c10::kCPU, WideDtype(tensor))
                               .resolve_conj()
                               .resolve_neg()
                               .contiguous();
  if (dense._is_zerotensor()) return Numbers(dense.nbytes() / sizeof(double));
  const auto* first = static_cast<const double*>(dense.const_data_ptr());
  const size_t count = dense.nbytes() / sizeof(double);
  return {first, first + count};
}

at::Tensor TensorOf(const Numbers& numbers, const at::Tensor& like) {
  return at::from_blob(const_cast<double*>(numbers.data()), like.sizes(),
                       WideDtype(like))
      .to(like.device(), like.scalar_type(), /*non_blocking=*/false,
          /*copy=*/true);
}

Numbers RandomDirection(const Numbers& point, std::mt19937_64& random) {
  Numbers direction;
  for (const double number : point) {
    const double length = 0.5 + static_cast<double>(random() % 1024) / 2048;
    direction.push_back(!std::isfinite(number)
                            ? 0
                            : std::max(std::abs(number), 0.1) *
                                  (random() % 2 == 0 ? length : -length));
  }
  return direction;
}

Stack NearbyCopies(Values arguments) {
  Stack copies = CopiesOf(arguments);
  std::mt19937_64 random(copies.size());
  for (const at::Tensor& leaf : LeavesOf(copies)) {
    const at::Tensor all = WholeStorage(leaf);
    all.add_(TensorOf(RandomDirection(NumbersOf(all), random), all), 1e-2);
  }
  return copies;
}

Stack DenseArguments(ParsedCall call, std::optional<Dtype> precision) {
  MakeDense(call, kAllTensors);
  for (size_t i = 0; i < TensorsOf(call).size(); ++i) {
    TensorLiteral& tensor = *TensorsOf(call)[i];
    tensor.storage.reset();
    if (precision && tensor.meta.is_floating()) SetDtype(call, i, *precision);
    if (precision && tensor.meta.is_complex())
      SetDtype(call, i, c10::toComplexType(*precision));
  }
  return precision ? CastCopies(call.op, Materialize(call), *precision)
                   : Materialize(call);
}

bool AllUndefined(const std::vector<at::Tensor>& gradients) {
  return std::ranges::none_of(gradients, &at::Tensor::defined);
}

GradientPoint::GradientPoint(const Operator& op, Stack arguments)
    : op_(op), arguments_(std::move(arguments)) {
  AddNamed(op, arguments_, /*is_result=*/false, inputs_);
  inputs_ = Differentiable(std::move(inputs_));
  Stack copies = CopiesOf(arguments_);
  leaves_ = PrepareLeaves(op, copies);
  forward_ = RunOperator(op, std::move(copies));
  outputs_ = Differentiable(AllOutputs(forward_));
  std::erase_if(outputs_, [](const Named& each) {
    return HasOtherLayout(each.tensor.key_set());
  });
}

std::vector<Named> GradientPoint::AllOutputs(const Run& run) const {
  std::vector<Named> all;
  if (run.raised()) return all;
  AddNamed(op_, run.results, /*is_result=*/true, all);
  if (!all.empty()) return all;
  Stack written = run.arguments;
  for (size_t i = 0; i < written.size(); ++i) {
    if (!op_.plan().arguments[i].written) written[i] = c10::IValue();
  }
  AddNamed(op_, written, /*is_result=*/false, all);
  return all;
}

std::vector<Named> GradientPoint::OutputsWith(const Named& input,
                                              const Numbers& numbers) const {
  Stack copies = CopiesOf(arguments_);
  const std::vector<at::Tensor> tensors = TensorsIn(copies);
  for (const Named& each : inputs_) tensors[each.index].requires_grad_(false);
  tensors[input.index].copy_(TensorOf(numbers, input.tensor));
  return AllOutputs(RunOperator(op_, std::move(copies)));
}

bool GradientPoint::ReportsFailure() const {
  for (size_t i = 0; i < forward_.results.size(); ++i) {
    const c10::IValue& result = forward_.results[i];
    if (op_.schema().returns()[i].name() == "info" && result.isTensor() &&
        result.toTensor().defined() && result.toTensor().any().item<bool>()) {
      return true;
    }
  }
  return false;
}

bool GradientPoint::Repeats() const {
  const std::vector<Named> again =
      OutputsWith(inputs_[0], NumbersOf(inputs_[0].tensor));
  return std::ranges::all_of(outputs_, [&](const Named& output) {
    if (output.index >= again.size()) return false;
    const at::Tensor& other = again[output.index].tensor;
    return other.defined() && other.sizes() == output.tensor.sizes() &&
           other.dtype() == output.tensor.dtype() &&
           other.allclose(output.tensor.detach(), 1e-5, 1e-8,
                          /*equal_nan=*/true);
  });
}

std::optional<std::vector<at::Tensor>> GradientPoint::Gradients(
    size_t output) const {
  const at::Tensor& tensor = outputs_[output].tensor;
  std::optional<std::vector<at::Tensor>> gradients;
  Attempt([&] {
    gradients = torch::autograd::grad(
        {tensor}, leaves_, {TensorOf(WeightsFor(tensor), tensor)},
        /*retain_graph=*/true, /*create_graph=*/false, /*allow_unused=*/true);
  });
  return gradients;
}

std::optional<double> GradientPoint::WeightedSum(size_t output, size_t input,
                                                 const Numbers& numbers) const {
  const Named& to = outputs_[output];
  const std::vector<Named> all = OutputsWith(inputs_[input], numbers);
  if (to.index >= all.size() || !all[to.index].tensor.defined() ||
      all[to.index].tensor.sizes() != to.tensor.sizes())
    return std::nullopt;
  const Numbers values = NumbersOf(all[to.index].tensor);
  return std::inner_product(values.begin(), values.end(),
                            WeightsFor(to.tensor).begin(), 0.0);
}

Slopes GradientPoint::SlopesOf(size_t output, size_t input,
                               const at::Tensor& gradient) const {
  const Named& from = inputs_[input];
  const Named& to = outputs_[output];
  const auto function = [this, &from, &to](const Numbers& numbers) {
    const std::vector<Named> all = OutputsWith(from, numbers);
    return to.index < all.size() && all[to.index].tensor.defined()
               ? std::optional(NumbersOf(all[to.index].tensor))
               : std::nullopt;
  };
  Numbers numbers = NumbersOf(from.tensor);
  Numbers claimed =
      gradient.defined() ? NumbersOf(gradient) : Numbers(numbers.size());
  // A kernel may take another path, with other rounding, under autograd.
  Numbers base = function(numbers).value_or(NumbersOf(to.tensor));
  return {function, std::move(numbers), std::move(base), WeightsFor(to.tensor),
          std::move(claimed)};
}

}  // namespace faux::internal
