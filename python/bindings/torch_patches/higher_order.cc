// What cond and while_loop give where their condition is unknown.

#include <string>

#include "base/check.h"
#include "fake/dispatch/mode.h"
#include "fake/internal/either.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "python/bindings/core/plain_values.h"
#include "torch/csrc/autograd/python_variable.h"
#include "torch/csrc/utils/pybind.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

SymbolTable* CurrentTable() {
  return FakedGpu() != nullptr ? CurrentMode()->symbols() : nullptr;
}

Stack StackOf(const py::list& objects) {
  Stack stack;
  for (const py::handle object : objects) {
    const std::optional<c10::IValue> value = THPVariable_Check(object.ptr())
                                                 ? object.cast<at::Tensor>()
                                                 : PlainValueOf(object);
    FAUX_CHECK_TYPE(value.has_value(), "a branch returns a ",
                    Py_TYPE(object.ptr())->tp_name);
    stack.push_back(*value);
  }
  return stack;
}

}  // namespace

void BindHigherOrder(py::module_& module) {
  module.def("has_symbols", [] { return CurrentTable() != nullptr; });
  module.def("run_perhaps", [](const py::function& run) {
    SymbolTable* table = CurrentTable();
    if (table == nullptr) return run();
    py::object result;
    table->RunConditionally([&] { result = run(); });
    return result;
  });
  module.def("either", [](const std::string& op, const py::list& first,
                          const py::list& second, bool widens) {
    const c10::OperatorName name(op, "");
    const OperatorScope scope(name);
    py::list merged;
    for (const c10::IValue& value : EitherOf(widens ? CurrentTable() : nullptr,
                                             StackOf(first), StackOf(second)))
      merged.append(value.isTensor() ? py::cast(value.toTensor())
                                     : ObjectOf(value));
    return merged;
  });
}

}  // namespace faux::internal
