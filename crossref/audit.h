// Checks an operator on many variations of one example: its fake kernel against
// the real one, and the real one against its contracts.
//
//   const faux::Report report = faux::Audit("mylib::scale", {x, 2.0});
//   if (!report.ok()) std::cerr << report;

#ifndef FAUX_CROSSREF_AUDIT_H_
#define FAUX_CROSSREF_AUDIT_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "ATen/core/ivalue.h"
#include "crossref/crossref_mode.h"  // IWYU pragma: export
#include "crossref/report.h"         // IWYU pragma: export

namespace faux {

struct AuditOptions {
  Subject subject = Subject::kRules;
  // Chooses the values and the combinations of variations.
  uint64_t seed = 0;
  // If off, only the example itself runs.
  bool vary = true;
  // If off, only the fake kernel is checked.
  bool contracts = true;
  // If given, just these must work in place of the example's dtype.
  std::vector<c10::ScalarType> claimed_dtypes;
};

// `op` is like "mylib::name" or "aten::add.Tensor", and `example` holds its
// arguments in order; those with defaults may be left off the end. The example
// and the random streams stay as they are. Throws c10::Error if the example
// does not fit the operator, or if both kernels refuse it.
Report Audit(std::string_view op, const std::vector<c10::IValue>& example,
             const AuditOptions& options = {});

// The same for a call in the notation of docs/formats.md, such as
// "mylib::scale(float32[2, 3], 2.0)".
Report AuditCall(std::string_view call, const AuditOptions& options = {});

}  // namespace faux

#endif  // FAUX_CROSSREF_AUDIT_H_
