// The parts of a report in JSON, as docs/reference/formats.md describes them.

#ifndef FAUX_CROSSREF_AUDIT_REPORT_REPORT_JSON_H_
#define FAUX_CROSSREF_AUDIT_REPORT_REPORT_JSON_H_

#include <string>
#include <string_view>
#include <vector>

#include "crossref/report.h"

namespace faux::internal {

// The audit of one operator.
struct OperatorResult {
  Report report;
  // Findings that a file of expected failures lists.
  std::vector<Finding> expected;
};

using SweepResults = std::vector<OperatorResult>;

bool AllClean(const SweepResults& results);

std::string ToJson(const SweepResults& results);

// Throws c10::ValueError, which names `source` and the cause.
SweepResults FromJson(std::string_view text, std::string_view source);

// A report on its way to another process.
std::string Packed(const Report& report);
Report Unpacked(std::string_view text);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_REPORT_REPORT_JSON_H_
