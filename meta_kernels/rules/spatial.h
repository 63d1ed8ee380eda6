// What operators on images share. An image has channels and `rank` spatial
// dimensions, and may have a batch dimension before them.
//
//   CheckImages("self", self, 2);
//   return Empty(WithSpatialSizes(self, {height, width}), self.options());

#ifndef FAUX_META_KERNELS_RULES_SPATIAL_H_
#define FAUX_META_KERNELS_RULES_SPATIAL_H_

#include <cstdint>

#include "meta_kernels/core/rule.h"

namespace faux::internal {

void CheckValueCount(const char* name, Sizes values, int64_t count);
void CheckEachAtLeast(const char* name, Sizes values, int64_t least);

// One value for each spatial dimension, from that many or from a single one.
SizeVector PerDimension(const char* name, Sizes values, int64_t rank);

// Refuses other ranks, and an empty dimension other than the batch.
void CheckImages(const char* name, const TensorMeta& tensor, int64_t rank);

inline SizeVector WithSpatialSizes(const TensorMeta& images, Sizes spatial) {
  return Concat(images.sizes_but_last(std::ssize(spatial)), spatial);
}

// The length that a dilated kernel covers.
inline Size KernelSpan(Size kernel, Size dilation) {
  return dilation * (kernel - 1) + 1;
}

// A kernel that slides over an image, with one value for each dimension.
struct SlidingWindow {
  // How often it fits along each dimension. Refuses a window that never does.
  SizeVector Positions(Sizes image) const;

  Sizes kernel;
  Sizes stride;
  Sizes padding;
  Sizes dilation;
  // Whether a last position may hang over the edge.
  bool ceil_mode = false;
};

// Checks the dtype that a kernel switches on, unless it has no work to do.
inline void CheckKernelDtypeUnlessEmpty(const TensorMeta& tensor,
                                        KernelDtypes implemented) {
  if (!tensor.empty()) CheckKernelDtype(tensor, implemented);
}

// What `out` becomes in a kernel that calls resize_ on it. If it `restrides`,
// it passes a memory format, so strides change even where the sizes fit.
TensorMeta WriteResized(const TensorMeta& out, const TensorMeta& result,
                        bool restrides);

// The out= form of `kRule`, which must name all parameters, for such a kernel.
// `kRestrides` is asked about the result.
template <auto kRule, bool (*kRestrides)(const TensorMeta&)>
struct ResizingOut;

template <typename... Parameters, TensorMeta (*kRule)(Parameters...),
          bool (*kRestrides)(const TensorMeta&)>
struct ResizingOut<kRule, kRestrides> {
  static TensorMeta Run(Parameters... arguments, const TensorMeta& out) {
    const TensorMeta result = kRule(arguments...);
    return WriteResized(out, result, kRestrides(result));
  }
};

template <int64_t kRank>
bool IsCpuBatch(const TensorMeta& images) {
  return !images.is_cuda() && images.dim() == kRank + 2;
}

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_SPATIAL_H_
