// Runs an audit in this process: each trial through the checks, and each new
// cause through shrinking.

#ifndef FAUX_CROSSREF_AUDIT_PROCESS_AUDITOR_H_
#define FAUX_CROSSREF_AUDIT_PROCESS_AUDITOR_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "crossref/audit.h"
#include "crossref/audit/process/journal.h"
#include "crossref/internal/call_parser.h"
#include "crossref/internal/fake_side.h"

namespace faux::internal {

struct AuditSetup {
  AuditOptions options;
  // Takes the place of the options' subject.
  std::shared_ptr<const FakeSide> side;
  // Of the warnings that bypass LibTorch's handler, as Python's do.
  std::function<int64_t()> count_other_warnings;
  // Called often. It may throw to end the audit.
  std::function<void()> poll;
  // The Python statements that load the operator, for reproducers.
  std::string imports;
};

// With `guess`, the example is to be guessed from the operator's schema.
struct Example {
  ParsedCall call;
  Device device;
  bool guess = false;
};

Report AuditHere(const Example& example, const AuditSetup& setup,
                 Journal& journal, bool supervised);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_PROCESS_AUDITOR_H_
