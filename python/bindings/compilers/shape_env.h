// PyTorch's ShapeEnv as a foreign solver. shape_env.py does the work.

#ifndef FAUX_PYTHON_BINDINGS_COMPILERS_SHAPE_ENV_H_
#define FAUX_PYTHON_BINDINGS_COMPILERS_SHAPE_ENV_H_

#include <memory>

#include "infer/foreign_symbols.h"
#include "pybind11/pybind11.h"

namespace faux::internal {

// `tracer` is the FakeTensorMode whose call it is, or null. Such a call may not
// fix a symbol, and binds its unknowns.
std::unique_ptr<ForeignSolver> OpenShapeEnv(pybind11::handle tracer);

}  // namespace faux::internal

#endif  // FAUX_PYTHON_BINDINGS_COMPILERS_SHAPE_ENV_H_
