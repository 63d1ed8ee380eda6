// Passes an operator's arguments between the dispatcher and Python. All of
// these need Python's lock.

#ifndef FAUX_PYTHON_BINDINGS_CORE_CALLS_H_
#define FAUX_PYTHON_BINDINGS_CORE_CALLS_H_

#include <memory>

#include "ATen/core/function_schema.h"
#include "fake/tensor/stack.h"
#include "pybind11/pybind11.h"

namespace faux::internal {

// Any thread may copy or drop it, with or without the lock.
using SharedObject = std::shared_ptr<PyObject>;

SharedObject Share(pybind11::object object);

Stack StackFor(const c10::FunctionSchema& schema, const pybind11::tuple& args,
               const pybind11::dict& kwargs);

// PyTorch gives a fake kernel no keyword and no last argument that has its
// default.
enum class Defaults : uint8_t { kPassed, kLeftOut };

// Replaces the arguments at the top of `stack` with the results. A kernel that
// returns NotImplemented causes UnsupportedOperatorError.
void CallKernel(pybind11::handle kernel, const c10::FunctionSchema& schema,
                Stack& stack, Defaults defaults = Defaults::kPassed);

}  // namespace faux::internal

#endif  // FAUX_PYTHON_BINDINGS_CORE_CALLS_H_
