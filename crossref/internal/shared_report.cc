#include "crossref/internal/shared_report.h"

#include <mutex>
#include <string>
#include <utility>

#include "base/check.h"
#include "c10/util/StringUtil.h"

namespace faux::internal {

void SharedReport::Record(const Operator& op, Verdict verdict) {
  const bool stops = !keep_going_ && !verdict.findings.empty();
  const std::string first = stops ? c10::str(verdict.findings[0]) : "";
  {
    const std::scoped_lock lock(mutex_);
    AddToReport(op, std::move(verdict), report_);
  }
  if (stops) Throw({ErrorKind::kMismatch, first});
}

Report SharedReport::Copy() const {
  const std::scoped_lock lock(mutex_);
  return report_;
}

}  // namespace faux::internal
