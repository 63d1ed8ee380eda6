// What the bindings include.

#ifndef FAUX_TOOLS_PRECOMPILED_PYTHON_H_
#define FAUX_TOOLS_PRECOMPILED_PYTHON_H_

#include "ATen/core/dispatch/Dispatcher.h"
#include "pybind11/functional.h"
#include "pybind11/stl.h"
#include "torch/csrc/Exceptions.h"
#include "torch/csrc/utils/pybind.h"

#endif  // FAUX_TOOLS_PRECOMPILED_PYTHON_H_
