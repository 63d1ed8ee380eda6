// Graph, for compilers that are written in Python.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/graph.h"
#include "frontend/internal/graph_arguments.h"
#include "frontend/internal/report.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "python/bindings/compilers/results.h"
#include "python/bindings/core/plain_values.h"
#include "torch/csrc/DynamicTypes.h"
#include "torch/csrc/utils/pybind.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

py::module_ Package() {
  return py::module_::import("fauxtensor._compilers.arguments");
}

// The schema tells which integers are dtypes, layouts and memory formats.
py::object ConstantOf(const c10::IValue& constant, const c10::Type* type) {
  if (constant.isNone() || type == nullptr) return ObjectOf(constant);
  if (const auto* optional = type->castRaw<c10::OptionalType>())
    type = optional->getElementType().get();
  switch (type->kind()) {
    case c10::TypeKind::ScalarTypeType:
      return py::cast(constant.toScalarType());
    case c10::TypeKind::LayoutType:
      return py::reinterpret_borrow<py::object>(reinterpret_cast<PyObject*>(
          torch::getTHPLayout(constant.toLayout())));
    case c10::TypeKind::MemoryFormatType:
      return py::cast(constant.toMemoryFormat());
    default:
      return ObjectOf(constant);
  }
}

// Python's own view of a value, which keeps its run alive.
struct BoundValue {
  struct Run {
    Propagation propagation;
    absl::flat_hash_map<std::string_view, const GraphValue*> by_name;
  };

  std::shared_ptr<const Run> run;
  const GraphValue* value;
};
using BoundRun = std::shared_ptr<BoundValue::Run>;

py::object ArgumentOf(const GraphArgument& argument, const c10::Type* type,
                      const BoundValue& user) {
  using enum GraphArgument::Kind;
  if (argument.kind == kConstant) return ConstantOf(argument.constant, type);
  if (argument.kind == kOperator) return py::cast(argument.target);
  if (argument.kind == kValue) {
    // A branch that was not taken has no values.
    const auto found = user.run->by_name.find(argument.target);
    return found == user.run->by_name.end()
               ? py::none()
               : py::cast(BoundValue{user.run, found->second});
  }
  py::list items;
  for (const GraphArgument& item : argument.items)
    items.append(ArgumentOf(item, nullptr, user));
  if (argument.kind == kList) return items;
  return Package().attr("Subgraph")(*items);
}

py::object ArgumentsOf(const BoundValue& bound) {
  const c10::FunctionSchema* schema = SchemaOf(*bound.value);
  py::list values;
  py::list names;
  for (const GraphArgument& argument : bound.value->arguments()) {
    values.append(ArgumentOf(
        argument,
        schema != nullptr ? schema->arguments()[values.size()].real_type().get()
                          : nullptr,
        bound));
    names.append(argument.name);
  }
  return Package().attr("Arguments")(values, names);
}

template <auto kField>
auto OfValue(const BoundValue& bound) {
  return std::invoke(kField, *bound.value);
}

template <auto kField>
auto OfRun(const BoundRun& run) {
  return run->propagation.*kField;
}

template <auto kField>
std::vector<BoundValue> ValuesOfRun(const BoundRun& run) {
  std::vector<BoundValue> values;
  for (const GraphValue& value : run->propagation.*kField)
    values.push_back({run, &value});
  return values;
}

// The text of --input, the caller's own sizes by their dimension, and the
// strides.
using GivenInput = std::tuple<std::string, std::map<size_t, c10::SymInt>,
                              std::optional<std::vector<c10::SymInt>>>;

BoundRun PropagateGraph(const Graph& graph,
                        const std::vector<GivenInput>& inputs,
                        std::optional<c10::Device> device,
                        const DeviceProfile& cuda, bool backward, bool check,
                        bool profile) {
  PropagateOptions options = {{}, device, cuda, backward, check, profile};
  for (const auto& [text, own_sizes, strides] : inputs) {
    InputSpec& spec =
        options.inputs.emplace_back(ValueOrThrow(graph.ParseInput(text)));
    for (const auto& [dim, size] : own_sizes) spec.sizes.value().at(dim) = size;
    spec.strides = strides;
  }
  // Autograd's engine refuses a caller that holds the lock.
  const py::gil_scoped_release unlocked;
  auto run =
      std::make_shared<BoundValue::Run>(ValueOrThrow(graph.Propagate(options)));
  for (const GraphValue& value : run->propagation.values)
    run->by_name[value.name] = &value;
  return run;
}

}  // namespace

void BindGraphs(py::module_& module) {
  py::class_<BoundValue>(module, "GraphValue")
      .def_property_readonly("name", OfValue<&GraphValue::name>)
      .def_property_readonly("op", OfValue<&GraphValue::op>)
      .def_property_readonly("module", OfValue<&GraphValue::module>)
      .def_property_readonly("node", OfValue<&GraphValue::node>)
      .def_property_readonly("result", OfValue<&GraphValue::result>)
      .def_property_readonly("arguments", ArgumentsOf)
      .def_property_readonly(
          "value",
          [](const BoundValue& each) { return ToPython(each.value->value); })
      .def(
          "__eq__",
          [](const BoundValue& a, const BoundValue& b) {
            return a.run == b.run && a.value->name == b.value->name;
          },
          py::is_operator())
      .def("__hash__",
           [](const BoundValue& each) {
             return std::hash<std::string_view>()(each.value->name);
           })
      .def("__repr__", [](const BoundValue& each) {
        return c10::str(each.value->name, ": ", each.value->value);
      });
  py::class_<GraphGuard, Guard>(module, "GraphGuard")
      .def_readonly("node", &GraphGuard::node);
  py::class_<Difference>(module, "GraphDifference")
      .def_readonly("value", &Difference::value)
      .def_readonly("field", &Difference::field)
      .def_readonly("stored", &Difference::stored)
      .def_readonly("inferred", &Difference::inferred);
  py::class_<BoundValue::Run, BoundRun>(module, "Propagation",
                                        "One run of a Graph.")
      .def_property_readonly("values", ValuesOfRun<&Propagation::values>)
      .def_property_readonly("outputs", ValuesOfRun<&Propagation::outputs>)
      .def_property_readonly("mutations", ValuesOfRun<&Propagation::mutations>)
      .def_property_readonly("gradients", ValuesOfRun<&Propagation::gradients>)
      .def_property_readonly("symbols", OfRun<&Propagation::symbols>)
      .def_property_readonly("guards",
                             [](const BoundValue::Run& run) -> auto& {
                               return run.propagation.guards;
                             })
      .def_property_readonly("differences",
                             [](const BoundValue::Run& run) -> auto& {
                               return run.propagation.differences;
                             })
      .def_property_readonly("checked", OfRun<&Propagation::checked>)
      .def_property_readonly("unchecked", OfRun<&Propagation::unchecked>)
      .def_property_readonly("notes", OfRun<&Propagation::notes>)
      .def_property_readonly("profile", OfRun<&Propagation::profile>)
      .def("__str__",
           [](const BoundRun& run) { return TableOfValues(run->propagation); });
  py::class_<Graph>(module, "Graph")
      .def(py::init([](const std::string& path, const std::string& model) {
        return ValueOrThrow(Graph::Load(path, model));
      }))
      .def("propagate", &PropagateGraph);
}

}  // namespace faux::internal
