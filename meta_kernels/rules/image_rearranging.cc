// Moving elements between an image's channels and its positions.

#include <cstdint>
#include <limits>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/spatial.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

constexpr DtypeSet kColumnDtypes = kFloating | kComplex | kBool;
constexpr DtypeSet kShuffleDtypes = kNumbers | kBool;

TensorMeta Im2col(const TensorMeta& self, Sizes kernel_size, Sizes dilation,
                  Sizes padding, Sizes stride) {
  const SlidingWindow window = {kernel_size, stride, padding, dilation};
  window.Check(2);
  CheckMinRank("self", self, 3, ThrowIndexError);
  CheckImages("self", self, 2);
  const Size blocks = Product(window.Positions(self.last_sizes(2)));
  CheckKernelDtype(self, kColumnDtypes);
  return ResizedLike(self,
                     Concat(self.sizes_but_last(3),
                            {self.size(-3) * Product(kernel_size), blocks}));
}

TensorMeta Col2im(const TensorMeta& self, Sizes output_size, Sizes kernel_size,
                  Sizes dilation, Sizes padding, Sizes stride) {
  CheckImages("self", self, 1);
  CheckValueCount("output_size", output_size, 2);
  CheckEachAtLeast("output_size", output_size, 1);
  const SlidingWindow window = {kernel_size, stride, padding, dilation};
  const Size blocks = Product(window.Positions(output_size));
  const Size block = Product(kernel_size);
  FAUX_CHECK(self.size(-2) % block == 0 && self.size(-1) == blocks,
             "self must have a multiple of ", block, " rows and ", blocks,
             " columns, but has sizes ", Sizes(self.sizes));
  CheckKernelDtype(self, kColumnDtypes);
  const SizeVector sizes =
      Concat(self.sizes_but_last(2),
             {self.size(-2) / block, output_size[0], output_size[1]});
  return release::kCol2imAllocatesExactly ? Empty(sizes, self.options())
                                          : ResizedLike(self, sizes);
}

// CUDA looks at the dtype of `out` even if there is nothing to write.
TensorMeta WriteImages(const TensorMeta& out, const TensorMeta& images) {
  if (images.is_cuda()) CheckDtype("out", out, images.dtype);
  return WriteThroughBatch<4>(out, images);
}

void CheckShuffleFactor(const TensorMeta& self, Size factor) {
  CheckMinRank("self", self, 3);
  FAUX_CHECK(factor > 0, "the factor must be positive, not ", factor);
}

// The CPU has kernels of its own. CUDA permutes a view, and copies it.
TensorMeta Shuffled(const TensorMeta& self, Sizes image) {
  const SizeVector sizes = Concat(self.sizes_but_last(3), image);
  if (self.is_cuda()) return Empty(sizes, self.options());
  CheckKernelDtypeUnlessEmpty(self, kShuffleDtypes);
  const MemoryFormat format = self.suggest_memory_format();
  FAUX_CHECK(format != MemoryFormat::ChannelsLast3d,
             "self must not be channels_last_3d, but has strides ",
             Sizes(self.strides));
  return Empty(sizes, self.options(), format);
}

TensorMeta PixelShuffle(const TensorMeta& self, Size factor) {
  CheckShuffleFactor(self, factor);
  FAUX_CHECK_VALUE(factor <= std::numeric_limits<int64_t>::max() / factor,
                   "the square of upscale_factor ", factor, " overflows");
  const Size block = factor * factor;
  FAUX_CHECK(self.size(-3) % block == 0, "the ", self.size(-3),
             " channels of self do not split into blocks of ", block);
  return Shuffled(self, {self.size(-3) / block, self.size(-2) * factor,
                         self.size(-1) * factor});
}

TensorMeta PixelUnshuffle(const TensorMeta& self, Size factor) {
  CheckShuffleFactor(self, factor);
  FAUX_CHECK(self.size(-2) % factor == 0 && self.size(-1) % factor == 0,
             "downscale_factor ", factor, " does not divide an image of ",
             self.last_sizes(2));
  // The CPU kernel returns a copy of an empty input, whatever the factor.
  if (!self.is_cuda() && self.empty()) return EmptyLike(self);
  return Shuffled(self, {self.size(-3) * factor * factor,
                         self.size(-2) / factor, self.size(-1) / factor});
}

void CheckChannelGroups(const TensorMeta& self, Size groups) {
  CheckMinRank("self", self, 3);
  FAUX_CHECK(groups > 0 && self.size(1) % groups == 0, "the ", self.size(1),
             " channels of self do not split into ", groups, " groups");
}

TensorMeta NativeChannelShuffle(const TensorMeta& self, Size groups) {
  if (self.is_cuda()) {
    FAUX_CHECK(groups > 0, "groups must be positive, not ", groups);
    const TensorMeta split =
        View(self, {self.size(0), groups, self.size(1) / groups, -1});
    return Reshape(Contiguous(Transpose(split, 1, 2)), self.sizes);
  }
  CheckChannelGroups(self, groups);
  if (self.empty()) return self;
  CheckKernelDtype(self, kShuffleDtypes);
  return EmptyLike(self, self.suggest_memory_format());
}

TensorMeta ChannelShuffle(const TensorMeta& self, Size groups) {
  CheckChannelGroups(self, groups);
  return self.empty() ? self : NativeChannelShuffle(self, groups);
}

FAUX_RULES(rules) {
  rules.Add("im2col", Im2col);
  rules.Add("im2col.out", WithOut<Im2col, WriteThroughBatch<3>>::Run);
  rules.Add("col2im", Col2im);
  rules.Add("col2im.out", WithOut<Col2im, WriteImages>::Run);
  rules.Add("pixel_shuffle", PixelShuffle);
  rules.Add("pixel_unshuffle", PixelUnshuffle);
  rules.Add("channel_shuffle", ChannelShuffle);
  rules.Add("native_channel_shuffle", NativeChannelShuffle);
}

}  // namespace
}  // namespace faux::internal
