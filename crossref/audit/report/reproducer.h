// Writes a trial as text, and as code that shows its finding again.

#ifndef FAUX_CROSSREF_AUDIT_REPORT_REPRODUCER_H_
#define FAUX_CROSSREF_AUDIT_REPORT_REPRODUCER_H_

#include <string>
#include <string_view>

#include "crossref/audit.h"
#include "crossref/audit/variations/trial.h"

namespace faux::internal {

// In the notation of docs/reference/formats.md. With `values`, it has those
// that a tensor does not take by default.
std::string TextOf(const ParsedCall& call, bool values);

// The shortest text that gives the same value in `dtype`.
std::string NumberText(double value, Dtype dtype);

// Equal for trials that run alike.
std::string KeyOf(const Trial& trial);

// Empty if the call has an argument with no notation, or if the subject is
// PyTorch's FakeTensorMode. `subject` is the name of a FakeSide.
std::string CppReproducer(const Trial& trial, const Finding& finding,
                          const AuditOptions& options,
                          std::string_view subject);

// Where the subject is PyTorch's FakeTensorMode, most need no Faux. `imports`
// load the operator.
std::string PythonReproducer(const Trial& trial, const Finding& finding,
                             const AuditOptions& options,
                             std::string_view subject,
                             std::string_view imports);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_REPORT_REPRODUCER_H_
