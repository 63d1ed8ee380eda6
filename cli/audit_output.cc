#include "cli/audit_output.h"

#include <iostream>

#include "base/files.h"
#include "base/printable.h"
#include "base/system.h"
#include "cli/commands.h"

namespace faux::internal {

void ShowProgress(const std::string& text) {
  if (ErrorStreamIsTerminal())
    std::cerr << "\r\033[K" << Printable(text) << std::flush;
}

void PrintRest(std::ostream& out, const SweepResults& results, int first_rank,
               bool verbose) {
  PrintFindings(out, results, first_rank, kLastRank);
  for (const OperatorResult& result : results) {
    if (verbose || result.report.checked == 0) PrintDetails(out, result);
  }
  PrintTotals(out, results);
}

void Save(const std::optional<std::string>& path, const std::string& text) {
  if (path == "-") {
    std::cout << text;
  } else if (path) {
    WriteText(*path, text);
  }
}

int ShowReport(const std::string& path) {
  const SweepResults results = FromJson(ReadText(path), path);
  PrintRest(std::cout, results, 0, /*verbose=*/true);
  return AllClean(results) ? 0 : 1;
}

}  // namespace faux::internal
