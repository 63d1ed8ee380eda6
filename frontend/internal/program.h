// An exported graph, with names and operators resolved. It does not change once
// it has been read.

#ifndef FAUX_FRONTEND_INTERNAL_PROGRAM_H_
#define FAUX_FRONTEND_INTERNAL_PROGRAM_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "ATen/core/ivalue.h"
#include "frontend/internal/functions.h"
#include "meta_kernels/core/tensor_meta.h"
#include "symbolic/algebra.h"

namespace faux::internal {

class Operator;
struct Body;
struct Node;
struct Program;

// Expressions are null where the file uses a function that Faux does not know.
struct StoredTensor {
  std::vector<Expr> sizes;
  std::vector<Expr> strides;
  Expr offset = nullptr;
  Dtype dtype = kFloat;
  Device device = c10::kCPU;
  bool requires_grad = false;
  bool strided = true;
};

struct StoredSymbol {
  Expr expr = nullptr;
  std::optional<int64_t> min;
  std::optional<int64_t> max;
  // The exporter took it as at least 1, whatever its range.
  bool positive = false;
};

// A value of the graph or of a subgraph. Each is computed at most once.
struct Variable {
  std::string name;
  std::string op;
  std::string module;
  // What the exporter saw: a tensor, a number, or neither.
  std::optional<StoredTensor> tensor;
  Expr number = nullptr;
  // Of a weight that shares its storage, the index in Program::shared_bytes.
  std::optional<size_t> shared;
  // What computes it, if anything, and which of its results it is.
  const Program* program = nullptr;
  const Node* node = nullptr;
  int result = 0;
};

struct Operand {
  enum class Kind : uint8_t { kConstant, kVariable, kList, kBody, kOperator };

  Kind kind = Kind::kConstant;
  // Of an operator's variable, whether a tensor fits the schema as it is.
  bool takes_tensor = false;
  int variable = 0;
  c10::IValue constant;
  std::vector<Operand> items;
  const Body* body = nullptr;
  const Operator* op = nullptr;
  // Of a higher-order operator's keyword argument.
  std::string keyword;
};

struct Node {
  std::string name;
  // Like "aten.mm.default".
  std::string target;
  std::string module;
  // Like "model.py:12: x = self.fc(x)".
  std::string source;
  // A higher-order operator and a step of vmap have neither.
  const Operator* op = nullptr;
  const Function* function = nullptr;
  // An operator has one for each argument of its schema.
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  // The variables that nothing needs after it, but for inputs and outputs.
  std::vector<int> last_uses;
};

struct Body {
  std::vector<Operand> inputs;
  std::vector<Node> nodes;
  std::vector<Operand> outputs;
};

struct Program {
  // A graph that has been made functional returns the new value of an input.
  struct Mutation {
    int input;
    Operand value;
  };

  Algebra algebra;
  // By their numbers.
  std::vector<StoredSymbol> symbols;
  absl::flat_hash_map<Expr, int64_t> hints;
  std::vector<Variable> variables;
  // The first is the graph itself.
  std::deque<Body> bodies;
  // Its inputs that are variables.
  std::vector<int> inputs;
  std::vector<Operand> outputs;
  std::vector<Mutation> mutations;
  // The size of each storage that several weights have.
  std::vector<int64_t> shared_bytes;
  // How many conditions the file has as Python source.
  int64_t python_guards = 0;
};

}  // namespace faux::internal

#endif  // FAUX_FRONTEND_INTERNAL_PROGRAM_H_
