#include "frontend/internal/interpreter.h"

#include <algorithm>
#include <cstddef>
#include <exception>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "fake/cuda/device_guard.h"
#include "fake/internal/call_text.h"
#include "fake/internal/embedding.h"
#include "fake/internal/fit_argument.h"
#include "fake/internal/operator.h"
#include "fake/symbolic/node.h"
#include "frontend/internal/higher_order.h"
#include "frontend/internal/provenance.h"
#include "meta_kernels/core/check.h"

namespace faux::internal {

using Kind = Operand::Kind;

Expr ExprOfNumber(SymbolTable& table, const c10::IValue& number) {
  if (number.isInt()) return table.algebra().Integer(number.toInt());
  if (number.isBool()) return table.algebra().Truth(number.toBool());
  if (number.isDouble()) return table.algebra().Real(number.toDouble());
  if (number.isSymInt()) return ExprOf(table, *number.toSymInt().toSymNode());
  if (number.isSymBool())
    return ExprOf(table, *number.toSymBool().toSymNodeImpl());
  FAUX_CHECK_TYPE(number.isSymFloat(), DescribeValue(number),
                  " is not a number");
  return ExprOf(table, *number.toSymFloat().toSymNodeImpl());
}

c10::IValue NumberOf(SymbolTable& table, Expr expr) {
  const bool plain = expr->is_constant();
  if (expr->sort == Sort::kInteger) return SymIntOf(table, expr);
  if (expr->sort == Sort::kReal) {
    return plain ? c10::SymFloat(expr->real())
                 : c10::SymFloat(table.NodeOf(expr));
  }
  return plain ? c10::SymBool(expr->is_true())
               : c10::SymBool(table.NodeOf(expr));
}

Interpreter::Interpreter(const Program& program,
                         const PropagateOptions& options, Bindings& bindings,
                         Propagation& propagation)
    : program_(program),
      options_(options),
      bindings_(bindings),
      propagation_(propagation),
      table_(*propagation.symbols.internal_table()),
      slots_(program.variables.size()) {
  propagation.values.reserve(slots_.size());
  recorded_.reserve(slots_.size());
  storage_numbers_.reserve(slots_.size());
}

Device Interpreter::Retargeted(Device device) const {
  return ResolveDevice(options_.device.value_or(device));
}

c10::IValue Interpreter::Get(const Operand& operand) const {
  if (operand.kind == Kind::kVariable) return slots_[operand.variable];
  if (operand.kind == Kind::kConstant) {
    return operand.constant.isDevice() ? Retargeted(operand.constant.toDevice())
                                       : operand.constant;
  }
  FAUX_CHECK_TYPE(operand.kind == Kind::kList,
                  "a graph or an operator stands where a value should");
  c10::impl::GenericList list(c10::AnyType::get());
  list.reserve(operand.items.size());
  for (const Operand& item : operand.items) list.push_back(Get(item));
  return list;
}

GraphValue Interpreter::Describe(int variable, const c10::IValue& value) {
  const Variable& named = program_.variables[variable];
  return {named.name, named.op, named.module,
          ValueOf(value, [&](const c10::Storage& storage) {
            const auto [entry, is_new] = storage_numbers_.try_emplace(
                storage.unsafeGetStorageImpl(), storages_.size());
            if (is_new) storages_.push_back(storage.getWeakStorageImpl());
            return entry->second;
          })};
}

void Interpreter::Set(int variable, c10::IValue value) {
  propagation_.values.push_back(Describe(variable, value));
  recorded_.push_back(variable);
  slots_[variable] = std::move(value);
}

void Interpreter::Assign(const Operand& target, c10::IValue value,
                         size_t first_new) {
  if (target.kind == Kind::kList) {
    FAUX_CHECK_TYPE(value.isList(), "the graph expects a list, not ",
                    DescribeValue(value));
    Stack items = value.toListRef().vec();
    return AssignAll(target.items, items, first_new);
  }
  if (target.kind != Kind::kVariable) return;
  if (!bindings_.all_bound() || table_.symbols().size() > first_new) {
    const Variable& variable = program_.variables[target.variable];
    if (value.isScalar() && variable.number != nullptr) {
      bindings_.Match(variable.number, ExprOfNumber(table_, value), first_new);
    } else if (value.isTensor() && value.toTensor().defined() &&
               variable.tensor) {
      const Sizes sizes = AsSizes(value.toTensor().sym_sizes());
      for (size_t i = 0;
           i < std::min(sizes.size(), variable.tensor->sizes.size()); ++i) {
        bindings_.Match(variable.tensor->sizes[i], ExprOf(table_, sizes[i]),
                        first_new);
      }
    }
  }
  Set(target.variable, std::move(value));
}

void Interpreter::AssignAll(const std::vector<Operand>& targets, Stack& values,
                            size_t first_new) {
  FAUX_CHECK(targets.size() == values.size(), "there are ", values.size(),
             " values, but the graph was exported for ", targets.size());
  for (size_t i = 0; i < targets.size(); ++i) {
    Assign(targets[i], std::move(values[i]), first_new);
  }
}

void Interpreter::RunOperator(const Node& node, Stack& stack) {
  const c10::FunctionSchema& schema = node.op->schema();
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Operand& input = node.inputs[i];
    const bool fits = input.kind == Kind::kConstant ||
                      (input.takes_tensor && slots_[input.variable].isTensor());
    stack.push_back(fits ? Get(input) : FitArgument(schema, i, Get(input)));
  }
  const OperatorScope scope(schema.operator_name());
  CallBoxed(*node.op, stack);
  if (dropout_copies_ && node.op->name() == "aten::dropout") {
    stack.back() = stack.back().toTensor().clone();
  }
}

void Interpreter::RunNode(const Node& node, Stack& stack) {
  const size_t first_new = table_.symbols().size();
  if (node.op != nullptr) {
    RunOperator(node, stack);
  } else if (node.function != nullptr) {
    c10::SmallVector<Expr, 3> operands;
    for (const Operand& input : node.inputs) {
      const c10::IValue value = Get(input);
      for (const c10::IValue& number : ItemsOf(value)) {
        operands.push_back(ExprOfNumber(table_, number));
      }
    }
    stack.push_back(
        NumberOf(table_, table_.facts().Simplify(Apply(
                             *node.function, table_.algebra(), operands))));
  } else {
    stack = RunHigherOrder(*this, node);
    if (node.outputs.size() == 1 && node.outputs[0].kind == Kind::kList) {
      return AssignAll(node.outputs[0].items, stack, first_new);
    }
  }
  // A node whose results nothing uses may list none, or a None.
  const bool unused = std::ranges::all_of(
      node.outputs,
      [](const Operand& output) { return output.kind == Kind::kConstant; });
  if (!unused) AssignAll(node.outputs, stack, first_new);
}

void Interpreter::DescribeOperands(const std::vector<Operand>& operands,
                                   std::string& text) const {
  for (const Operand& operand : operands) {
    DescribeOperands(operand.items, text);
    if (operand.kind != Kind::kVariable) continue;
    absl::StrAppend(&text,
                    "\n  input: ", program_.variables[operand.variable].name,
                    " = ", DescribeValue(slots_[operand.variable]));
  }
}

void Interpreter::RunNodes(const Body& body) {
  Stack stack;
  for (const Node& node : body.nodes) {
    try {
      std::optional<Profile::Module> module;
      if (profile_ != nullptr) module.emplace(*profile_, node.module);
      RunNode(node, stack);
    } catch (const std::exception&) {
      std::string inputs;
      DescribeOperands(node.inputs, inputs);
      RethrowAt(node, inputs);
    }
    stack.clear();
    for (const int variable : node.last_uses) slots_[variable] = c10::IValue();
    if (table_.guards().size() > propagation_.guards.size()) {
      propagation_.guards.resize(table_.guards().size(), {.node = node.name});
    }
  }
}

Stack Interpreter::Run(const Body& body, Values operands) {
  Stack values = operands.vec();
  AssignAll(body.inputs, values, table_.symbols().size());
  RunNodes(body);
  values.clear();
  for (const Operand& output : body.outputs) values.push_back(Get(output));
  return values;
}

}  // namespace faux::internal
