// Runs a program's nodes on fake tensors, and records each value.

#ifndef FAUX_FRONTEND_INTERNAL_INTERPRETER_H_
#define FAUX_FRONTEND_INTERNAL_INTERPRETER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "fake/internal/stack.h"
#include "fake/profile.h"
#include "frontend/graph.h"
#include "frontend/internal/bindings.h"
#include "frontend/internal/program.h"

namespace faux::internal {

// Those of a list, or else the value alone.
inline Values ItemsOf(const c10::IValue& value) {
  return value.isList() ? value.toListRef() : Values(value);
}

// Between boxed numbers and the table's expressions.
Expr ExprOfNumber(SymbolTable& table, const c10::IValue& number);
c10::IValue NumberOf(SymbolTable& table, Expr expr);

// A fake mode with the table's symbols must be active, and the table locked.
class Interpreter {
 public:
  Interpreter(const Program& program, const PropagateOptions& options,
              Bindings& bindings, Propagation& propagation);

  SymbolTable& table() const { return table_; }
  // As the exporter has it. The real kernel returns its input.
  void set_dropout_copies(bool copies) { dropout_copies_ = copies; }
  // It learns the module of each node.
  void set_profile(Profile* profile) { profile_ = profile; }
  Device Retargeted(Device device) const;

  c10::IValue Get(const Operand& operand) const;
  const c10::IValue& Get(int variable) const { return slots_[variable]; }
  void Set(int variable, c10::IValue value);

  void RunNodes(const Body& body);
  // Returns its outputs.
  Stack Run(const Body& body, Values operands);

  // Under the name and the origin of a variable.
  GraphValue Describe(int variable, const c10::IValue& value);
  // Which variable each of the propagation's values is.
  const std::vector<int>& recorded() const { return recorded_; }

 private:
  void RunNode(const Node& node, Stack& stack);
  void RunOperator(const Node& node, Stack& stack);
  void Assign(const Operand& target, c10::IValue value, size_t first_new);
  void AssignAll(const std::vector<Operand>& targets, Stack& values,
                 size_t first_new);
  void DescribeOperands(const std::vector<Operand>& operands,
                        std::string& text) const;

  const Program& program_;
  const PropagateOptions& options_;
  Bindings& bindings_;
  Propagation& propagation_;
  SymbolTable& table_;
  bool dropout_copies_ = false;
  Profile* profile_ = nullptr;
  std::vector<c10::IValue> slots_;
  std::vector<int> recorded_;
  absl::flat_hash_map<const void*, uint64_t> storage_numbers_;
  // Or a freed storage's address could come back as a new one's.
  std::vector<c10::weak_intrusive_ptr<c10::StorageImpl>> storages_;
};

}  // namespace faux::internal

#endif  // FAUX_FRONTEND_INTERNAL_INTERPRETER_H_
