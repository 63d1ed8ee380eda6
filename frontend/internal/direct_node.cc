#include "frontend/internal/direct_node.h"

#include "ATen/core/jit_type.h"
#include "c10/core/GradMode.h"
#include "fake/tensor/device.h"

namespace faux::internal {

namespace {

using Kind = Operand::Kind;

class GraphCaller final : public MetadataCaller {
 public:
  GraphCaller(const DeviceProfile& gpu, SymbolTable& table,
              LazyTensors& tensors)
      : MetadataCaller(gpu, &table, c10::GradMode::is_enabled()),
        tensors_(tensors) {}

  // The table remembers a count by its tensor, so both ways agree on it.
  Expr CountOf(SymbolTable& table, const TensorMeta& mask) const override {
    return table.UnknownOf(
        *tensors_.Materialize(OriginOf(mask)).unsafeGetTensorImpl(),
        SymbolTable::Reading::kNonzeroCount, {.low = 0});
  }

 private:
  LazyTensors& tensors_;
};

}  // namespace

DirectNode::DirectNode(Variables& variables, std::optional<Device> device)
    : variables_(variables), device_(device), arguments_(ResolveDevice) {}

bool DirectNode::Read(int variable, TensorMeta& meta) {
  const LazyTensor* tensor = variables_.FindLazy(variable);
  return tensor != nullptr && variables_.tensors().Read(*tensor, meta);
}

bool DirectNode::AddTensors(const Plan& plan, size_t index,
                            const std::vector<Operand>& items) {
  if (plan.arguments[index].kind != c10::TypeKind::ListType) return false;
  arguments_.AddTensorList(items.size());
  for (const Operand& item : items) {
    TensorMeta& meta = arguments_.AddItem();
    const bool fits = item.kind == Kind::kVariable
                          ? Read(item.variable, meta)
                          : item.kind == Kind::kConstant &&
                                item.constant.isNone() &&
                                TakesAbsentTensors(plan, index);
    if (!fits) return false;
  }
  return true;
}

bool DirectNode::AddNumbers(const Plan& plan, size_t index,
                            const std::vector<Operand>& items) {
  c10::SmallVector<c10::IValue, 6> numbers;
  const Slot& slot = plan.arguments[index];
  bool all_fit = slot.type == Slot::Type::kIntegers && slot.flag_count == 0;
  bool has_symbol = false;
  for (const Operand& item : items) {
    if (item.kind > Kind::kVariable) return false;
    numbers.push_back(item.kind == Kind::kConstant
                          ? item.constant
                          : variables_.Get(item.variable));
    has_symbol |= numbers.back().isSymInt();
    all_fit &= numbers.back().isInt() || numbers.back().isSymInt();
  }
  if (all_fit &&
      (!has_symbol || TakesListOf(c10::TypeKind::SymIntType, plan, index))) {
    arguments_.AddList(slot, numbers);
    return true;
  }
  c10::impl::GenericList list(c10::AnyType::get());
  list.reserve(numbers.size());
  for (c10::IValue& number : numbers) list.push_back(std::move(number));
  return AddPlainArgument(plan, index, list, arguments_);
}

bool DirectNode::Add(const Plan& plan, size_t index, const Operand& operand) {
  const Slot& slot = plan.arguments[index];
  if (operand.kind == Kind::kList) {
    return slot.type == Slot::Type::kTensors
               ? AddTensors(plan, index, operand.items)
               : AddNumbers(plan, index, operand.items);
  }
  if (operand.kind == Kind::kVariable) {
    if (!variables_.IsTensor(operand.variable))
      return AddPlainArgument(plan, index, variables_.Get(operand.variable),
                              arguments_);
    return slot.kind == c10::TypeKind::TensorType &&
           Read(operand.variable, arguments_.AddTensor());
  }
  if (operand.kind != Kind::kConstant) return false;
  const c10::IValue& constant = operand.constant;
  if (constant.isDevice())
    return AddPlainArgument(
        plan, index, ResolveDevice(device_.value_or(constant.toDevice())),
        arguments_);
  // A number has been made a tensor as the graph was read.
  const bool is_number =
      constant.isTensor() && constant.toTensor().defined() &&
      constant.toTensor().unsafeGetTensorImpl()->is_wrapped_number();
  if (!is_number) return AddPlainArgument(plan, index, constant, arguments_);
  return AddNumber(plan, index, constant.toTensor().scalar_type(), arguments_);
}

bool DirectNode::Run(const Node& node, const DeviceProfile& gpu,
                     SymbolTable& table) {
  const Plan& plan = node.op->plan();
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!Add(plan, i, node.inputs[i])) return false;
  }
  const GraphCaller caller(gpu, table, variables_.tensors());
  return EvaluateDirectly(plan, arguments_.Finish(), caller, results_) &&
         variables_.tensors().AddResults(plan, results_, tensors_);
}

}  // namespace faux::internal
