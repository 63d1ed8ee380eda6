// What BindAudits binds besides the audit itself.

#ifndef FAUX_PYTHON_BINDINGS_AUDIT_AUDIT_PARTS_H_
#define FAUX_PYTHON_BINDINGS_AUDIT_AUDIT_PARTS_H_

#include "pybind11/pybind11.h"

namespace faux::internal {

void BindSweeps(pybind11::module_& module);

}  // namespace faux::internal

#endif  // FAUX_PYTHON_BINDINGS_AUDIT_AUDIT_PARTS_H_
