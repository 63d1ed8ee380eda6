// What the loss rules share.

#ifndef FAUX_META_KERNELS_RULES_LOSSES_H_
#define FAUX_META_KERNELS_RULES_LOSSES_H_

#include <cstdint>

namespace faux::internal {

// The values of a loss's `reduction` argument.
inline constexpr int64_t kUnreducedLoss = 0;
inline constexpr int64_t kMeanLoss = 1;
inline constexpr int64_t kSummedLoss = 2;

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_LOSSES_H_
