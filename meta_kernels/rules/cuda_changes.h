// How the CUDA kernels of later releases differ from those of 2.11. Each change
// counts from the first tested release whose library has it. They were read,
// and not run. For the CPU, see kernel_changes.h.

#ifndef FAUX_META_KERNELS_RULES_CUDA_CHANGES_H_
#define FAUX_META_KERNELS_RULES_CUDA_CHANGES_H_

#include "base/release.h"

namespace faux::internal::release {

// Efficient attention takes grouped heads, and all take one head of keys.
inline constexpr bool kAttentionSharesMoreHeads = kMinor >= 14;
inline constexpr bool kEfficientNeedsAlignedStart = kMinor >= 14;
inline constexpr bool kEfficientNeedsAlignedRows = kMinor >= 16;
inline constexpr bool kCudnnAttentionTakesLess = kMinor >= 14;
inline constexpr bool kCudnnAttentionAvoidsMoreFaults = kMinor >= 16;

inline constexpr bool kGroupsNeedAlignedBatches = kMinor >= 14;
inline constexpr bool kRowScalingGivesFloat = kMinor >= 14;
inline constexpr bool kBlackwellHasLargeWorkspace = kMinor >= 14;

}  // namespace faux::internal::release

#endif  // FAUX_META_KERNELS_RULES_CUDA_CHANGES_H_
