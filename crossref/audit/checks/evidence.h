// What the real kernel has done in any trial so far. It is plain memory, so
// that processes can share it.

#ifndef FAUX_CROSSREF_AUDIT_CHECKS_EVIDENCE_H_
#define FAUX_CROSSREF_AUDIT_CHECKS_EVIDENCE_H_

#include <bitset>

namespace faux::internal {

struct Evidence {
  // By position.
  std::bitset<4096> mutated_arguments;
  std::bitset<4096> aliasing_results;
  bool changed_metadata = false;
};

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_CHECKS_EVIDENCE_H_
