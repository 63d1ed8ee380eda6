// Lets a graph's values tell what they were computed from.

#ifndef FAUX_FRONTEND_INTERNAL_GRAPH_ARGUMENTS_H_
#define FAUX_FRONTEND_INTERNAL_GRAPH_ARGUMENTS_H_

#include "frontend/graph.h"
#include "frontend/internal/program.h"

namespace faux::internal {

// Once the program is whole.
void LinkVariables(Program& program);

// Null unless an operator computes the value.
const c10::FunctionSchema* SchemaOf(const GraphValue& value);

}  // namespace faux::internal

#endif  // FAUX_FRONTEND_INTERNAL_GRAPH_ARGUMENTS_H_
