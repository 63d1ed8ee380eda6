// Sampling images at the points of a grid, and cuDNN's affine grids.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/spatial.h"

namespace faux::internal {
namespace {

constexpr int64_t kBicubic = 2;

SizeVector SampledSizes(const TensorMeta& input, const TensorMeta& grid,
                        int64_t rank) {
  FAUX_CHECK(input.size(0) == grid.size(0), "input has a batch of ",
             input.size(0), " but grid one of ", grid.size(0));
  CheckRank("input", input, rank + 2);
  CheckRank("grid", grid, rank + 2);
  FAUX_CHECK(grid.size(-1) == rank, "grid must hold points of ", rank,
             " coordinates, but has sizes ", Sizes(grid.sizes));
  CheckEachAtLeast("the input's image size", input.last_sizes(rank), 1);
  return WithSpatialSizes(input, Sizes(grid.sizes).slice(1, rank));
}

template <int64_t kRank>
TensorMeta GridSampler(const TensorMeta& input, const TensorMeta& grid,
                       int64_t interpolation_mode) {
  TensorMeta output = Empty(SampledSizes(input, grid, kRank), input.options());
  FAUX_CHECK(kRank == 2 || interpolation_mode != kBicubic ||
                 release::kBicubicSamplesVolumes,
             "bicubic interpolation needs 2-d images");
  // CUDA launches a thread for each point, even with no channels.
  if (input.is_cuda() ? grid.empty() : kRank == 2 && output.empty()) {
    return output;
  }
  CheckKernelDtype(input, kFloating);
  if (!output.empty() || input.is_cuda()) {
    CheckSameDtype("grid", grid, "input", input);
  }
  return output;
}

TensorPair SamplerGradients(const TensorMeta& grad_output,
                            const TensorMeta& input, const TensorMeta& grid,
                            const TensorMeta& output, bool for_input) {
  CheckSizes("grad_output", grad_output, output.sizes);
  CheckSameDtype("grad_output", grad_output, "input", input);
  return {for_input ? EmptyLike(input, MemoryFormat::Contiguous) : TensorMeta(),
          EmptyLike(grid, MemoryFormat::Contiguous)};
}

template <int64_t kRank>
TensorPair GridSamplerBackward(const TensorMeta& grad_output,
                               const TensorMeta& input, const TensorMeta& grid,
                               int64_t interpolation_mode,
                               Unused /*padding_mode*/,
                               Unused /*align_corners*/, Mask output_mask) {
  return SamplerGradients(grad_output, input, grid,
                          GridSampler<kRank>(input, grid, interpolation_mode),
                          output_mask[0]);
}

TensorMeta GridSamplerFallback(const TensorMeta& input,
                               const TensorMeta& grid) {
  TensorMeta output = Empty(SampledSizes(input, grid, 2), input.options());
  if (output.empty()) return output;
  CheckDtype("input", input, kFloat);
  CheckDtype("grid", grid, kFloat);
  return output;
}

TensorPair GridSamplerFallbackBackward(const TensorMeta& grad_output,
                                       const TensorMeta& input,
                                       const TensorMeta& grid) {
  return SamplerGradients(grad_output, input, grid,
                          GridSamplerFallback(input, grid), /*for_input=*/true);
}

void CheckCudnnOperand(const char* name, const TensorMeta& tensor) {
  CheckKernelDevice(tensor.device, c10::kCUDA);
  FAUX_CHECK((kFullFloats | kHalf).has(tensor.dtype), "cuDNN takes no ", name,
             " of ", DtypeName(tensor.dtype));
}

TensorMeta CudnnGridSampler(const TensorMeta& self, const TensorMeta& grid) {
  CheckCudnnOperand("self", self);
  CheckSameDtype("grid", grid, "self", self);
  return Empty(SampledSizes(self, grid, 2), self.options());
}

TensorPair CudnnGridSamplerBackward(const TensorMeta& self,
                                    const TensorMeta& grid,
                                    const TensorMeta& grad_output) {
  return SamplerGradients(grad_output, self, grid, CudnnGridSampler(self, grid),
                          /*for_input=*/true);
}

TensorMeta CudnnAffineGrid(const TensorMeta& theta, Size n, Unused /*c*/,
                           Size h, Size w) {
  CheckCudnnOperand("theta", theta);
  CheckSizes("theta", theta, {n, 2, 3});
  return Empty({n, h, w, 2}, theta.options());
}

TensorMeta CudnnAffineGridBackward(const TensorMeta& grad, Size n, Unused /*c*/,
                                   Size h, Size w) {
  CheckCudnnOperand("grad", grad);
  CheckSizes("grad", grad, {n, h, w, 2});
  return Empty({n, 2, 3}, grad.options());
}

FAUX_RULES(rules) {
  rules.Add("grid_sampler_2d", GridSampler<2>);
  rules.Add("grid_sampler_2d_backward", GridSamplerBackward<2>);
  rules.Add("grid_sampler_3d", GridSampler<3>);
  rules.Add("grid_sampler_3d_backward", GridSamplerBackward<3>);
  rules.Add("_grid_sampler_2d_cpu_fallback", GridSamplerFallback);
  if (release::kSamplerFallbackHasOwnBackward) {
    rules.Add("_grid_sampler_2d_cpu_fallback_backward",
              GridSamplerFallbackBackward);
  }
  rules.Add("cudnn_grid_sampler", CudnnGridSampler);
  rules.Add("cudnn_grid_sampler_backward", CudnnGridSamplerBackward);
  rules.Add("cudnn_affine_grid_generator", CudnnAffineGrid);
  rules.Add("cudnn_affine_grid_generator_backward", CudnnAffineGridBackward);
  rules.Replace({"affine_grid_generator"}, Substitute::kAffineGrid);
}

}  // namespace
}  // namespace faux::internal
