// The results of a sweep as text and JUnit XML. See docs/reference/formats.md.

#ifndef FAUX_CROSSREF_AUDIT_SUITE_REPORT_FILE_H_
#define FAUX_CROSSREF_AUDIT_SUITE_REPORT_FILE_H_

#include <iosfwd>
#include <string>

#include "c10/util/ArrayRef.h"
#include "crossref/audit/report/report_json.h"

namespace faux::internal {

// `verbose` adds notes, expected failures and what was skipped.
void PrintResult(std::ostream& out, const OperatorResult& result, bool verbose);

// The findings of all operators whose rank lies between these, in that order.
void PrintFindings(std::ostream& out, c10::ArrayRef<OperatorResult> results,
                   int first_rank, int last_rank);

// Notes, expected failures and what was skipped.
void PrintDetails(std::ostream& out, const OperatorResult& result);

void PrintTotals(std::ostream& out, const SweepResults& results);

std::string ToJunit(const SweepResults& results);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_SUITE_REPORT_FILE_H_
