// Resizing images by interpolation.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/spatial.h"

namespace faux::internal {
namespace {

struct Interpolation {
  std::string_view forward;
  std::string_view backward;
  int64_t rank;
  KernelDtypes dtypes;
  // Whether the input's gradient takes the format of the output's.
  bool gradient_keeps_format = false;
  // Whether an image that keeps its size is just copied, in any dtype.
  bool copies_on_cpu = false;
};

constexpr DtypeSet kPixels = kFloating | kByte;
constexpr KernelDtypes kPixelsOnCpu = {/*cpu=*/kPixels, /*cuda=*/kFloating};

constexpr Interpolation kInterpolations[] = {
    {"upsample_nearest1d", "upsample_nearest1d_backward", 1, kPixels},
    {"upsample_nearest2d", "upsample_nearest2d_backward", 2, kPixels, true},
    {"upsample_nearest3d", "upsample_nearest3d_backward", 3, kPixels},
    {"_upsample_nearest_exact1d", "_upsample_nearest_exact1d_backward", 1,
     kPixels},
    {"_upsample_nearest_exact2d", "_upsample_nearest_exact2d_backward", 2,
     kPixels, true},
    {"_upsample_nearest_exact3d", "_upsample_nearest_exact3d_backward", 3,
     kPixels},
    {"upsample_linear1d", "upsample_linear1d_backward", 1, kFloating},
    {"upsample_bilinear2d", "upsample_bilinear2d_backward", 2, kPixelsOnCpu,
     true},
    {"upsample_trilinear3d", "upsample_trilinear3d_backward", 3, kFloating,
     true},
    {"upsample_bicubic2d", "upsample_bicubic2d_backward", 2, kPixelsOnCpu},
    {"_upsample_bilinear2d_aa",
     "_upsample_bilinear2d_aa_backward",
     2,
     {/*cpu=*/kFullFloats | kByte, /*cuda=*/kFloating},
     true,
     true},
    {"_upsample_bicubic2d_aa",
     "_upsample_bicubic2d_aa_backward",
     2,
     {/*cpu=*/kFullFloats | kByte, /*cuda=*/kFloating},
     false,
     true},
};

SizeVector UpsampledSizes(Sizes input_size, Sizes output_size, int64_t rank) {
  CheckValueCount("output_size", output_size, rank);
  CheckValueCount("the input's size", input_size, rank + 2);
  CheckEachAtLeast("output_size", output_size, 1);
  CheckEachAtLeast("the input's image size", input_size.slice(2), 1);
  return Concat(input_size.slice(0, 2), output_size);
}

void Upsample(const void* row, const Call& call, Results& results) {
  const auto& interpolation = *static_cast<const Interpolation*>(row);
  const TensorMeta& self = Parameter<TensorMeta>(call, 0);
  const SizeVector sizes =
      UpsampledSizes(self.sizes, Parameter<Sizes>(call, 1), interpolation.rank);
  CheckImages("self", self, interpolation.rank);
  const bool copies =
      interpolation.copies_on_cpu && !self.is_cuda() && sizes == self.sizes;
  if (!copies) CheckKernelDtype(self, interpolation.dtypes);
  AddResult(results,
            Empty(sizes, self.options(), self.suggest_memory_format()));
}

void UpsampleBackward(const void* row, const Call& call, Results& results) {
  const auto& interpolation = *static_cast<const Interpolation*>(row);
  const TensorMeta& grad_output = Parameter<TensorMeta>(call, 0);
  const Sizes input_size = Parameter<Sizes>(call, 2);
  CheckSizes("grad_output", grad_output,
             UpsampledSizes(input_size, Parameter<Sizes>(call, 1),
                            interpolation.rank));
  CheckKernelDtype(grad_output, {interpolation.dtypes.cpu - kByte,
                                 interpolation.dtypes.cuda});
  AddResult(results, Empty(input_size, grad_output.options(),
                           interpolation.gradient_keeps_format
                               ? grad_output.suggest_memory_format()
                               : MemoryFormat::Contiguous));
}

FAUX_RULES(rules) {
  for (const Interpolation& row : kInterpolations) {
    rules.Add({.name = row.forward, .run = Upsample, .data = &row});
    rules.Add({.name = row.backward, .run = UpsampleBackward, .data = &row});
  }
}

}  // namespace
}  // namespace faux::internal
