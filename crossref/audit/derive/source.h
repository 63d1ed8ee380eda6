// Writes the cases of a derived kernel as one function.

#ifndef FAUX_CROSSREF_AUDIT_DERIVE_SOURCE_H_
#define FAUX_CROSSREF_AUDIT_DERIVE_SOURCE_H_

#include <vector>

#include "crossref/audit/derive/cases.h"
#include "crossref/audit/derive/formula.h"
#include "crossref/audit/derive/study.h"

namespace faux::internal::derivation {

struct SolvedCase {
  Case kind;
  CaseAnswer answer;
};

// Whole files. That in C++ is empty if a size depends on values.
Code SourceOf(const Operator& op, const std::vector<SolvedCase>& cases);

}  // namespace faux::internal::derivation

#endif  // FAUX_CROSSREF_AUDIT_DERIVE_SOURCE_H_
