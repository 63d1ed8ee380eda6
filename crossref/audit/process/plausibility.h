// Whether a program would make the call of a trial, and so how much a finding
// there matters.

#ifndef FAUX_CROSSREF_AUDIT_PROCESS_PLAUSIBILITY_H_
#define FAUX_CROSSREF_AUDIT_PROCESS_PLAUSIBILITY_H_

#include "crossref/audit/variations/trial.h"
#include "crossref/report.h"

namespace faux::internal {

// Whether the real kernel gives the trial's proof. The trial varies `example`.
bool IsProven(const Trial& trial, const ParsedCall& example);

Severity SeverityOf(const Finding& finding, const Trial& trial,
                    const AuditOptions& options);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_PROCESS_PLAUSIBILITY_H_
