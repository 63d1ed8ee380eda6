#include "profile/recorder/call_cost.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/strip.h"
#include "fake/dispatch/arguments.h"
#include "fake/dispatch/operator.h"
#include "fake/dispatch/thread_caller.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"

namespace faux::internal {
namespace {

constexpr double kMostTemporaryBytes = 0x1p62;

thread_local std::pair<const Operator*, std::optional<double>> given_flops;

void MakePlain(TensorMeta& tensor, SizeEstimator& estimate) {
  for (SizeVector* list : {&tensor.sizes, &tensor.strides}) {
    for (Size& size : *list) size = estimate(size.sym());
  }
}

}  // namespace

bool Decomposes(const Operator& op) {
  const Strategy strategy = op.plan().strategy;
  return !op.has_user_rules() && (strategy == Strategy::kDecompose ||
                                  strategy == Strategy::kDecomposeImplicitly);
}

void GiveFlops(const Operator& op, std::optional<double> flops) {
  given_flops = {&op, flops};
}

CostModel::CostModel(const Operator& op) : op_(op) {
  const Plan& plan = op.plan();
  does_no_arithmetic_ = plan.returns_views || plan.changes_layout_only ||
                        plan.source == Source::kNowhere;
  if (plan.rule == nullptr) return;
  const std::string_view name = absl::StripPrefix(op.schema().name(), "aten::");
  const OperatorFacts& facts =
      plan.facts->flops != nullptr || plan.facts->temporary_bytes != nullptr
          ? *plan.facts
          : FactsOf(absl::StripSuffix(name, "_"));
  flops_ = facts.flops;
  temporaries_ = facts.temporary_bytes;
  workspaces_ = facts.blas_workspaces;
}

CallCost CostModel::Of(Values arguments, Values results,
                       SizeEstimator& estimate) const {
  if (given_flops.first == &op_) return {.flops = given_flops.second};
  if (does_no_arithmetic_) return {.flops = 0};
  if (flops_ == nullptr && temporaries_ == nullptr) return {};
  bool strided = true;
  for (const Values values : {arguments, results}) {
    ForEachTensor(values, [&](const at::Tensor& tensor) {
      strided &= !HasOtherLayout(tensor.key_set());
    });
  }
  if (!strided) return {};
  UnboxedArguments unboxed(op_.plan(), arguments);
  c10::SmallVector<TensorMeta, 3> outputs;
  for (const c10::IValue& result : results) {
    if (result.isTensor()) outputs.push_back(MetaOf(result.toTensor()));
  }
  const FinishedCall call = {{unboxed.get(), &ThreadCaller()}, outputs};
  if (SymbolTable::AnyAlive()) {
    for (TensorMeta& output : outputs) MakePlain(output, estimate);
    for (TensorMeta& input : unboxed.tensors()) MakePlain(input, estimate);
  }
  CallCost cost = {.flops = flops_ != nullptr ? flops_(call) : std::nullopt};
  const auto is_on_gpu = [](const TensorMeta& each) {
    return each.defined() && each.is_cuda() && !each.empty();
  };
  const auto made = std::ranges::find_if(outputs, is_on_gpu);
  const TensorMeta* first = made != outputs.end() ? &*made : nullptr;
  // A copy to the host, or a helper that only writes.
  if (first == nullptr && (outputs.empty() || outputs[0].device.is_cpu())) {
    const auto inputs = unboxed.tensors();
    const auto read = std::ranges::find_if(inputs, is_on_gpu);
    first = read != inputs.end() ? &*read : nullptr;
  }
  if (first != nullptr) {
    cost.device = first->device;
    if (workspaces_ != nullptr) cost.workspaces = workspaces_(call);
    if (temporaries_ != nullptr) {
      cost.temporary_bytes = static_cast<int64_t>(
          std::min(temporaries_(call).value_or(0), kMostTemporaryBytes));
    }
  }
  Size::ReleaseSymbols();
  return cost;
}

}  // namespace faux::internal
