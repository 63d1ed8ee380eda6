// One run of a program, from making its inputs to collecting its results.

#ifndef FAUX_FRONTEND_INTERNAL_PROPAGATE_H_
#define FAUX_FRONTEND_INTERNAL_PROPAGATE_H_

#include "frontend/graph.h"
#include "frontend/internal/program.h"

namespace faux::internal {

Propagation Propagate(const Program& program, const PropagateOptions& options);

}  // namespace faux::internal

#endif  // FAUX_FRONTEND_INTERNAL_PROPAGATE_H_
