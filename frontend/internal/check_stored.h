// Compares inferred values with the metadata that the exporter stored.

#ifndef FAUX_FRONTEND_INTERNAL_CHECK_STORED_H_
#define FAUX_FRONTEND_INTERNAL_CHECK_STORED_H_

#include "frontend/graph.h"
#include "frontend/internal/bindings.h"
#include "frontend/internal/interpreter.h"
#include "frontend/internal/program.h"

namespace faux::internal {

// Fills in the propagation's differences and counts.
void CheckStored(const Program& program, const Interpreter& interpreter,
                 Bindings& bindings, Propagation& propagation);

}  // namespace faux::internal

#endif  // FAUX_FRONTEND_INTERNAL_CHECK_STORED_H_
