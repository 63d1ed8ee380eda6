#include "frontend/internal/graph_arguments.h"

#include <vector>

#include "fake/dispatch/operator.h"
#include "fake/values/recipe.h"

namespace faux::internal {
namespace {

void LinkOutputs(const std::vector<Operand>& outputs, const Node& node,
                 Program& program, int& count) {
  for (const Operand& output : outputs) {
    if (output.kind == Operand::Kind::kList) {
      LinkOutputs(output.items, node, program, count);
      continue;
    }
    const int result = count++;
    if (output.kind != Operand::Kind::kVariable) continue;
    Variable& variable = program.variables[output.variable];
    variable.program = &program;
    variable.node = &node;
    variable.result = result;
  }
}

GraphArgument ArgumentOf(const Operand& operand, const Program& program);

GraphArgument ListOf(const std::vector<Operand>& operands,
                     const Program& program) {
  GraphArgument list = {.kind = GraphArgument::Kind::kList};
  for (const Operand& item : operands)
    list.items.push_back(ArgumentOf(item, program));
  return list;
}

// A number has been made a tensor as the graph was read.
c10::IValue AsWritten(const c10::IValue& constant) {
  if (!constant.isTensor()) return constant;
  if (!constant.toTensor().defined()) return {};
  const UnseenRealCalls unseen;
  return constant.toTensor().item();
}

GraphArgument ArgumentOf(const Operand& operand, const Program& program) {
  using enum GraphArgument::Kind;
  switch (operand.kind) {
    case Operand::Kind::kVariable:
      return {.kind = kValue,
              .target = program.variables[operand.variable].name};
    case Operand::Kind::kList:
      return ListOf(operand.items, program);
    case Operand::Kind::kBody:
      return {.kind = kGraph,
              .items = {ListOf(operand.body->inputs, program),
                        ListOf(operand.body->outputs, program)}};
    case Operand::Kind::kOperator:
      return {.kind = kOperator, .target = operand.op->name()};
    default:
      return {.constant = AsWritten(operand.constant)};
  }
}

}  // namespace

void LinkVariables(Program& program) {
  for (const Body& body : program.bodies) {
    for (const Node& node : body.nodes) {
      int count = 0;
      LinkOutputs(node.outputs, node, program, count);
    }
  }
}

const c10::FunctionSchema* SchemaOf(const GraphValue& value) {
  const Variable* variable = value.internal_variable;
  const bool has_op = variable != nullptr && variable->node != nullptr &&
                      variable->node->op != nullptr;
  return has_op ? &variable->node->op->schema() : nullptr;
}

}  // namespace faux::internal

namespace faux {

std::vector<GraphArgument> GraphValue::arguments() const {
  if (node().empty()) return {};
  const std::vector<internal::Operand>& inputs =
      internal_variable->node->inputs;
  std::vector<GraphArgument> all =
      internal::ListOf(inputs, *internal_variable->program).items;
  const c10::FunctionSchema* schema = internal::SchemaOf(*this);
  for (size_t i = 0; i < all.size(); ++i)
    all[i].name =
        schema != nullptr ? schema->arguments()[i].name() : inputs[i].keyword;
  return all;
}

std::string_view GraphValue::node() const {
  if (internal_variable == nullptr || internal_variable->node == nullptr)
    return {};
  return internal_variable->node->name;
}

int GraphValue::result() const {
  return node().empty() ? 0 : internal_variable->result;
}

}  // namespace faux
