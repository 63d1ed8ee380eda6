#include "crossref/report.h"

#include <cstdint>
#include <ostream>

namespace faux {

int64_t Report::unchecked() const {
  int64_t total = 0;
  for (const Skipped& entry : skipped) total += entry.count;
  return total;
}

std::ostream& operator<<(std::ostream& out, const Finding& finding) {
  return out << finding.op << " ("
             << (finding.phase == Phase::kForward ? "forward" : "backward")
             << "): mismatch in " << finding.field << " of " << finding.subject
             << "\n  real: " << finding.real << "\n  fake: " << finding.fake
             << "\n  call: " << finding.call;
}

std::ostream& operator<<(std::ostream& out, const Report& report) {
  for (const Finding& finding : report.findings) out << finding << "\n";
  return internal::PrintSummary(out, report);
}

std::ostream& internal::PrintSummary(std::ostream& out, const Report& report) {
  for (const Skipped& entry : report.skipped) {
    out << "unchecked: " << entry.count << " x " << entry.op << ": "
        << entry.reason << "\n";
  }
  return out << report.checked << " calls checked, " << report.findings.size()
             << (report.findings.size() == 1 ? " mismatch, " : " mismatches, ")
             << report.unchecked() << " unchecked";
}

}  // namespace faux
