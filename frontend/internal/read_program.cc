#include "frontend/internal/read_program.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/check.h"
#include "fake/dispatch/fit_argument.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/operator.h"
#include "fake/internal/embedding.h"
#include "frontend/internal/graph_arguments.h"
#include "frontend/internal/json_fields.h"
#include "frontend/internal/provenance.h"
#include "frontend/internal/quantized_operators.h"
#include "frontend/internal/sympy_text.h"
#include "frontend/internal/vmap.h"

namespace faux::internal {
namespace {

using Kind = Operand::Kind;

constexpr int64_t kSchemaMajor = 8;

// A list, and the case of each item; none where an item is a union itself.
constexpr std::pair<std::string_view, std::string_view> kLists[] = {
    {"as_tensors", "as_tensor"},
    {"as_ints", "as_int"},
    {"as_floats", "as_float"},
    {"as_bools", "as_bool"},
    {"as_strings", "as_string"},
    {"as_int_lists", "as_ints"},
    {"as_float_lists", "as_floats"},
    {"as_nested_tensors", "as_tensors"},
    {"as_sym_ints", ""},
    {"as_sym_bools", ""},
    {"as_sym_floats", ""},
    {"as_optional_tensors", ""}};

// The signature's kind of input, its word in a report, and the field of its
// path.
constexpr std::array<std::string_view, 3> kRoles[] = {
    {"parameter", "parameter", "parameter_name"},
    {"buffer", "buffer", "buffer_name"},
    {"tensor_constant", "constant", "tensor_constant_name"}};

// These are known to define their operators, or the fake kernels, in Python.
constexpr std::pair<std::string_view, std::string_view> kPythonModules[] = {
    {"_c10d_functional", "torch.distributed._functional_collectives"},
    {"export", "torch.export.custom_ops"},
    {"prims", "torch"},
    {"quantized_decomposed", "torch.ao.quantization.fx._decomposed"},
    {"torchao", "torchao"},
    {"torchaudio", "torchaudio"},
    {"torchvision", "torchvision"}};

std::string HowToDefine(std::string_view name) {
  const std::string_view space = name.substr(0, name.find("::"));
  if (space == "aten") return "the file may come from a newer torch";
  for (const auto& [known, module] : kPythonModules) {
    if (space == known)
      return absl::StrCat("run `python -m fauxtensor infer --import ", module,
                          "`");
  }
  return "if Python defines it or its fake kernel, run `python -m fauxtensor "
         "infer --import MODULE`. If a C++ library has it and its Meta kernel, "
         "pass --load LIBRARY.so";
}

// From "torch.ops.aten.add.Tensor".
const Operator& OperatorNamed(std::string_view target) {
  std::string name(absl::StripPrefix(target, "torch.ops."));
  if (const size_t dot = name.find('.'); dot != std::string::npos) {
    name.replace(dot, 1, "::");
  }
  try {
    return FindOperator(name);
  } catch (const c10::ValueError&) {
    if (const Operator* quantized = FindQuantizedOperator(name))
      return *quantized;
    ThrowUnsupported(
        {"there is no operator named ", name, "; ", HowToDefine(name)});
  }
}

// Adds the variables that are not yet `seen` to `first_seen`.
void Visit(const std::vector<Operand>& operands, absl::flat_hash_set<int>& seen,
           std::vector<int>& first_seen) {
  for (const Operand& operand : operands) {
    Visit(operand.items, seen, first_seen);
    if (operand.kind == Kind::kVariable &&
        seen.insert(operand.variable).second) {
      first_seen.push_back(operand.variable);
    }
  }
}

void FindLastUses(Body& body) {
  absl::flat_hash_set<int> seen;
  std::vector<int> kept;
  Visit(body.inputs, seen, kept);
  Visit(body.outputs, seen, kept);
  for (Node& node : std::views::reverse(body.nodes)) {
    Visit(node.outputs, seen, node.last_uses);
    Visit(node.inputs, seen, node.last_uses);
  }
}

class Reader {
 public:
  explicit Reader(Program& program) : program_(program), sympy_(program) {}

  void Read(const Json& root) {
    const Json& version = root.at("schema_version");
    const int64_t major = IntegerOf(version.at("major"));
    if (major != kSchemaMajor) {
      ThrowUnsupported(
          {"its schema version ", major, ".", IntegerOf(version.at("minor")),
           " is ", major > kSchemaMajor ? "newer" : "older",
           " than the version ", kSchemaMajor, " that Faux reads"});
    }
    const Json& module = root.at("graph_module");
    const Body& body = ReadBody(module.at("graph"), "", "input");
    ReadInputs(body, ArrayOf(module.at("signature").at("input_specs")));
    ReadOutputs(body, ArrayOf(module.at("signature").at("output_specs")));
    // Those of derived sizes, such as "2*s0", follow from their symbols'
    // ranges.
    for (const auto& [name, range] : root.at("range_constraints").items()) {
      if (StoredSymbol* symbol = sympy_.FindSymbol(name)) {
        symbol->min = OptionalIntegerOf(range.at("min_val"));
        symbol->max = OptionalIntegerOf(range.at("max_val"));
      }
    }
    program_.python_guards =
        std::ssize(root.value("guards_code", Json::array()));
  }

  // The graph has a weight as it was after the trace, when a buffer may have
  // come to require a gradient, and has each name on a storage of its own.
  void ReadPayloads(const Payloads& payloads) {
    const Json root = ParseJson(payloads.config);
    const Json& config = root.at("config");
    absl::btree_map<std::string_view, std::vector<Variable*>> by_file;
    for (const int input : program_.inputs) {
      Variable& weight = program_.variables[input];
      const auto entry = config.find(weight.module);
      if (entry == config.end() || !weight.tensor || weight.op == "input" ||
          entry->at("tensor_meta").is_null())
        continue;
      weight.tensor->requires_grad =
          entry->at("tensor_meta").at("requires_grad").get<bool>();
      by_file[TextOf(entry->at("path_name"))].push_back(&weight);
    }
    const auto bytes_of = [&](std::string_view file) {
      const auto bytes = payloads.bytes_of_file.find(file);
      return bytes == payloads.bytes_of_file.end() ? 0 : bytes->second;
    };
    absl::flat_hash_map<Dtype, int> empty_files;
    for (const auto& [file, weights] : by_file)
      empty_files[weights[0]->tensor->dtype] += bytes_of(file) == 0 ? 1 : 0;
    for (const auto& [file, weights] : by_file) {
      // PyTorch's fake weights of a dtype all name one empty file, tied or not.
      if (weights.size() < 2 ||
          (bytes_of(file) == 0 && empty_files[weights[0]->tensor->dtype] < 2))
        continue;
      for (Variable* weight : weights)
        weight->shared = program_.shared_bytes.size();
      program_.shared_bytes.push_back(bytes_of(file));
    }
  }

 private:
  struct Scope {
    const Json& graph;
    std::string prefix;
    absl::flat_hash_map<std::string_view, int> variables;
  };
  // What defines the variables of an operand. Null for one that uses them.
  using Definer = const Node*;

  Expr ReadNumber(const Json& json) {
    const auto [kind, value] = CaseOf(json);
    if (kind == "as_int") return program_.algebra.Integer(IntegerOf(value));
    if (kind == "as_bool") return program_.algebra.Truth(value.get<bool>());
    if (kind != "as_expr") return nullptr;
    const Expr expr = sympy_.Read(TextOf(value.at("expr_str")));
    const auto hint = value.find("hint");
    if (expr != nullptr && hint != value.end() && hint->contains("as_int")) {
      program_.hints.try_emplace(expr, IntegerOf(hint->at("as_int")));
    }
    return expr;
  }

  StoredTensor ReadTensor(const Json& json) {
    const auto integer = [&](const Json& item) {
      const Expr expr = ReadNumber(item);
      return expr != nullptr && expr->sort == Sort::kInteger ? expr : nullptr;
    };
    StoredTensor tensor = {
        .offset = integer(json.at("storage_offset")),
        .dtype = DtypeOf(json.at("dtype")),
        .device = DeviceOf(json.at("device")),
        .requires_grad = json.at("requires_grad").get<bool>(),
        .strided = LayoutOf(json.at("layout")) == c10::kStrided};
    for (const Json& size : ArrayOf(json.at("sizes"))) {
      tensor.sizes.push_back(integer(size));
    }
    for (const Json& stride : ArrayOf(json.at("strides"))) {
      tensor.strides.push_back(integer(stride));
    }
    FAUX_CHECK_VALUE(
        tensor.sizes.size() == tensor.strides.size() || !tensor.strided,
        "a tensor has ", tensor.sizes.size(), " sizes but ",
        tensor.strides.size(), " strides");
    return tensor;
  }

  int Define(Scope& scope, const std::string& name, const Node& node) {
    const auto number = static_cast<int>(program_.variables.size());
    scope.variables[name] = number;
    Variable variable = {scope.prefix + name, node.target, node.module};
    const Json& tensors = scope.graph.at("tensor_values");
    if (const auto stored = tensors.find(name); stored != tensors.end()) {
      variable.tensor = ReadTensor(*stored);
    }
    for (const char* field :
         {"sym_int_values", "sym_bool_values", "sym_float_values"}) {
      const auto numbers = scope.graph.find(field);
      if (numbers != scope.graph.end() && numbers->contains(name)) {
        variable.number = ReadNumber(numbers->at(name));
      }
    }
    program_.variables.push_back(std::move(variable));
    return number;
  }

  Operand ReadVariable(Scope& scope, const std::string& name, Definer definer) {
    if (definer != nullptr) {
      return {.kind = Kind::kVariable,
              .variable = Define(scope, name, *definer)};
    }
    const auto known = scope.variables.find(name);
    FAUX_CHECK_VALUE(known != scope.variables.end(), "the value '", name,
                     "' is used before it is defined");
    return {.kind = Kind::kVariable, .variable = known->second};
  }

  Operand ReadOperand(Scope& scope, const Json& json,
                      Definer definer = nullptr) {
    const auto [kind, value] = CaseOf(json);
    return ReadOperand(scope, kind, value, definer);
  }

  Operand ReadOperand(Scope& scope, std::string_view kind, const Json& json,
                      Definer definer) {
    if (kind == "as_tensor")
      return ReadVariable(scope, TextOf(json.at("name")), definer);
    if (kind == "as_name") return ReadVariable(scope, TextOf(json), definer);
    if (std::optional<c10::IValue> constant = ConstantOf(kind, json)) {
      return {.constant = *std::move(constant)};
    }
    for (const auto& [list_kind, item_kind] : kLists) {
      if (kind != list_kind) continue;
      Operand list = {.kind = Kind::kList};
      for (const Json& item : ArrayOf(json)) {
        list.items.push_back(
            item_kind.empty() ? ReadOperand(scope, item, definer)
                              : ReadOperand(scope, item_kind, item, definer));
      }
      return list;
    }
    if (kind == "as_string_to_argument") {
      Operand list = {.kind = Kind::kList};
      for (const auto& [key, item] : json.items()) {
        list.items.push_back(ReadOperand(scope, item, definer));
        list.items.back().keyword = key;
      }
      return list;
    }
    if (kind == "as_custom_obj") {
      ThrowUnsupported({"a script object, here of the class ",
                        TextOf(json.at("class_fqn")), ", is not supported"});
    }
    if (kind.starts_with("as_sym_") || kind == "as_optional_tensor") {
      return ReadOperand(scope, json, definer);
    }
    if (kind == "as_operator") {
      return {.kind = Kind::kOperator, .op = &OperatorNamed(TextOf(json))};
    }
    if (kind != "as_graph") {
      ThrowUnsupported(
          {"an argument of the kind '", kind, "' is not supported"});
    }
    const std::string prefix = scope.prefix + TextOf(json.at("name")) + ".";
    return {.kind = Kind::kBody,
            .body = &ReadBody(json.at("graph"), prefix, "operand")};
  }

  // Constants are made to fit here, once.
  static void OrderBySchema(Node& node) {
    const c10::FunctionSchema& schema = node.op->schema();
    std::vector<std::optional<Operand>> ordered(schema.arguments().size());
    for (Operand& input : node.inputs) {
      const std::optional<int> index =
          schema.argumentIndexWithName(input.keyword);
      FAUX_CHECK_VALUE(index.has_value(), "there is no argument '",
                       input.keyword, "' in ", schema);
      if (std::optional<c10::IValue> constant = AsConstant(input)) {
        input = {.constant = FitArgument(schema, *index, *std::move(constant))};
      }
      input.takes_tensor = input.kind == Kind::kVariable &&
                           c10::TensorType::get()->isSubtypeOf(
                               *schema.arguments()[*index].type());
      ordered[*index] = std::move(input);
    }
    node.inputs.clear();
    for (size_t i = 0; i < ordered.size(); ++i) {
      node.inputs.push_back(
          ordered[i] ? *std::move(ordered[i])
                     : Operand{.constant = DefaultArgument(schema, i)});
    }
  }

  static std::optional<c10::IValue> AsConstant(const Operand& operand) {
    if (operand.kind == Kind::kConstant) return operand.constant;
    if (operand.kind != Kind::kList) return std::nullopt;
    c10::impl::GenericList list(c10::AnyType::get());
    for (const Operand& item : operand.items) {
      std::optional<c10::IValue> constant = AsConstant(item);
      if (!constant) return std::nullopt;
      list.push_back(*std::move(constant));
    }
    return list;
  }

  void ReadNode(Scope& scope, const Json& json, Node& node) {
    const std::string& target = TextOf(json.at("target"));
    node.target = absl::StripPrefix(target, "torch.ops.");
    const auto name = json.find("name");
    node.name =
        scope.prefix +
        (name != json.end() && name->is_string() ? TextOf(*name) : node.target);
    const Json& metadata = json.at("metadata");
    if (const auto stack = metadata.find("nn_module_stack");
        stack != metadata.end()) {
      node.module = InnermostModule(TextOf(*stack));
    }
    if (const auto trace = metadata.find("stack_trace");
        trace != metadata.end()) {
      node.source = InnermostSource(TextOf(*trace));
    }
    if (node.target == target) {
      node.function = FindFunction(target);
      if (node.function == nullptr && !IsVmapStep(target)) {
        ThrowUnsupported({"the function ", target, " is not supported"});
      }
    } else if (!node.target.starts_with("higher_order.")) {
      const Operator*& known = operators_[target];
      node.op = known = known != nullptr ? known : &OperatorNamed(target);
    }
    for (const Json& input : ArrayOf(json.at("inputs"))) {
      node.inputs.push_back(ReadOperand(scope, input.at("arg")));
      node.inputs.back().keyword = TextOf(input.at("name"));
    }
    if (node.op != nullptr) OrderBySchema(node);
    for (const Json& output : ArrayOf(json.at("outputs"))) {
      node.outputs.push_back(ReadOperand(scope, output, &node));
    }
  }

  const Body& ReadBody(const Json& graph, std::string prefix,
                       const char* role) {
    Scope scope = {graph, std::move(prefix)};
    Body& body = program_.bodies.emplace_back();
    const Node entry = {.target = role};
    for (const Json& input : ArrayOf(graph.at("inputs"))) {
      body.inputs.push_back(ReadOperand(scope, input, &entry));
    }
    for (const Json& json : ArrayOf(graph.at("nodes"))) {
      Node& node = body.nodes.emplace_back();
      try {
        ReadNode(scope, json, node);
      } catch (const std::exception&) {
        RethrowAt(node, "");
      }
    }
    for (const Json& output : ArrayOf(graph.at("outputs"))) {
      body.outputs.push_back(ReadOperand(scope, output));
    }
    FindLastUses(body);
    return body;
  }

  void ReadInputs(const Body& body, const Json::array_t& specs) {
    FAUX_CHECK_VALUE(specs.size() == body.inputs.size(), "the signature has ",
                     specs.size(), " inputs, and the graph ",
                     body.inputs.size());
    for (size_t i = 0; i < specs.size(); ++i) {
      if (body.inputs[i].kind != Kind::kVariable) continue;
      program_.inputs.push_back(body.inputs[i].variable);
      Variable& variable = program_.variables[body.inputs[i].variable];
      const auto [kind, spec] = CaseOf(specs[i]);
      for (const auto& [role, word, path] : kRoles) {
        if (kind != role) continue;
        variable.op = word;
        variable.module = TextOf(spec.at(path));
      }
      if (kind == "token") variable.op = "token";
      if (variable.op == "buffer" && variable.tensor)
        variable.tensor->requires_grad = false;
    }
  }

  void ReadOutputs(const Body& body, const Json::array_t& specs) {
    FAUX_CHECK_VALUE(specs.size() == body.outputs.size(), "the signature has ",
                     specs.size(), " outputs, and the graph ",
                     body.outputs.size());
    absl::flat_hash_map<std::string_view, int> inputs;
    for (const int input : program_.inputs) {
      const Variable& variable = program_.variables[input];
      inputs[variable.op == "input" ? variable.name : variable.module] = input;
    }
    for (size_t i = 0; i < specs.size(); ++i) {
      auto [kind, spec] = CaseOf(specs[i]);
      if (!absl::ConsumeSuffix(&kind, "_mutation")) {
        if (kind != "token") program_.outputs.push_back(body.outputs[i]);
        continue;
      }
      const std::string& name = TextOf(spec.at(absl::StrCat(kind, "_name")));
      FAUX_CHECK_VALUE(inputs.contains(name), "the signature mutates '", name,
                       "', which is no input");
      program_.mutations.push_back({inputs[name], body.outputs[i]});
    }
  }

  Program& program_;
  SympyReader sympy_;
  absl::flat_hash_map<std::string_view, const Operator*> operators_;
};

}  // namespace

std::shared_ptr<const Program> ReadProgram(std::string_view json,
                                           std::span<const Payloads> payloads) {
  // Numbers become ordinary tensors, whatever mode the caller is in.
  const IsolatedMode mode({}, /*grad_enabled=*/false);
  auto program = std::make_shared<Program>();
  try {
    Reader reader(*program);
    reader.Read(ParseJson(json));
    for (const Payloads& each : payloads) reader.ReadPayloads(each);
  } catch (const Json::exception& error) {
    ThrowValueError({"the graph is malformed: ",
                     std::string_view(error.what()).substr(0, 300)});
  }
  LinkVariables(*program);
  return program;
}

}  // namespace faux::internal
