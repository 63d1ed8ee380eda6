// PyTorch's ShapeEnv as a foreign solver. shape_env.py does the work.

#ifndef FAUX_PYTHON_BINDINGS_COMPILERS_SHAPE_ENV_H_
#define FAUX_PYTHON_BINDINGS_COMPILERS_SHAPE_ENV_H_

#include <memory>

#include "infer/foreign_symbols.h"

namespace faux::internal {

// A tracer makes its unbacked symbols itself, and may keep a size dynamic that
// a rule would fix. With `for_tracer`, either throws UnsupportedOperatorError.
std::unique_ptr<ForeignSolver> OpenShapeEnv(bool for_tracer);

}  // namespace faux::internal

#endif  // FAUX_PYTHON_BINDINGS_COMPILERS_SHAPE_ENV_H_
