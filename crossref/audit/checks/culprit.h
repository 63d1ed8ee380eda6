// Follows a finding on the fake side to the call that caused it.

#ifndef FAUX_CROSSREF_AUDIT_CHECKS_CULPRIT_H_
#define FAUX_CROSSREF_AUDIT_CHECKS_CULPRIT_H_

#include <memory>
#include <optional>

#include "crossref/audit/checks/checks.h"
#include "fake/dispatch/mode.h"

namespace faux::internal {

// Forward, then backward if the trial asks for gradients.
void RunUnder(std::shared_ptr<Mode> mode, const Trial& trial);

// The call inside the trial that the finding is about, with its values.
std::optional<Trial> FindCulprit(const Trial& trial, const Finding& finding);

// The real kernel of that device, on tensors with no values.
Outcome DryRun(const Operator& op, Values arguments, Device device);

// Whether no fake kernel could have known that the real one refuses this call.
bool RefusalDependsOnValues(const Trial& trial, const FakeSide& side);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_CHECKS_CULPRIT_H_
