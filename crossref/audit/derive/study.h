// Derives a kernel for one case: one choice of flags, ranks and the like.

#ifndef FAUX_CROSSREF_AUDIT_DERIVE_STUDY_H_
#define FAUX_CROSSREF_AUDIT_DERIVE_STUDY_H_

#include <optional>
#include <string>
#include <vector>

#include "crossref/audit/derive/cases.h"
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
  // Whether the rules fail past some size.
  bool is_bounded = false;
  // The guards that fix or cap a size, since the real kernel took no other.
  std::vector<Code> fixed_sizes = {};
  // Those that the rules explain, or else those that none did.
  std::vector<Sample> samples = {};
};

struct StudyOptions {
  // Without it, floats stay as they are.
  bool varies_floats = true;
  // Those that have held at the largest sizes, in other cases.
  std::vector<std::vector<ResultRule>> confirmed = {};
};

CaseAnswer Study(Lab& lab, const Case& subject, const StudyOptions& options);

}  // namespace faux::internal::derivation

#endif  // FAUX_CROSSREF_AUDIT_DERIVE_STUDY_H_
