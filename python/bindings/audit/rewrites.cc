// DecompositionMode, check_model and Bisector.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "c10/util/StringUtil.h"
#include "crossref/rewrites/decomposition_checker.h"
#include "crossref/rewrites/models.h"
#include "crossref/rewrites/stage_search.h"
#include "pybind11/functional.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "python/bindings/core/calls.h"
#include "torch/csrc/utils/pybind.h"

namespace faux::internal {

namespace {

namespace py = pybind11;

using TolerancePair = std::pair<double, double>;

Decompositions ReadTable(const py::dict& table) {
  Decompositions decompositions;
  for (const auto [name, function] : table) {
    const Operator* op = &FindOperator(name.cast<std::string>());
    decompositions[op] = [op, shared = Share(py::reinterpret_borrow<py::object>(
                                  function))](Stack& stack) {
      const py::gil_scoped_acquire lock;
      CallKernel(shared.get(), op->schema(), stack);
    };
  }
  return decompositions;
}

std::shared_ptr<DecompositionChecker> MakeChecker(
    const py::dict& table,
    const std::map<std::string, TolerancePair>& tolerances, bool keep_going,
    bool recurse, bool check_strides, bool check_aliasing,
    bool check_gradients) {
  DecompositionOptions options = {keep_going, recurse, check_strides,
                                  check_aliasing, check_gradients};
  for (const auto& [name, pair] : tolerances)
    options.tolerances[name] = {pair.first, pair.second};
  return std::make_shared<DecompositionChecker>(ReadTable(table),
                                                std::move(options));
}

// It returns tensors, and text for any other value.
void CallModel(const py::object& model, Stack& stack) {
  const py::gil_scoped_acquire lock;
  const py::list outputs = model(TensorsIn(stack));
  stack.clear();
  for (const py::handle output : outputs) {
    stack.push_back(py::isinstance<py::str>(output)
                        ? c10::IValue(output.cast<std::string>())
                        : c10::IValue(output.cast<at::Tensor>()));
  }
}

// The models add to `unchecked` as they run.
Report CheckPythonModel(const py::object& reference,
                        const py::object& candidate,
                        const std::vector<at::Tensor>& inputs,
                        const std::vector<std::string>& names,
                        std::optional<TolerancePair> tolerance,
                        std::optional<c10::ScalarType> low_precision,
                        bool check_strides, bool check_aliasing,
                        bool check_gradients, const py::list& unchecked) {
  ModelOptions options = {check_strides, check_aliasing, check_gradients,
                          std::nullopt, low_precision};
  if (tolerance) options.tolerance = {tolerance->first, tolerance->second};
  Report report = [&] {
    const py::gil_scoped_release unlock;
    return CompareModels([&](Stack& stack) { CallModel(reference, stack); },
                         [&](Stack& stack) { CallModel(candidate, stack); },
                         inputs, names, options);
  }();
  for (const py::handle reason : unchecked)
    AddSkipped(report, {"model", reason.cast<std::string>(), 1});
  return report;
}

}  // namespace

void BindRewrites(py::module_& module) {
  py::class_<DecompositionChecker, Mode, std::shared_ptr<DecompositionChecker>>(
      module, "DecompositionChecker")
      .def(py::init(&MakeChecker))
      .def("report", &DecompositionChecker::report)
      .def("missing", &DecompositionChecker::missing);
  module.def("check_model", CheckPythonModel);
  py::class_<Bisection>(module, "Bisection")
      .def_readonly("stage", &Bisection::stage)
      .def_readonly("subsystem", &Bisection::subsystem)
      .def_readonly("number", &Bisection::number)
      .def_readonly("description", &Bisection::description)
      .def("__repr__", [](const Bisection& found) { return c10::str(found); });
  py::class_<StageSearch>(module, "StageSearch")
      .def(py::init([](const py::dict& table, CrossRefOptions options,
                       std::shared_ptr<FakeSide> side) {
        return std::make_unique<StageSearch>(
            ReadTable(table), std::move(options), std::move(side));
      }))
      .def("add_stage", &StageSearch::AddStage)
      .def("enabled", &StageSearch::Enabled)
      .def("applies", &StageSearch::Applies)
      .def("run", &StageSearch::Run);
}

}  // namespace faux::internal
