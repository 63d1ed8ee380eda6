// The results of a sweep as text, JSON and JUnit XML. See docs/formats.md.

#ifndef FAUX_CROSSREF_SWEEP_REPORT_FILE_H_
#define FAUX_CROSSREF_SWEEP_REPORT_FILE_H_

#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "crossref/sweep/sweep.h"

namespace faux::internal {

using SweepResults = std::vector<OperatorResult>;

bool AllClean(const SweepResults& results);

// `verbose` adds notes, expected failures and what was skipped.
void PrintResult(std::ostream& out, const OperatorResult& result, bool verbose);
void PrintTotals(std::ostream& out, const SweepResults& results);

std::string ToJson(const SweepResults& results);

// Throws c10::ValueError, which names `source` and the cause.
SweepResults FromJson(std::string_view text, std::string_view source);

std::string ToJunit(const SweepResults& results);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_SWEEP_REPORT_FILE_H_
