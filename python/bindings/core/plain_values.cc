#include "python/bindings/core/plain_values.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/check.h"
#include "torch/csrc/Device.h"
#include "torch/csrc/Dtype.h"
#include "torch/csrc/Layout.h"
#include "torch/csrc/MemoryFormat.h"
#include "torch/csrc/utils/pybind.h"
#include "torch/csrc/utils/python_symnode.h"

namespace faux::internal {

namespace py = pybind11;

std::optional<c10::IValue> PlainValueOf(py::handle object) {
  PyObject* const raw = object.ptr();
  if (raw == Py_None) return c10::IValue();
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyLong_Check(raw)) {
    int overflow = 0;
    const int64_t number = PyLong_AsLongLongAndOverflow(raw, &overflow);
    if (overflow != 0) return std::nullopt;
    return number;
  }
  if (PyFloat_Check(raw)) return PyFloat_AS_DOUBLE(raw);
  if (THPDtype_Check(raw)) return reinterpret_cast<THPDtype*>(raw)->scalar_type;
  if (THPDevice_Check(raw)) return reinterpret_cast<THPDevice*>(raw)->device;
  if (THPLayout_Check(raw)) return reinterpret_cast<THPLayout*>(raw)->layout;
  if (THPMemoryFormat_Check(raw))
    return reinterpret_cast<THPMemoryFormat*>(raw)->memory_format;
  if (PyUnicode_Check(raw)) return object.cast<std::string>();
  if (PyComplex_Check(raw)) {
    return c10::complex<double>(PyComplex_RealAsDouble(raw),
                                PyComplex_ImagAsDouble(raw));
  }
  if (torch::is_symint(object)) return object.cast<c10::SymInt>();
  if (torch::is_symfloat(object)) return object.cast<c10::SymFloat>();
  if (torch::is_symbool(object)) return object.cast<c10::SymBool>();
  return std::nullopt;
}

c10::SmallVector<py::handle, 12> InSchemaOrder(
    const c10::FunctionSchema& schema, py::handle args, py::handle kwargs) {
  c10::SmallVector<py::handle, 12> given(schema.arguments().size());
  const auto count = static_cast<size_t>(PySequence_Fast_GET_SIZE(args.ptr()));
  FAUX_CHECK_TYPE(count <= given.size(), count, " arguments are too many for ",
                  schema);
  for (size_t i = 0; i < count; ++i)
    given[i] = PySequence_Fast_GET_ITEM(args.ptr(), i);
  for (const auto [key, value] : py::reinterpret_borrow<py::dict>(kwargs)) {
    const auto name = key.cast<std::string>();
    const std::optional<int> index = schema.argumentIndexWithName(name);
    FAUX_CHECK_TYPE(index.has_value(), "there is no argument '", name, "' in ",
                    schema);
    FAUX_CHECK_TYPE(!given[*index], "argument '", name, "' of ",
                    schema.operator_name(), " is given twice");
    given[*index] = value;
  }
  return given;
}

py::object ObjectOf(const c10::IValue& value) {
  if (value.isSymInt() || value.isInt()) return py::cast(value.toSymInt());
  if (value.isSymFloat() || value.isDouble())
    return py::cast(value.toSymFloat());
  if (value.isSymBool() || value.isBool()) return py::cast(value.toSymBool());
  if (value.isString()) return py::cast(value.toStringRef());
  if (value.isDevice()) return py::cast(value.toDevice());
  if (value.isComplexDouble()) return py::cast(value.toComplexDouble());
  if (value.isNone()) return py::none();
  if (!value.isList()) ThrowUnsupported({"a result is a ", value.tagKind()});
  py::list list;
  for (const c10::IValue& item : value.toListRef()) list.append(ObjectOf(item));
  return list;
}

}  // namespace faux::internal
