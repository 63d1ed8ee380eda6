// A propagation as a table, and as the JSON of docs/reference/formats.md.

#ifndef FAUX_FRONTEND_INTERNAL_REPORT_H_
#define FAUX_FRONTEND_INTERNAL_REPORT_H_

#include <string>

#include "frontend/graph.h"

namespace faux::internal {

std::string TableOfValues(const Propagation& propagation);
// The differences, and the counts.
std::string SummaryOfCheck(const Propagation& propagation);
std::string JsonOf(const Propagation& propagation, bool checked);

}  // namespace faux::internal

#endif  // FAUX_FRONTEND_INTERNAL_REPORT_H_
