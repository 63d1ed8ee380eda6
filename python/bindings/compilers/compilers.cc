// Infer, for compilers that are written in Python.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/check.h"
#include "c10/util/StringUtil.h"
#include "fake/dispatch/fit_argument.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/operator.h"
#include "fake/infer.h"
#include "fake/internal/tensor_info.h"
#include "fake/symbols.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "python/bindings/compilers/results.h"
#include "python/bindings/core/plain_values.h"
#include "torch/csrc/utils/pybind.h"

namespace faux::internal {
namespace {

namespace py = pybind11;
using Dims = std::vector<c10::SymInt>;

Value FromPython(py::handle object) {
  if (py::isinstance<TensorInfo>(object)) return object.cast<TensorInfo>();
  if (py::isinstance<py::list>(object) || py::isinstance<py::tuple>(object)) {
    Value::List list;
    for (const py::handle item : object) list.push_back(FromPython(item));
    return list;
  }
  std::optional<c10::IValue> plain = PlainValueOf(object);
  FAUX_CHECK_TYPE(plain.has_value(), "infer cannot take a ",
                  Py_TYPE(object.ptr())->tp_name,
                  " with this value; describe a tensor with TensorInfo");
  return *std::move(plain);
}

py::object InferCall(const std::string& name, const py::tuple& args,
                     const py::dict& kwargs, const DeviceProfile& cuda,
                     const Symbols* symbols) {
  const c10::FunctionSchema& schema = FindOperator(name).schema();
  std::vector<Value> arguments;
  for (const py::handle given : InSchemaOrder(schema, args, kwargs)) {
    arguments.push_back(given ? FromPython(given)
                              : DefaultArgument(schema, arguments.size()));
  }
  const std::vector<Value> results =
      ValueOrThrow(Infer(name, arguments, {cuda, symbols}));
  if (results.empty()) return py::none();
  if (results.size() == 1) return ToPython(results.front());
  return py::tuple(ToPython(Value(results)));
}

TensorInfo MakeInfo(const Dims& sizes, const std::optional<Dims>& strides,
                    const c10::SymInt& offset, c10::ScalarType dtype,
                    const py::object& device, bool requires_grad, bool conj,
                    bool neg, std::optional<uint64_t> storage,
                    const std::optional<c10::SymInt>& storage_bytes) {
  TensorInfo info = {.sizes = {sizes.begin(), sizes.end()},
                     .offset = offset,
                     .dtype = dtype,
                     .device = c10::Device(py::str(device).cast<std::string>()),
                     .requires_grad = requires_grad,
                     .conj = conj,
                     .neg = neg,
                     .storage_bytes = storage_bytes};
  if (strides) info.strides.assign(strides->begin(), strides->end());
  return InfoMaker{MetaOf(info), storage.value_or(info.storage)};
}

void BindInfer(py::module_& module) {
  const auto dims = [](c10::SymDimVector TensorInfo::* field) {
    return [field](const TensorInfo& info) {
      return py::tuple(
          py::cast(Dims((info.*field).begin(), (info.*field).end())));
    };
  };
  py::class_<TensorInfo>(
      module, "TensorInfo",
      "A tensor as metadata. Those with one `storage` alias.")
      .def(py::init(&MakeInfo), py::arg("sizes"), py::kw_only(),
           py::arg("strides") = py::none(), py::arg("offset") = 0,
           py::arg("dtype") = c10::kFloat, py::arg("device") = "cpu",
           py::arg("requires_grad") = false, py::arg("conj") = false,
           py::arg("neg") = false, py::arg("storage") = py::none(),
           py::arg("storage_bytes") = py::none())
      .def_property_readonly("sizes", dims(&TensorInfo::sizes))
      .def_property_readonly("strides", dims(&TensorInfo::strides))
      .def_readonly("offset", &TensorInfo::offset)
      .def_readonly("dtype", &TensorInfo::dtype)
      .def_readonly("device", &TensorInfo::device)
      .def_readonly("requires_grad", &TensorInfo::requires_grad)
      .def_readonly("conj", &TensorInfo::conj)
      .def_readonly("neg", &TensorInfo::neg)
      .def_readonly("storage", &TensorInfo::storage)
      .def_readonly("storage_bytes", &TensorInfo::storage_bytes)
      .def("__repr__", [](const TensorInfo& info) { return c10::str(info); });
  module.def("infer", &InferCall);
}

}  // namespace

py::object ToPython(const Value& value) {
  if (value.tensor() != nullptr)
    return py::cast(*value.tensor(), py::return_value_policy::copy);
  if (value.other() != nullptr) return ObjectOf(*value.other());
  py::list list;
  for (const Value& item : *value.list()) list.append(ToPython(item));
  return list;
}

void BindCompilers(py::module_& module) {
  BindInfer(module);
  BindGraphs(module);
  BindShapeEnv(module);
  BindPyTorchCalls(module);
}

}  // namespace faux::internal
