#include "python/bindings/core/calls.h"

#include <cstddef>
#include <utility>

#include "base/check.h"
#include "fake/tensor/call_text.h"
#include "python/bindings/bindings.h"
#include "torch/csrc/DynamicTypes.h"
#include "torch/csrc/jit/python/pybind_utils.h"
#include "torch/csrc/utils/tensor_memoryformats.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

py::object ToPython(const c10::Argument& argument, c10::IValue value) {
  c10::TypePtr type = argument.real_type();
  if (const auto optional = type->cast<c10::OptionalType>()) {
    type = optional->getElementType();
  }
  // These three are boxed as integers.
  if (value.isInt() && type->kind() == c10::TypeKind::ScalarTypeType) {
    return py::cast(value.toScalarType());
  }
  if (value.isInt() && type->kind() == c10::TypeKind::MemoryFormatType) {
    return py::cast(value.toMemoryFormat());
  }
  if (value.isInt() && type->kind() == c10::TypeKind::LayoutType) {
    return py::reinterpret_borrow<py::object>(
        reinterpret_cast<PyObject*>(torch::getTHPLayout(value.toLayout())));
  }
  return torch::jit::toPyObject(std::move(value));
}

}  // namespace

SharedObject Share(py::object object) {
  return {object.release().ptr(), [](PyObject* owned) {
            if (Py_IsInitialized() == 0) return;
            const PyGILState_STATE state = PyGILState_Ensure();
            Py_DECREF(owned);
            PyGILState_Release(state);
          }};
}

Stack StackFor(const c10::FunctionSchema& schema, const py::tuple& args,
               const py::dict& kwargs) {
  const torch::jit::ToIValueAllowNumbersAsTensors numbers(
      schema.name().starts_with("aten::"));
  return torch::jit::createStackForSchema(schema, args, py::kwargs(kwargs),
                                          std::nullopt);
}

void CallKernel(py::handle kernel, const c10::FunctionSchema& schema,
                Stack& stack, Defaults defaults) {
  py::list args;
  py::dict kwargs;
  size_t next = stack.size() - schema.arguments().size();
  py::ssize_t needed = 0;
  for (const c10::Argument& argument : schema.arguments()) {
    const bool is_left_out =
        defaults == Defaults::kLeftOut && IsDefault(argument, stack[next]);
    const py::object value = ToPython(argument, stack[next++]);
    if (!argument.kwarg_only()) {
      args.append(value);
      if (!is_left_out) needed = static_cast<py::ssize_t>(args.size());
    } else if (!is_left_out) {
      kwargs[argument.name().c_str()] = value;
    }
  }
  args = args[py::slice(0, needed, 1)];
  py::object result;
  try {
    result = kernel(*args, **kwargs);
  } catch (const py::error_already_set& error) {
    RethrowIfOwn(error);
    throw;
  }
  if (result.is(py::handle(Py_NotImplemented)))
    ThrowUnsupported({"the function declines this call"});
  torch::jit::drop(stack, schema.arguments().size());
  const auto& returns = schema.returns();
  if (returns.empty()) return;
  const py::tuple values =
      returns.size() == 1 ? py::make_tuple(result) : py::tuple(result);
  FAUX_CHECK(values.size() == returns.size(), "the kernel returned ",
             values.size(), " values, not ", returns.size());
  for (size_t i = 0; i < returns.size(); ++i) {
    stack.push_back(torch::jit::toIValue(values[i], returns[i].real_type()));
  }
}

}  // namespace faux::internal
