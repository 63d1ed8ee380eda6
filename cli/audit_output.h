// Shows and saves what `faux audit` finds.

#ifndef FAUX_CLI_AUDIT_OUTPUT_H_
#define FAUX_CLI_AUDIT_OUTPUT_H_

#include <iosfwd>
#include <optional>
#include <string>

#include "crossref/audit/suite/report_file.h"

namespace faux::internal {

// On a terminal, in place of the line before.
void ShowProgress(const std::string& text);

// The findings from that rank on, and the totals.
void PrintRest(std::ostream& out, const SweepResults& results, int first_rank,
               bool verbose);

// The path - is standard output.
void Save(const std::optional<std::string>& path, const std::string& text);

}  // namespace faux::internal

#endif  // FAUX_CLI_AUDIT_OUTPUT_H_
