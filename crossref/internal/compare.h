// The one comparator: what differs between a real and a fake outcome.

#ifndef FAUX_CROSSREF_INTERNAL_COMPARE_H_
#define FAUX_CROSSREF_INTERNAL_COMPARE_H_

#include <string>
#include <vector>

#include "crossref/crossref_mode.h"
#include "crossref/internal/outcome.h"
#include "crossref/report.h"

namespace faux::internal {

class Operator;

struct Verdict {
  // Their `call` and `phase` are left for the caller to fill.
  std::vector<Finding> findings;
  // Why the call, or a part of it, was not compared.
  std::string skip_reason;
  bool compared = true;
};

Verdict Compare(const Operator& op, const Outcome& real, const Outcome& fake,
                const CrossRefOptions& options);

// Adds a verdict on one call to a report.
void AddToReport(const Operator& op, Verdict verdict, Report& report);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_INTERNAL_COMPARE_H_
