// Keeps known values up to date across a call, and answers from them.

#ifndef FAUX_FAKE_VALUES_FOLLOW_CALL_H_
#define FAUX_FAKE_VALUES_FOLLOW_CALL_H_

#include "fake/dispatch/features.h"

namespace faux::internal {

// Which values a mode knows.
enum class KnownValues : uint8_t {
  // Those of literals, such as torch.tensor([1, 2]).
  kOfLiterals,
  // The same, but no size is told from them. With symbols, a constant or a
  // real tensor may only be an example of an input.
  kBesideSymbols,
  // Also those of constants and of small real tensors.
  kAll,
  // Also those of a job's data: larger real tensors, and the CPU's random
  // draws.
  kOfData,
};

// It lives as long as the process.
const Answerer& ValuesAnswerer(KnownValues known);

}  // namespace faux::internal

#endif  // FAUX_FAKE_VALUES_FOLLOW_CALL_H_
