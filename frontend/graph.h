// A graph that torch.export.save wrote. Load it once, and propagate it for any
// sizes, from any number of threads. Nothing here throws.
//
//   const faux::Graph graph = faux::Graph::Load("model.pt2").value();
//   const auto run = graph.Propagate({.inputs = {{"x", {{4, "seq"}}}}});
//   if (run.ok()) std::cout << run->outputs[0].value;  // float32[4, seq, 64]

#ifndef FAUX_FRONTEND_GRAPH_H_
#define FAUX_FRONTEND_GRAPH_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "fake/result.h"                    // IWYU pragma: export
#include "fake/symbols.h"                   // IWYU pragma: export
#include "fake/value.h"                     // IWYU pragma: export
#include "meta_kernels/device_profile.h"    // IWYU pragma: export
#include "profile/report/profile_report.h"  // IWYU pragma: export

namespace faux {
namespace internal {
struct Program;
struct Variable;
}  // namespace internal

// What is to differ from the export, for one input.
struct InputSpec {
  // As exported, a number, the name that its symbol is to have, or a size in
  // the caller's own symbols. Those then get the run's guards.
  using Dim = std::variant<std::monostate, int64_t, std::string, c10::SymInt>;

  // Of an input, or of a symbol. A symbol and an integer have one Dim.
  std::string name;
  std::optional<std::vector<Dim>> sizes;
  std::optional<c10::ScalarType> dtype;
  std::optional<std::vector<c10::SymInt>> strides;
};

struct PropagateOptions {
  std::vector<InputSpec> inputs;
  // Takes the place of every device in the graph.
  std::optional<c10::Device> device;
  DeviceProfile cuda;
  // Also runs backward from all outputs.
  bool backward = false;
  // Compares each value with the metadata that the file stores.
  bool check = false;
  // Measures memory and FLOPs. Symbolic sizes count as they were exported.
  bool profile = false;
};

// An operand or an attribute of a node.
struct GraphArgument {
  enum class Kind : uint8_t { kValue, kConstant, kList, kGraph, kOperator };

  // In the operator's schema, or a keyword. It may be empty.
  std::string_view name;
  Kind kind = Kind::kConstant;
  // The name of the GraphValue, or of the operator.
  std::string_view target;
  // Dtypes, layouts and memory formats are integers, as in any IValue.
  c10::IValue constant;
  // Those of a list. A subgraph has two lists: its inputs and its outputs.
  std::vector<GraphArgument> items;
};

// Its texts live as long as the Propagation or the Graph.
struct GraphValue {
  // Those of the node that computes it, in the schema's order and with its
  // defaults. An input has none.
  std::vector<GraphArgument> arguments() const;
  // The values of one node share its name, and `result` tells them apart.
  std::string_view node() const;
  int result() const;

  // In a subgraph, like "true_graph_0.sin".
  std::string_view name;
  // Like "aten.mm.default", or else "input", "parameter", "buffer", "constant",
  // "token" or, for that of a subgraph, "operand".
  std::string_view op;
  // The path of the module, or of the parameter, buffer or constant.
  std::string_view module;
  Value value;
  const internal::Variable* internal_variable = nullptr;
};

struct GraphGuard : Guard {
  std::string_view node;
};

struct Difference {
  std::string_view value;
  // Like "dtype" or "stride 1".
  std::string field;
  std::string stored;
  std::string inferred;
};

struct Propagation {
  // All, in the order of the run.
  std::vector<GraphValue> values;
  // What the model returns.
  std::vector<GraphValue> outputs;
  // These two go by the name of an input, parameter or buffer: those that the
  // graph writes to, and what `.grad` holds after backward.
  std::vector<GraphValue> mutations;
  std::vector<GraphValue> gradients;
  Symbols symbols;
  std::vector<GraphGuard> guards;
  // Of a check: what differs, and how many values were and were not compared.
  std::vector<Difference> differences;
  int64_t checked = 0;
  int64_t unchecked = 0;
  // What the file holds that was not taken into account.
  std::vector<std::string> notes;

  std::shared_ptr<const void> internal_owner;

  // If it was asked for.
  std::optional<ProfileReport> profile;
};

class Graph {
 public:
  // Reads the graph alone: no weights, and no pickles. The libraries of custom
  // operators must have been loaded.
  static Result<Graph> Load(const std::string& path);
  // One of the graphs of a package, by its name.
  static Result<Graph> Load(const std::string& path, std::string_view model);

  // Reads what `faux infer --input` takes, such as "x=batchx128:fp16".
  Result<InputSpec> ParseInput(std::string_view text) const;

  Result<Propagation> Propagate(const PropagateOptions& options = {}) const;

 private:
  explicit Graph(std::shared_ptr<const internal::Program> program)
      : program_(std::move(program)) {}

  std::shared_ptr<const internal::Program> program_;
};

}  // namespace faux

#endif  // FAUX_FRONTEND_GRAPH_H_
