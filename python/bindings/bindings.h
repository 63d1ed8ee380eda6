// The parts of the extension module fauxtensor._engine.

#ifndef FAUX_PYTHON_BINDINGS_BINDINGS_H_
#define FAUX_PYTHON_BINDINGS_BINDINGS_H_

#include "pybind11/pybind11.h"

namespace faux::internal {

void BindAllocator(pybind11::module_& module);
void BindArrays(pybind11::module_& module);
void BindAttention(pybind11::module_& module);
void BindAudits(pybind11::module_& module);
void BindCommandLine(pybind11::module_& module);
void BindCompilers(pybind11::module_& module);
void BindCuda(pybind11::module_& module);
void BindDistributed(pybind11::module_& module);
void BindDiversions(pybind11::module_& module);
void BindDryRuns(pybind11::module_& module);
void BindErrors(pybind11::module_& module);
void BindModes(pybind11::module_& module);
void BindGraphs(pybind11::module_& module);
void BindHigherOrder(pybind11::module_& module);
void BindProfile(pybind11::module_& module);
void BindPyTorchCalls(pybind11::module_& module);
void BindReport(pybind11::module_& module);
void BindRewrites(pybind11::module_& module);
void BindRules(pybind11::module_& module);
void BindShapeEnv(pybind11::module_& module);
void BindSymbols(pybind11::module_& module);
void BindTensors(pybind11::module_& module);
void BindTimes(pybind11::module_& module);

// Throws the C++ form of a Python exception if it is one of Faux's own.
void RethrowIfOwn(const pybind11::error_already_set& error);

}  // namespace faux::internal

#endif  // FAUX_PYTHON_BINDINGS_BINDINGS_H_
