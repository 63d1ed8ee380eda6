// How the real kernels of later releases differ from those of 2.11. Each change
// counts from the first tested release that has it. They were seen on the CPU,
// and hold for CUDA only where both devices share the code.

#ifndef FAUX_META_KERNELS_RULES_KERNEL_CHANGES_H_
#define FAUX_META_KERNELS_RULES_KERNEL_CHANGES_H_

#include "base/check.h"
#include "base/release.h"
#include "meta_kernels/core/dtypes.h"

namespace faux::internal::release {

// What took the place of a RuntimeError.
constexpr Refuse ErrorSince(int minor, Refuse refuse) {
  return kMinor >= minor ? refuse : ThrowRuntimeError;
}

constexpr DtypeSet AddedIn(int minor, DtypeSet dtypes) {
  return kMinor >= minor ? dtypes : DtypeSet();
}

// Error types, for FAUX_CHECK_WITH.
inline constexpr Refuse kBoolArithmeticError =
    ErrorSince(14, ThrowNotImplementedError);
inline constexpr Refuse kHalfFftError =
    ErrorSince(14, ThrowNotImplementedError);
inline constexpr Refuse kRealFftError = ErrorSince(14, ThrowTypeError);
inline constexpr Refuse kDtypeError = ErrorSince(16, ThrowNotImplementedError);
inline constexpr Refuse kComplexError = ErrorSince(16, ThrowTypeError);
inline constexpr Refuse kAdaptiveAverageError = ErrorSince(16, ThrowValueError);
inline constexpr Refuse kPadBackwardRankError =
    kMinor >= 16 ? ThrowRuntimeError : ThrowIndexError;

// More dtypes on the CPU.
inline constexpr DtypeSet kUnsignedToMove = AddedIn(14, kWideUnsigned);
inline constexpr DtypeSet kUnsignedToOrder = AddedIn(16, kWideUnsigned);
inline constexpr DtypeSet kForPolar = AddedIn(14, kHalf);
inline constexpr DtypeSet kForTrace = AddedIn(14, kHalfFloats);
inline constexpr DtypeSet kForRepeats = AddedIn(14, kIntegers);
inline constexpr DtypeSet kForIntMm = AddedIn(14, kByte);
inline constexpr DtypeSet kForOneDnn = AddedIn(14, c10::kFloat8_e4m3fn);
inline constexpr DtypeSet kForArange = AddedIn(16, kComplex);

// Other results.
inline constexpr bool kArangeKeepsFractions = kMinor >= 14;
inline constexpr bool kAttentionFusesMore = kMinor >= 14;
inline constexpr bool kEmptyGroupsHavePositiveStrides = kMinor >= 14;
inline constexpr bool kLossesReduceIntoNew = kMinor >= 16;
inline constexpr bool kCol2imAllocatesExactly = kMinor >= 16;
inline constexpr bool kEmptyLapackOutsKeepStrides = kMinor >= 16;
inline constexpr bool kLstsqEmptiesUnusedOuts = kMinor >= 16;
inline constexpr bool kTrainingRreluResizesOut = kMinor >= 16;

// Kernels that came, or that autograd no longer decomposes.
inline constexpr bool kSamplerFallbackHasOwnBackward = kMinor >= 14;
inline constexpr bool kGroupedProductTakesOut = kMinor >= 16;

// Calls that became valid.
inline constexpr bool kLdexpCastsToOut = kMinor >= 14;
inline constexpr bool kMseBackwardPromotes = kMinor >= 14;
inline constexpr bool kDilatedBackwardTakesOneImage = kMinor >= 14;
inline constexpr bool kDilatedBiasTakesOneVolume = kMinor >= 14;
inline constexpr bool kNansumTakesIntegerDtype = kMinor >= 14;
inline constexpr bool kCpuScalesRows = kMinor >= 14;
inline constexpr bool kHuberBackwardPromotes = kMinor >= 16;
inline constexpr bool kClampIgnoresWideBounds = kMinor >= 16;
inline constexpr bool kFftTakesEmptyTensors = kMinor >= 16;
inline constexpr bool kBicubicSamplesVolumes = kMinor >= 16;
inline constexpr bool kVolumesAverageNoChannels = kMinor >= 16;
inline constexpr bool kLstsqBySvdTakesNoColumns = kMinor >= 16;

// Calls that became invalid.
inline constexpr bool kAddmvNeedsOneDtype = kMinor >= 14;
inline constexpr bool kNllChecksEmptyTargets = kMinor >= 14;
inline constexpr bool kGroupOffsetsMustBeDense = kMinor >= 14;
inline constexpr bool kReplicationNeedsEverySize = kMinor >= 14;
inline constexpr bool kFractionalPoolNeedsWindow = kMinor >= 14;
inline constexpr bool kCooToCsrChecksSize = kMinor >= 14;
inline constexpr bool kReflectionNeedsEverySize = kMinor >= 16;
inline constexpr bool kNormsCheckOverlap = kMinor >= 16;
inline constexpr bool kAminmaxChecksFirst = kMinor >= 16;
inline constexpr bool kEmptySvdChecksDriver = kMinor >= 16;

// It takes any strides and an absent weight, and no empty rows.
inline constexpr bool kNewGroupNorm = kMinor >= 14;

// Even with no gradient to compute. 2.16 does, and earlier ones may.
inline constexpr bool kMatmulMayFoldBatchOfOne = kMinor > 11;

// It takes a tensor with the Fake key for a subclass, and reads no values.
inline constexpr bool kCumprodBackwardLoopsOnFakes = kMinor >= 16;

// Operators that came.
inline constexpr bool kHasLanczos = kMinor >= 14;
inline constexpr bool kHasPolarAndRoot = kMinor >= 14;
inline constexpr bool kHasPhilox = kMinor >= 14;
inline constexpr bool kHasPhiloxRanges = kMinor >= 16;
inline constexpr bool kHasAreaResizing = kMinor >= 16;

// Kernels that went away.
inline constexpr bool kHasOldCholesky = kMinor < 14;
inline constexpr bool kHasNnpack = kMinor < 16;

}  // namespace faux::internal::release

#endif  // FAUX_META_KERNELS_RULES_KERNEL_CHANGES_H_
