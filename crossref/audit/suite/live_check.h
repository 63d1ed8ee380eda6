// Sets the fake kernel beside a call that a program has just made.

#ifndef FAUX_CROSSREF_AUDIT_SUITE_LIVE_CHECK_H_
#define FAUX_CROSSREF_AUDIT_SUITE_LIVE_CHECK_H_

#include <string>
#include <vector>

#include "crossref/internal/compare.h"
#include "crossref/internal/fake_side.h"

namespace faux::internal {

// Whether the fake kernel is all that a compiler would run for this call.
bool CanCheckLive(const Operator& op);

// Equal for calls that have the same verdict.
std::string SignatureOf(const Operator& op, Values arguments, Values results);

// `before` has the arguments' metadata from before the call. Its findings are
// all errors.
Verdict CheckLive(const Operator& op, const FakeSide& side, Values before,
                  Values arguments, Values results);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_SUITE_LIVE_CHECK_H_
