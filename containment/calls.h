// The answers to a contained thread's system calls, by family. Each function
// gives nothing for a call that is not its own, or that may run as it is.

#ifndef FAUX_CONTAINMENT_CALLS_H_
#define FAUX_CONTAINMENT_CALLS_H_

#include <optional>

#include "containment/kernel.h"
#include "containment/policy.h"

namespace faux::containment {

using Answer = std::optional<Result>;

Answer AnswerPathCall(const Policy& policy, const Call& call);
Answer AnswerDescriptorCall(const Policy& policy, const Call& call);
Answer AnswerSocketCall(const Policy& policy, const Call& call);
Answer AnswerExec(const Policy& policy, const Call& call);

// A refusal, if what is sent through that socket would leave the run.
Answer CheckConnection(const Policy& policy, int socket);

// The answer to a call that sets an attribute through its first argument.
Result SetThroughDescriptor(const Policy& policy, const Call& call);

}  // namespace faux::containment

#endif  // FAUX_CONTAINMENT_CALLS_H_
