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
  // Refuses values that suit no image.
  void Check(int64_t rank) const;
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

// For a CUDA kernel that sizes its grid by `tensor`, even an empty one.
inline void CheckLaunchable(const char* name, const TensorMeta& tensor) {
  FAUX_CHECK(!tensor.is_cuda() || !tensor.empty(), name,
             " must not be empty on CUDA, but has sizes ", Sizes(tensor.sizes));
}

template <int64_t kRank>
bool IsCpuBatch(const TensorMeta& images) {
  return !images.is_cuda() && images.dim() == kRank + 2;
}

// The contiguous result of a kernel that starts from empty_like(input) and
// resizes it, which never shrinks the storage.
inline TensorMeta ResizedLike(const TensorMeta& input, Sizes sizes) {
  return Resized(EmptyLike(input, MemoryFormat::Contiguous), sizes);
}

// What `out` becomes in a kernel that calls resize_ on it, and meets its dtype
// only when writing. One that `restrides` does so even where the sizes fit.
TensorMeta WriteResized(const TensorMeta& out, const TensorMeta& result,
                        bool restrides);

inline TensorMeta WriteKeepingStrides(const TensorMeta& out,
                                      const TensorMeta& result) {
  return WriteResized(out, result, /*restrides=*/false);
}

inline TensorMeta WriteIfContiguous(const TensorMeta& out,
                                    const TensorMeta& result) {
  TensorMeta written = WriteKeepingStrides(out, result);
  CheckContiguous("out", written);
  return written;
}

// CPU kernels pass a memory format for a batch.
template <int64_t kRank>
TensorMeta WriteRestridingCpuBatch(const TensorMeta& out,
                                   const TensorMeta& result) {
  return WriteResized(out, result, IsCpuBatch<kRank>(result));
}

// The same where the CPU kernel meets the dtype of an empty `out` too.
inline TensorMeta WriteTypedCpuBatch(const TensorMeta& out,
                                     const TensorMeta& result) {
  if (!result.is_cuda()) CheckDtype("out", out, result.dtype);
  return WriteRestridingCpuBatch<2>(out, result);
}

// Some kernels add a batch dimension to `out`, and remove it afterwards.
template <int64_t kBatchedRank>
TensorMeta WriteThroughBatch(const TensorMeta& out, const TensorMeta& result) {
  return WriteResized(out, result, result.dim() != kBatchedRank);
}

// The out= form of `kRule`, which must name all of the schema's parameters.
//
//   rules.Add("im2col.out", WithOut<Im2col, WriteThroughBatch<3>>::Run);
template <auto kRule, auto kWrite>
struct WithOut;

template <typename... Parameters, TensorMeta (*kRule)(Parameters...),
          auto kWrite>
struct WithOut<kRule, kWrite> {
  static TensorMeta Run(Parameters... arguments, const TensorMeta& out) {
    return kWrite(out, kRule(arguments...));
  }
};

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_SPATIAL_H_
