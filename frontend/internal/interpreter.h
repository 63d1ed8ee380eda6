// Runs a program's nodes on metadata or on fake tensors, and records each
// value.

#ifndef FAUX_FRONTEND_INTERNAL_INTERPRETER_H_
#define FAUX_FRONTEND_INTERNAL_INTERPRETER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "fake/internal/numbers.h"
#include "fake/profile.h"
#include "fake/tensor/stack.h"
#include "frontend/graph.h"
#include "frontend/internal/bindings.h"
#include "frontend/internal/program.h"
#include "frontend/internal/variables.h"
#include "frontend/internal/vmap.h"

namespace faux::internal {

// Those of a list, or else the value alone.
inline Values ItemsOf(const c10::IValue& value) {
  return value.isList() ? value.toListRef() : Values(value);
}

// A fake mode with the table's symbols must be active, and the table locked.
class Interpreter {
 public:
  using RunHigherOrder = Stack (*)(Interpreter&, const Node&);

  // With `on_tensors`, no node takes the direct path.
  Interpreter(const Program& program, const PropagateOptions& options,
              Bindings& bindings, Propagation& propagation,
              RunHigherOrder run_higher_order, bool on_tensors);

  SymbolTable& table() const { return table_; }
  Variables& variables() { return variables_; }
  const Variables& variables() const { return variables_; }
  // As the exporter has it. The real kernel returns its input.
  void set_dropout_copies(bool copies) { dropout_copies_ = copies; }
  // It learns the module of each node.
  void set_profile(Profile* profile) { profile_ = profile; }
  Device Retargeted(Device device) const;

  c10::IValue Get(const Operand& operand);

  void RunNodes(const Body& body);
  // Returns its outputs.
  Stack Run(const Body& body, Values operands);

 private:
  void RunNode(const Node& node, Stack& stack);
  bool RunDirectly(const Node& node, size_t first_new);
  void RunOperator(const Node& node, Stack& stack);
  c10::IValue RunFunction(const Node& node);
  std::string ExplainFailedView(const Node& node);
  void Match(int variable, Sizes sizes, size_t first_new);
  void Assign(const Operand& target, LazyTensor* tensor, size_t first_new);
  void Assign(const Operand& target, c10::IValue value, size_t first_new);
  void AssignList(const Operand& target, c10::ArrayRef<LazyTensor*> tensors,
                  size_t first_new);
  void AssignAll(const std::vector<Operand>& targets, Stack& values,
                 size_t first_new);
  void DescribeOperands(const std::vector<Operand>& operands,
                        std::string& text);

  const Program& program_;
  const PropagateOptions& options_;
  Bindings& bindings_;
  Propagation& propagation_;
  SymbolTable& table_;
  bool dropout_copies_ = false;
  Profile* profile_ = nullptr;
  const RunHigherOrder run_higher_order_;
  const bool on_tensors_;
  Variables variables_;
  VmapLevels vmap_;
};

}  // namespace faux::internal

#endif  // FAUX_FRONTEND_INTERNAL_INTERPRETER_H_
