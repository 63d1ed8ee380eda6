// What takes the place of one of LibTorch's kernels that fake tensors or
// symbols cannot go through. An operator's record names one, and
// fake/substitutes has its code, since that needs tensors.
//
//   rules.Replace({"cummax", "cummin"}, Substitute::kCumulativeExtreme);

#ifndef FAUX_META_KERNELS_CORE_SUBSTITUTE_H_
#define FAUX_META_KERNELS_CORE_SUBSTITUTE_H_

#include <cstdint>

namespace faux::internal {

enum class Substitute : uint8_t {
  kNone,
  // On symbols, the calls that the record's composite lists.
  kInnerCalls,
  // These keep symbols too.
  kAssertMetadata,
  kAffineGrid,
  kBlockDiag,
  kCumulativeExtreme,
  kDiagEmbed,
  kEye,
  kFactory,
  kGeneralCase,
  kIstft,
  kLogsumexp,
  kMatmulOut,
  kPlainNormalizedShape,
  kQuantile,
  kRandperm,
  kRecurrent,
  kSliceBackward,
  kStft,
  kTakeAlongDim,
  kUpsample,
  kViewScatter,
  // These reach for no data.
  kCrossEntropy,
  kFlip,
  kMaxPool1d,
  kOneHot,
  // These read lengths from known values.
  kCtcKernel,
  kCtcLoss,
  kPack,
  kPackBackward,
  kPackedRnn,
  kPad,
  kRealLengths,
  kUseCudnnForCtc,
  // These protect real tensors.
  kCanTakeData,
  kItem,
};

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_CORE_SUBSTITUTE_H_
