// Resizing images by interpolation.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/spatial.h"

namespace faux::internal {
namespace {

// What a CUDA kernel does about an empty batch.
enum class EmptyBatch : uint8_t { kChecksDtype, kSkips, kFails };

struct Kernel {
  int64_t rank;
  KernelDtypes dtypes;
  // Whether the input's gradient takes the format of the output's.
  bool gradient_keeps_format = false;
  // Where an image that keeps its size is just copied, in any dtype.
  std::optional<c10::DeviceType> copies_on;
  EmptyBatch empty_batch = EmptyBatch::kChecksDtype;
  EmptyBatch empty_gradient = empty_batch;
};

using enum EmptyBatch;

constexpr DtypeSet kPixels = kFloating | kByte;
constexpr KernelDtypes kPixelsOnCpu = {/*cpu=*/kPixels, /*cuda=*/kFloating};

constexpr Kernel Nearest(int64_t rank) {
  Kernel kernel = {.rank = rank, .dtypes = kPixels, .empty_batch = kSkips};
  kernel.gradient_keeps_format = rank == 2;
  if (rank == 2) kernel.copies_on = c10::kCUDA;
  return kernel;
}

constexpr Kernel Antialiased(bool gradient_keeps_format) {
  return {.rank = 2,
          .dtypes = {/*cpu=*/kFullFloats | kByte, /*cuda=*/kFloating},
          .gradient_keeps_format = gradient_keeps_format,
          .copies_on = c10::kCPU,
          .empty_batch = kFails};
}

constexpr Kernel kOnlyOnCpu = {
    .rank = 2,
    .dtypes = {/*cpu=*/kFullFloats | kByte, /*cuda=*/DtypeSet()},
    .copies_on = c10::kCPU};

struct Interpolation {
  std::string_view forward;
  // Empty if it has none.
  std::string_view backward;
  Kernel kernel;
  bool exists = true;
};

constexpr Interpolation kInterpolations[] = {
    {"upsample_nearest1d", "upsample_nearest1d_backward", Nearest(1)},
    {"upsample_nearest2d", "upsample_nearest2d_backward", Nearest(2)},
    {"upsample_nearest3d", "upsample_nearest3d_backward", Nearest(3)},
    {"_upsample_nearest_exact1d", "_upsample_nearest_exact1d_backward",
     Nearest(1)},
    {"_upsample_nearest_exact2d", "_upsample_nearest_exact2d_backward",
     Nearest(2)},
    {"_upsample_nearest_exact3d", "_upsample_nearest_exact3d_backward",
     Nearest(3)},
    {"upsample_linear1d",
     "upsample_linear1d_backward",
     {.rank = 1, .dtypes = kFloating}},
    {"upsample_bilinear2d",
     "upsample_bilinear2d_backward",
     {.rank = 2,
      .dtypes = kPixelsOnCpu,
      .gradient_keeps_format = true,
      .copies_on = c10::kCUDA,
      .empty_gradient = kSkips}},
    {"upsample_trilinear3d",
     "upsample_trilinear3d_backward",
     {.rank = 3, .dtypes = kFloating, .gradient_keeps_format = true}},
    {"upsample_bicubic2d",
     "upsample_bicubic2d_backward",
     {.rank = 2, .dtypes = kPixelsOnCpu}},
    {"_upsample_bilinear2d_aa", "_upsample_bilinear2d_aa_backward",
     Antialiased(/*gradient_keeps_format=*/true)},
    {"_upsample_bicubic2d_aa", "_upsample_bicubic2d_aa_backward",
     Antialiased(/*gradient_keeps_format=*/false)},
    {"_upsample_lanczos2d_aa", "_upsample_lanczos2d_aa_backward", kOnlyOnCpu,
     release::kHasLanczos},
    {"_upsample_inter_area2d", "", kOnlyOnCpu, release::kHasAreaResizing},
};

void CheckKernelInput(const char* name, const TensorMeta& input,
                      KernelDtypes dtypes, EmptyBatch empty_batch) {
  if (empty_batch == kSkips && input.is_cuda() && input.empty()) return;
  CheckKernelDtype(input, dtypes);
  if (empty_batch == kFails) CheckLaunchable(name, input);
}

SizeVector UpsampledSizes(Sizes input_size, Sizes output_size, int64_t rank) {
  CheckValueCount("output_size", output_size, rank);
  CheckValueCount("the input's size", input_size, rank + 2);
  CheckEachAtLeast("output_size", output_size, 1);
  CheckEachAtLeast("the input's image size", input_size.slice(2), 1);
  return Concat(input_size.slice(0, 2), output_size);
}

void Upsample(const void* row, const Call& call, Results& results) {
  const Kernel& kernel = static_cast<const Interpolation*>(row)->kernel;
  const TensorMeta& self = Parameter<TensorMeta>(call, 0);
  const SizeVector sizes =
      UpsampledSizes(self.sizes, Parameter<Sizes>(call, 1), kernel.rank);
  CheckImages("self", self, kernel.rank);
  if (kernel.copies_on != self.device.type() || sizes != self.sizes) {
    CheckKernelInput("self", self, kernel.dtypes, kernel.empty_batch);
  }
  AddResult(results,
            Empty(sizes, self.options(), self.suggest_memory_format()));
}

void UpsampleBackward(const void* row, const Call& call, Results& results) {
  const Kernel& kernel = static_cast<const Interpolation*>(row)->kernel;
  const TensorMeta& grad_output = Parameter<TensorMeta>(call, 0);
  const Sizes input_size = Parameter<Sizes>(call, 2);
  const SizeVector sizes =
      UpsampledSizes(input_size, Parameter<Sizes>(call, 1), kernel.rank);
  if (kernel.rank == 1)
    CheckMinRank("grad_output", grad_output, 1, ThrowIndexError);
  CheckSizes("grad_output", grad_output, sizes);
  // No backward kernel on the CPU copies.
  const bool copies = grad_output.is_cuda() && kernel.copies_on == c10::kCUDA &&
                      input_size.equals(grad_output.sizes);
  if (!copies) {
    CheckKernelInput("grad_output", grad_output,
                     {kernel.dtypes.cpu - kByte, kernel.dtypes.cuda},
                     kernel.empty_gradient);
  }
  AddResult(results, Empty(input_size, grad_output.options(),
                           kernel.gradient_keeps_format
                               ? grad_output.suggest_memory_format()
                               : MemoryFormat::Contiguous));
}

FAUX_RULES(rules) {
  for (const Interpolation& row : kInterpolations) {
    if (!row.exists) continue;
    rules.Add({.name = row.forward, .run = Upsample, .data = &row});
    if (row.backward.empty()) continue;
    rules.Add({.name = row.backward, .run = UpsampleBackward, .data = &row});
  }
  rules.Replace(
      {"_upsample_bicubic2d_aa.vec", "_upsample_bilinear2d_aa.vec",
       "_upsample_nearest_exact1d.vec", "_upsample_nearest_exact2d.vec",
       "_upsample_nearest_exact3d.vec", "upsample_bicubic2d.vec",
       "upsample_bilinear2d.vec", "upsample_linear1d.vec",
       "upsample_nearest1d.vec", "upsample_nearest2d.vec",
       "upsample_nearest3d.vec", "upsample_trilinear3d.vec"},
      Substitute::kUpsample);
  if (release::kHasLanczos)
    rules.Replace({"_upsample_lanczos2d_aa.vec"}, Substitute::kUpsample);
  if (release::kHasAreaResizing)
    rules.Replace({"_upsample_inter_area2d.vec"}, Substitute::kUpsample);
}

}  // namespace
}  // namespace faux::internal
