// Makes a failing trial as small and as plain as it can be.

#ifndef FAUX_CROSSREF_AUDIT_PROCESS_SHRINK_H_
#define FAUX_CROSSREF_AUDIT_PROCESS_SHRINK_H_

#include "absl/functional/function_ref.h"
#include "crossref/audit/variations/trial.h"

namespace faux::internal {

// Takes each simplification for which `still_fails` holds.
Trial Shrink(Trial trial, absl::FunctionRef<bool(const Trial&)> still_fails);

// With sizes small enough for hundreds of runs, as far as `works` allows.
ParsedCall ScaledDown(ParsedCall call,
                      absl::FunctionRef<bool(const ParsedCall&)> works);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_PROCESS_SHRINK_H_
