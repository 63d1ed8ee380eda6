// Changes the sizes of a call, and keeps what is related to them valid: offsets
// and their values, lengths, indices, and one scale for each block. The
// relations are those that hold in the call, whatever its arguments are named.

#ifndef FAUX_CROSSREF_AUDIT_VARIATIONS_RELATIONS_H_
#define FAUX_CROSSREF_AUDIT_VARIATIONS_RELATIONS_H_

#include <cstdint>

#include "crossref/audit/variations/trial.h"

namespace faux::internal {

struct Resizing {
  Doubt doubt = Doubt::kNone;
  // Whether an integer argument has changed along with the size. It may have
  // been equal to it by chance, as a block size is.
  bool changed_number = false;
};

// In all tensors. The call is odd if a relation no longer holds, and also stays
// as it is if it would be huge.
Resizing ChangeSize(ParsedCall& call, int64_t from, int64_t to);

// Whether an edit of sizes or of integer arguments has kept all relations.
bool KeepsRelations(const ParsedCall& before, const ParsedCall& after);

// Whether it may hold indices, offsets or lengths.
bool IsIndexLike(const TensorLiteral& tensor);
bool HasIndices(const ParsedCall& call);

int64_t ElementsOf(const ParsedCall& call);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_VARIATIONS_RELATIONS_H_
