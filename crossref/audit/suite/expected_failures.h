// A strict list of known findings. A line is `OP FIELD (PLACE): REASON`, and
// excuses one finding. The place may be left out.

#ifndef FAUX_CROSSREF_AUDIT_SUITE_EXPECTED_FAILURES_H_
#define FAUX_CROSSREF_AUDIT_SUITE_EXPECTED_FAILURES_H_

#include <set>
#include <string>
#include <vector>

#include "crossref/audit/report/report_json.h"

namespace faux::internal {

struct ExpectedFailure {
  std::string op;
  std::string field;
  // See PlaceOf.
  std::string place;
  std::string reason;
  // Like "known.txt:3".
  std::string source;
};

class ExpectedFailures {
 public:
  // Throws c10::ValueError for a line with no reason.
  void Read(const std::string& path);

  // Throws c10::ValueError for a line about another operator.
  void CheckOperators(const std::set<std::string>& known) const;

  // Sets listed findings aside, and adds one for each listed that is gone.
  void Apply(OperatorResult& result) const;

 private:
  std::vector<ExpectedFailure> entries_;
};

// Makes the file list just the findings of these audits. Comments, reasons and
// the lines about other operators stay. The file need not exist.
void UpdateExpectedFailures(const std::string& path,
                            const SweepResults& results);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_SUITE_EXPECTED_FAILURES_H_
