// Tries rules on sizes far past those that they were fitted to, where a kernel
// may cap its grid or widen its indices.

#ifndef FAUX_CROSSREF_AUDIT_DERIVE_FAR_SIZES_H_
#define FAUX_CROSSREF_AUDIT_DERIVE_FAR_SIZES_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "crossref/audit/derive/moves.h"
#include "crossref/audit/derive/result_rule.h"

namespace faux::internal::derivation {

struct FarSizes {
  // Those that the rules explain.
  std::vector<Sample> samples;
  // The rules hold while the product of these amounts is at most `most`. There
  // are none if the rules always held.
  std::vector<Place> bounded;
  int64_t most = INT64_MAX;
};

// Raises each move from `base` up to `farthest`, while calls stay quick.
FarSizes TryFarSizes(Lab& lab, const Space& space, const Point& base,
                     const std::vector<ResultRule>& rules, int64_t farthest);

}  // namespace faux::internal::derivation

#endif  // FAUX_CROSSREF_AUDIT_DERIVE_FAR_SIZES_H_
