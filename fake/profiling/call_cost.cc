#include "fake/profiling/call_cost.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/strings/strip.h"
#include "fake/internal/arguments.h"
#include "fake/internal/layouts.h"
#include "fake/internal/operator.h"
#include "fake/internal/tensor.h"
#include "fake/symbolic/node.h"
#include "fake/symbolic/symbol_table.h"

namespace faux::internal {
namespace {

constexpr double kMostTemporaryBytes = 0x1p62;

bool ReturnsViews(const c10::FunctionSchema& schema) {
  return std::ranges::any_of(schema.returns(), [](const c10::Argument& result) {
    return result.alias_info() != nullptr && !result.alias_info()->isWrite();
  });
}

void MakePlain(TensorMeta& tensor, SizeEstimator& estimate) {
  for (SizeVector* list : {&tensor.sizes, &tensor.strides}) {
    for (Size& size : *list) size = estimate(size.sym());
  }
}

}  // namespace

int64_t SizeEstimator::operator()(const c10::SymInt& size) {
  if (const std::optional<int64_t> plain = size.maybe_as_int()) return *plain;
  const SymbolicNode* node = SymbolicNode::Find(*size.toSymNodeImplUnowned());
  std::optional<int64_t> bound;
  if (node != nullptr) {
    SymbolTable& table = node->table();
    const auto lock = table.Lock();
    if (const Expr hint = table.Hint(node->expr())) {
      used_hint_ = true;
      return hint->value;
    }
    bound = Interval::Finite(table.facts().Range(node->Current()).high);
  }
  (bound ? used_bound_ : found_no_bound_) = true;
  return bound.value_or(0);
}

CostModel::CostModel(const Operator& op) : op_(op), name_(op.schema().name()) {
  const Plan& plan = op.plan();
  does_no_arithmetic_ = ReturnsViews(op.schema()) || plan.changes_layout_only ||
                        plan.source == Source::kNowhere;
  if (plan.rule == nullptr || !absl::ConsumePrefix(&name_, "aten::")) return;
  name_ = absl::StripSuffix(name_, "_");
  flops_ = FlopsFormula(name_);
  temporaries_ = TemporaryBytesFormula(name_);
  calls_blas_ = CallsBlas(name_);
}

CallCost CostModel::Of(Values arguments, Values results,
                       SizeEstimator& estimate) const {
  if (does_no_arithmetic_) return {.flops = 0};
  if (flops_ == nullptr && temporaries_ == nullptr) return {};
  bool strided = true;
  for (const Values values : {arguments, results}) {
    ForEachTensor(values, [&](const at::Tensor& tensor) {
      strided &= !HasOtherLayout(tensor.key_set());
    });
  }
  if (!strided) return {};
  const UnboxedArguments unboxed(op_.plan(), arguments);
  c10::SmallVector<TensorMeta, 3> outputs;
  for (const c10::IValue& result : results) {
    if (result.isTensor()) outputs.push_back(MetaOf(result.toTensor()));
  }
  const FinishedCall call = {unboxed.call(), outputs};
  if (SymbolTable::AnyAlive()) {
    for (TensorMeta& output : outputs) MakePlain(output, estimate);
    for (const Argument& argument : call.call.arguments) {
      // They are the copies that `unboxed` has made for this.
      for (const TensorMeta& input : argument.tensors()) {
        MakePlain(const_cast<TensorMeta&>(input), estimate);
      }
    }
  }
  CallCost cost = {.flops = flops_ != nullptr ? flops_(call) : std::nullopt};
  const auto first = std::ranges::find_if(outputs, &TensorMeta::defined);
  if (first != outputs.end() && first->is_cuda() && !first->empty()) {
    cost.device = first->device;
    if (calls_blas_) cost.workspaces = WorkspacesOf(name_, call);
    if (temporaries_ != nullptr) {
      cost.temporary_bytes = static_cast<int64_t>(
          std::min(temporaries_(call).value_or(0), kMostTemporaryBytes));
    }
  }
  Size::ReleaseSymbols();
  return cost;
}

}  // namespace faux::internal
