// The derived fake kernel, as the fix for an audit's error.

#ifndef FAUX_CROSSREF_AUDIT_DERIVE_SUGGESTION_H_
#define FAUX_CROSSREF_AUDIT_DERIVE_SUGGESTION_H_

#include <optional>

#include "crossref/audit/process/isolation.h"

namespace faux::internal {

// RunAudit, with a suggested fix for the first error about the fake kernel.
Report AuditAndSuggest(const Example& example, const AuditSetup& setup,
                       const std::optional<Launcher>& spawner = std::nullopt);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_DERIVE_SUGGESTION_H_
