// Between Python's objects and boxed values, for all but tensors and lists.

#ifndef FAUX_PYTHON_BINDINGS_CORE_PLAIN_VALUES_H_
#define FAUX_PYTHON_BINDINGS_CORE_PLAIN_VALUES_H_

#include <cstddef>
#include <optional>

#include "ATen/core/function_schema.h"
#include "c10/util/SmallVector.h"
#include "pybind11/pybind11.h"

namespace faux::internal {

// Empty for what is no number, text, dtype, device, layout or memory format.
std::optional<c10::IValue> PlainValueOf(pybind11::handle object);

// One for each argument of the schema, and null for each that was left out.
// Throws c10::TypeError for an argument that the schema lacks.
c10::SmallVector<pybind11::handle, 12> InSchemaOrder(
    const c10::FunctionSchema& schema, pybind11::handle args,
    pybind11::handle kwargs);

// The other way.
pybind11::object ObjectOf(const c10::IValue& value);

}  // namespace faux::internal

#endif  // FAUX_PYTHON_BINDINGS_CORE_PLAIN_VALUES_H_
