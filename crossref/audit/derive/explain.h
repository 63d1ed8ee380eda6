// Fits the rules of a kernel's results to its samples.

#ifndef FAUX_CROSSREF_AUDIT_DERIVE_EXPLAIN_H_
#define FAUX_CROSSREF_AUDIT_DERIVE_EXPLAIN_H_

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "crossref/audit/derive/lab.h"
#include "crossref/audit/derive/result_rule.h"

namespace faux::internal::derivation {

struct Samples {
  // All have the seed's dtypes, and are contiguous.
  std::vector<Sample> plain;
  // Indices of two of those that differ in one move.
  std::vector<std::pair<size_t, size_t>> neighbours;
  // The indices of a result and of one of its sizes that values have changed.
  std::set<std::pair<size_t, size_t>> dynamic;
  std::vector<Sample> other_layouts;
  std::vector<Sample> other_dtypes;
};

// They explain all plain samples, and as many others as they can. With none,
// `trouble` says why.
std::optional<std::vector<ResultRule>> Explain(const Samples& samples, Lab& lab,
                                               std::string& trouble);

}  // namespace faux::internal::derivation

#endif  // FAUX_CROSSREF_AUDIT_DERIVE_EXPLAIN_H_
