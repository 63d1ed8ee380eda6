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

// For AddArgument.
struct OperandReader {
  bool IsTensor(const Operand& operand) const {
    return operand.kind == Kind::kVariable &&
           variables.IsTensor(operand.variable);
  }
  bool Read(const Operand& operand, TensorMeta& meta) const {
    const LazyTensor* tensor = variables.FindLazy(operand.variable);
    return tensor != nullptr && variables.tensors().Read(*tensor, meta);
  }
  static std::optional<c10::ArrayRef<Operand>> ItemsOf(const Operand& operand) {
    if (operand.kind != Kind::kList) return std::nullopt;
    return operand.items;
  }
  bool WithPlain(const Operand& operand, const auto& use) const {
    if (operand.kind == Kind::kVariable)
      return use(variables.Get(operand.variable));
    if (operand.kind != Kind::kConstant) return false;
    if (!operand.constant.isDevice()) return use(operand.constant);
    return use(ResolveDevice(device.value_or(operand.constant.toDevice())));
  }

  Variables& variables;
  std::optional<Device> device;
};

}  // namespace

DirectNode::DirectNode(Variables& variables, std::optional<Device> device)
    : variables_(variables), device_(device), arguments_(ResolveDevice) {}

bool DirectNode::Run(const Node& node, const DeviceProfile& gpu,
                     SymbolTable& table) {
  const Plan& plan = node.op->plan();
  const OperandReader reader = {variables_, device_};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!AddArgument(plan, i, node.inputs[i], reader, arguments_)) return false;
  }
  const GraphCaller caller(gpu, table, variables_.tensors());
  return EvaluateDirectly(plan, arguments_.Finish(), caller, results_) &&
         variables_.tensors().AddResults(plan, results_, tensors_);
}

}  // namespace faux::internal
