// Runs an audit where a kernel that crashes or hangs can do no harm.

#ifndef FAUX_CROSSREF_AUDIT_PROCESS_ISOLATION_H_
#define FAUX_CROSSREF_AUDIT_PROCESS_ISOLATION_H_

#include <functional>
#include <optional>

#include "crossref/audit/process/auditor.h"
#include "crossref/audit/process/supervisor.h"

namespace faux::internal {

Example GivenExample(ParsedCall call);

// `spawner` starts new processes, for audits that a fork cannot do. Its `start`
// may throw to say why there can be none.
Report RunAudit(const Example& example, const AuditSetup& setup,
                const std::optional<Launcher>& spawner = std::nullopt);

// The part of the child process.
void ServeAudit(const Example& example, const AuditSetup& setup,
                Journal& journal);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_PROCESS_ISOLATION_H_
