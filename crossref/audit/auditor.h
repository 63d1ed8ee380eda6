// Runs an audit: each trial through the checks, and each new cause through
// shrinking.

#ifndef FAUX_CROSSREF_AUDIT_AUDITOR_H_
#define FAUX_CROSSREF_AUDIT_AUDITOR_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "crossref/audit.h"
#include "crossref/internal/call_parser.h"
#include "crossref/internal/fake_side.h"

namespace faux::internal {

struct AuditSetup {
  AuditOptions options;
  // Takes the place of the options' subject.
  std::shared_ptr<const FakeSide> side;
  // Of the warnings that bypass LibTorch's handler, as Python's do.
  std::function<int64_t()> count_other_warnings;
  // Hears of each call before it runs, and may leave it out.
  std::function<bool(const std::string& call)> admit;
};

Report RunAudit(ParsedCall example, const AuditSetup& setup);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_AUDITOR_H_
