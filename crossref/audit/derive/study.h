// Derives a kernel for one case: one choice of flags, ranks and the like.

#ifndef FAUX_CROSSREF_AUDIT_DERIVE_STUDY_H_
#define FAUX_CROSSREF_AUDIT_DERIVE_STUDY_H_

#include <optional>
#include <string>
#include <vector>

#include "crossref/audit/derive/formula.h"
#include "crossref/audit/derive/lab.h"
#include "crossref/audit/derive/result_rule.h"

namespace faux::internal::derivation {

struct CaseAnswer {
  // Empty if the case is explained.
  std::string trouble;
  std::vector<ResultRule> rules = {};
  // Conditions outside which the rules fail, or were not tried.
  std::vector<Code> guards = {};
  // Those that the rules explain, or else those that none did.
  std::vector<Sample> samples = {};
};

// The kernel must accept `seed`. Without `varies_floats`, those stay as they
// are.
CaseAnswer Study(Lab& lab, const Draft& seed, bool varies_floats);

}  // namespace faux::internal::derivation

#endif  // FAUX_CROSSREF_AUDIT_DERIVE_STUDY_H_
