// The temporaries of CUDA's kernels for images, losses and distances.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/temporaries.h"

namespace faux::internal {
namespace {

// The kernel also takes channels last.
double BytesIfCopiedImage(const TensorMeta& image, const TensorMeta& leader) {
  const bool has_formats = image.dim() == leader.dim() && image.dim() >= 4;
  return image.is_contiguous(has_formats ? leader.suggest_memory_format()
                                         : MemoryFormat::Contiguous)
             ? 0
             : BytesOf(image);
}

Bytes ImageCopy(const FinishedCall& call) {
  return BytesIfCopiedImage(call.tensor(0), call.tensor(0));
}

// Of the result's gradient and of the input, in the input's format.
Bytes ImageCopies(const FinishedCall& call) {
  return BytesIfCopiedImage(call.tensor(0), call.tensor(1)) +
         BytesIfCopiedImage(call.tensor(1), call.tensor(1));
}

// An image with no batch is read as it is.
template <int64_t kRank, Formula kCopy = ContiguousCopies<0>>
Bytes CopyOfBatch(const FinishedCall& call) {
  return call.tensor(0).dim() == kRank ? kCopy(call) : 0;
}

// The kernel reads and writes contiguous tensors alone.
Bytes PlainCopies(const FinishedCall& call) {
  return BytesIfCopied(call.tensor(0)) + BytesIfCopied(call.results[0]);
}

// Its result starts out as large as the input, and may then have to grow.
Bytes RearrangingBytes(const FinishedCall& call) {
  const double input = BytesOf(call.tensor(0));
  return (input < BytesOf(call.results[0]) ? input : 0) +
         BytesIfCopied(call.tensor(0));
}

// The patches of one image, as columns.
double ColumnBytes(const TensorMeta& input, const TensorMeta& weight,
                   const TensorMeta& output) {
  return BytesIfCopied(input) +
         BytesOf(weight) / SizeOf(weight, 0) * Count(output.last_sizes(2));
}

Bytes SlowForwardBytes(const FinishedCall& call) {
  return ColumnBytes(call.tensor(0), call.tensor(1), call.results[0]);
}

Bytes SlowBackwardBytes(const FinishedCall& call) {
  return ColumnBytes(call.tensor(1), call.tensor(2), call.tensor(0));
}

// The losses of all elements, before they are reduced.
Bytes UnreducedBytes(const FinishedCall& call) {
  const bool reduces = call.get<int64_t>(2) != 0;
  return reduces ? std::max(BytesOf(call.tensor(0)), BytesOf(call.tensor(1)))
                 : 0;
}

// Both sets of points are expanded to the result's batches.
Bytes DistanceBytes(const FinishedCall& call) {
  const TensorMeta& result = call.results[0];
  double bytes = 0;
  for (const size_t index : {0, 1}) {
    const TensorMeta& points = call.tensor(index);
    const double batches = Count(result.sizes_but_last(2)) /
                           std::max(Count(points.sizes_but_last(2)), 1.0);
    bytes += batches > 1 ? batches * BytesOf(points) : BytesIfCopied(points);
  }
  return bytes;
}

// It keeps the gradient of each pair of points, and then sums them up. Long
// sums are staged, as in any reduction.
double PairBytes(double bytes, double terms) {
  return bytes + (terms >= 1024 ? std::min(2 * bytes, 144.0 * kMiB) : 0);
}

Bytes DistanceBackwardBytes(const FinishedCall& call) {
  return PairBytes(BytesOf(call.tensor(0)) * SizeOf(call.tensor(1), -1),
                   SizeOf(call.tensor(2), -2)) +
         BytesIfCopied(call.tensor(0));
}

Bytes PairwiseBackwardBytes(const FinishedCall& call) {
  const double points = SizeOf(call.tensor(1), 0);
  return PairBytes(BytesOf(call.tensor(1)) * points, points);
}

// Probabilities are read as float32.
Bytes ProbabilityBytes(const FinishedCall& call) {
  const TensorMeta* given = TensorAt(call, 1);
  if (given == nullptr && call.call.arguments.size() > 2) return 0;
  const TensorMeta& probabilities = given != nullptr ? *given : call.tensor(0);
  return probabilities.itemsize() < 4 ? BytesIfCast(probabilities, kFloat) : 0;
}

// The lengths are summed up.
template <size_t kLengths>
Bytes OffsetBytes(const FinishedCall& call) {
  const TensorMeta* lengths = TensorAt(call, kLengths);
  return BytesIfCopied(call.tensor(kLengths - 2)) +
         (lengths != nullptr ? BytesOf(*lengths) : 0);
}

FAUX_RULES(rules) {
  rules.Temporaries(
      {"avg_pool2d", "max_pool2d_with_indices", "max_pool3d_with_indices",
       "upsample_nearest2d", "_upsample_nearest_exact2d"},
      ImageCopy);
  rules.Temporaries({"avg_pool2d_backward", "max_pool2d_with_indices_backward"},
                    ImageCopies);
  rules.Temporaries(
      {"avg_pool3d", "upsample_nearest1d", "upsample_nearest3d",
       "_upsample_nearest_exact1d", "_upsample_nearest_exact3d",
       "upsample_nearest3d_backward", "_upsample_nearest_exact3d_backward",
       "_upsample_bilinear2d_aa_backward", "upsample_bicubic2d_backward",
       "reflection_pad1d", "reflection_pad2d", "reflection_pad3d",
       "multi_margin_loss"},
      ContiguousCopies<0>);
  rules.Temporaries(
      {"_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa",
       "upsample_trilinear3d_backward", "adaptive_max_pool2d_backward"},
      PlainCopies);
  rules.Temporaries({"nll_loss2d_forward", "max_unpool2d", "max_unpool3d"},
                    ContiguousCopies<0, 1>);
  rules.Temporaries({"nll_loss_backward", "multi_margin_loss_backward"},
                    ContiguousCopies<1>);
  rules.Temporaries({"_adaptive_avg_pool2d"}, CopyOfBatch<4, ImageCopy>);
  rules.Temporaries({"adaptive_max_pool2d"}, CopyOfBatch<4>);
  rules.Temporaries({"_adaptive_avg_pool3d", "adaptive_max_pool3d"},
                    CopyOfBatch<5>);
  rules.Temporaries({"im2col", "col2im"}, RearrangingBytes);
  rules.Temporaries({"bernoulli"}, ProbabilityBytes);
  rules.Temporaries({"segment_reduce"}, OffsetBytes<2>);
  rules.Temporaries({"_segment_reduce_backward"}, OffsetBytes<4>);
  rules.Temporaries({"_slow_conv2d_forward"}, SlowForwardBytes);
  rules.Temporaries({"_slow_conv2d_backward"}, SlowBackwardBytes);
  rules.Temporaries({"mse_loss", "smooth_l1_loss", "huber_loss"},
                    UnreducedBytes);
  rules.Temporaries({"_ctc_loss_backward"}, CopiesOf<6, 2>);
  rules.Temporaries({"_cdist_forward"}, DistanceBytes);
  rules.Temporaries({"_cdist_backward"}, DistanceBackwardBytes);
  rules.Temporaries({"_pdist_backward"}, PairwiseBackwardBytes);
}

}  // namespace
}  // namespace faux::internal
