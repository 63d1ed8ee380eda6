// The kernel's own hold on a process, for programs that are not intercepted.

#ifndef FAUX_CONTAINMENT_CONFINE_H_
#define FAUX_CONTAINMENT_CONFINE_H_

#include "containment/kernel.h"
#include "containment/policy.h"

namespace faux::containment {

// From now on, this thread and all that it starts can change only what `policy`
// lets through. Landlock guards contents and names. A seccomp filter guards
// attributes and the network, and passes the calls that are kApproved.
Result Confine(const Policy& policy);

bool IsConfined();

}  // namespace faux::containment

#endif  // FAUX_CONTAINMENT_CONFINE_H_
