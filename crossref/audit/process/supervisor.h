// Watches the process that does an audit, and starts another when it dies.

#ifndef FAUX_CROSSREF_AUDIT_PROCESS_SUPERVISOR_H_
#define FAUX_CROSSREF_AUDIT_PROCESS_SUPERVISOR_H_

#include <functional>
#include <stdexcept>

#include "base/system.h"
#include "crossref/audit/process/journal.h"

namespace faux::internal {

struct Launcher {
  // Sets a child process to work on the journal.
  std::function<ProcessId(Journal&)> start;
  // Whether a start is cheap enough to confirm each crash with another.
  bool cheap = false;
  // Whether the process lives on for later audits.
  bool stays = false;
  // Whether crashes are to be expected, so that each only costs its step.
  bool expects_crashes = false;
};

// The child was interrupted, which is no fault of a kernel.
struct AuditInterrupted : std::runtime_error {
  AuditInterrupted() : std::runtime_error("the audit was interrupted") {}
};

// How the whole audit ended. A step that takes over `timeout` seconds has hung.
// `poll` is called while it waits, and may throw.
Ending Supervise(const Launcher& launcher, double timeout,
                 const std::function<void()>& poll);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_PROCESS_SUPERVISOR_H_
