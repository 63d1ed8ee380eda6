// ATen's own CUDA kernels for batch normalization, whose steps SyncBatchNorm
// also calls one by one.

#include <cstdint>
#include <limits>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/batch_norm.h"
#include "meta_kernels/rules/norms.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

// By the layout of the input. The general kernel casts whatever it is given.
enum class Kernel : uint8_t { kContiguous, kChannelsLast, kGeneral };

bool HasSmallOffsets(const TensorMeta& tensor) {
  constexpr int64_t kLimit = std::numeric_limits<int32_t>::max();
  return tensor.numel() < kLimit &&
         SpannedBytes(tensor) / tensor.itemsize() - tensor.offset <= kLimit;
}

bool HasChannelsInnermost(const TensorMeta& tensor) {
  return tensor.is_contiguous(MemoryFormat::ChannelsLast) ||
         tensor.is_contiguous(MemoryFormat::ChannelsLast3d) ||
         (tensor.is_contiguous() && tensor.stride(1) == 1);
}

bool IsContiguous(OptionalTensor tensor) {
  return tensor == nullptr || tensor->is_contiguous();
}

Size Area(const TensorMeta& input) {
  return Product(Sizes(input.sizes).slice(2));
}

Kernel KernelFor(const TensorMeta& input) {
  if (!HasSmallOffsets(input)) return Kernel::kGeneral;
  if (input.is_contiguous()) {
    return input.stride(1) == 1 ? Kernel::kChannelsLast : Kernel::kContiguous;
  }
  return input.is_contiguous(MemoryFormat::ChannelsLast) ? Kernel::kChannelsLast
                                                         : Kernel::kGeneral;
}

void CheckCudaInput(const TensorMeta& input) {
  CheckKernelDevice(input.device, c10::kCUDA);
  input.size(1);
  CheckKernelDtype(input, kFloating);
}

// Kernels that allocate statistics ask for their dtype before they switch.
void CheckAccumulable(const TensorMeta& input) {
  constexpr DtypeSet kAccumulable =
      kNumbers | kBool | c10::kFloat8_e5m2 | c10::kFloat8_e4m3fn;
  FAUX_CHECK(!input.is_cuda() || kAccumulable.has(input.dtype),
             "there is no dtype for the statistics of ",
             DtypeName(input.dtype));
}

TensorPair Stats(const TensorMeta& input) {
  CheckAccumulable(input);
  CheckCudaInput(input);
  const TensorMeta statistic = PerChannel(input, MathDtype(input.dtype));
  return {statistic, statistic};
}

TensorMeta Normalize(const TensorMeta& input, OptionalTensor weight,
                     OptionalTensor bias, const TensorMeta& mean,
                     const TensorMeta& invstd) {
  CheckCudaInput(input);
  CheckPerChannel(input, {weight, bias, &mean, &invstd});
  const Kernel kernel = KernelFor(input);
  if (kernel == Kernel::kContiguous ||
      (kernel == Kernel::kChannelsLast && IsContiguous(weight) &&
       IsContiguous(bias) && mean.is_contiguous() && invstd.is_contiguous())) {
    ParameterDtype(input, {weight, bias});
    CheckParameterDtypes({&mean, &invstd}, MathDtype(input.dtype));
  }
  return EmptyLike(input);
}

TensorMeta WriteNormalized(const TensorMeta& out, const TensorMeta& result,
                           const TensorMeta& input) {
  const Kernel kernel = KernelFor(input);
  if (kernel == Kernel::kContiguous) {
    TensorMeta written = WriteOut(out, result, kResizeOutputTraits);
    // The kernel merges the spatial dimensions.
    View(written, {input.size(0), input.size(1), Area(input)});
    return written;
  }
  const bool general =
      kernel == Kernel::kGeneral ||
      (out.sizes == input.sizes && out.strides != input.strides);
  constexpr Traits kCasting = {.out_dtype = OutDtype::kAny,
                               .overlap = Overlap::kWithItself};
  return WriteOut(out, result, general ? kCasting : Traits());
}

TensorMeta NormalizeOut(const TensorMeta& input, OptionalTensor weight,
                        OptionalTensor bias, const TensorMeta& mean,
                        const TensorMeta& invstd, Unused /*eps*/,
                        const TensorMeta& out) {
  return WriteNormalized(out, Normalize(input, weight, bias, mean, invstd),
                         input);
}

TensorPair GatherStats(const TensorMeta& input, const TensorMeta& mean,
                       const TensorMeta& invstd, OptionalTensor running_mean,
                       OptionalTensor running_var) {
  CheckKernelDevice(input.device, c10::kCUDA);
  const TensorMeta& running = running_mean != nullptr ? *running_mean : input;
  CheckKernelDtype(running, kFloating);
  const TensorMeta statistic = PerChannel(mean, MathDtype(running.dtype));
  CheckRank("mean", mean, 2);
  CheckSizes("invstd", invstd, mean.sizes);
  CheckPerChannel(mean, {running_mean, running_var});
  CheckParameterDtypes({&mean, &invstd}, statistic.dtype);
  CheckParameterDtypes({running_var}, running.dtype);
  return {statistic, statistic};
}

TensorPair GatherStatsWithCounts(
    const TensorMeta& input, const TensorMeta& mean, const TensorMeta& invstd,
    OptionalTensor running_mean, OptionalTensor running_var,
    Unused /*momentum*/, Unused /*eps*/, const TensorMeta& counts) {
  TensorPair results =
      GatherStats(input, mean, invstd, running_mean, running_var);
  CheckRank("counts", counts, 1);
  CheckDtype("counts", counts,
             running_mean != nullptr ? running_mean->dtype : input.dtype);
  return results;
}

void CheckBackwardDtypes(const TensorMeta& grad_out, const TensorMeta& input,
                         OptionalTensor weight, NormParameters statistics) {
  CheckSameDtype("grad_out", grad_out, "input", input);
  ParameterDtype(input, {weight});
  CheckParameterDtypes(statistics, MathDtype(input.dtype));
}

// Returns sum_dy, sum_dy_xmu, grad_weight and grad_bias.
std::tuple<TensorMeta, TensorMeta, TensorMeta, TensorMeta> BackwardReduce(
    const TensorMeta& grad_out, const TensorMeta& input, const TensorMeta& mean,
    const TensorMeta& invstd, OptionalTensor weight, bool input_g,
    bool weight_g, bool bias_g) {
  const bool channels_last =
      HasSmallOffsets(grad_out) && HasChannelsInnermost(grad_out) &&
      HasChannelsInnermost(input) && IsContiguous(weight) &&
      mean.is_contiguous() && invstd.is_contiguous();
  CheckCudaInput(channels_last ? input : grad_out);
  CheckPerChannel(input, {weight, &mean, &invstd});
  CheckBackwardDtypes(grad_out, input, weight, {&mean, &invstd});
  if (channels_last) {
    const TensorMeta sum = PerChannel(input, mean.dtype);
    const TensorMeta gradient = weight != nullptr
                                    ? PerChannel(input, weight->dtype)
                                    : Empty({0}, mean.options());
    return {sum, sum, gradient, gradient};
  }
  const TensorMeta sum = GradientFor("mean", &mean, input_g);
  return {sum, sum, GradientFor("weight", weight, weight_g),
          GradientFor("weight", weight, bias_g)};
}

// The contiguous kernel fills a tensor with the spatial dimensions merged.
TensorMeta MergedGradient(const TensorMeta& input) {
  return View(
      Empty({input.sizes[0], input.sizes[1], Area(input)}, input.options()),
      input.sizes);
}

TensorMeta BackwardElementwise(const TensorMeta& grad_out,
                               const TensorMeta& input, const TensorMeta& mean,
                               const TensorMeta& invstd, OptionalTensor weight,
                               const TensorMeta& sum_dy,
                               const TensorMeta& sum_dy_xmu,
                               const TensorMeta& count) {
  const bool channels_last = HasSmallOffsets(grad_out) &&
                             HasChannelsInnermost(grad_out) &&
                             HasChannelsInnermost(input);
  CheckCudaInput(channels_last ? input : grad_out);
  CheckPerChannel(input, {weight, &mean, &invstd, &sum_dy, &sum_dy_xmu});
  CheckBackwardDtypes(grad_out, input, weight,
                      {&mean, &invstd, &sum_dy, &sum_dy_xmu});
  CheckDtype("count", count, kInt);
  if (channels_last) return EmptyLike(input);
  CheckParameterDtypes({weight}, mean.dtype);
  return MergedGradient(input);
}

TensorMeta TrainingGradient(const TensorMeta& grad_out, const TensorMeta& input,
                            bool contiguous_parameters) {
  const Kernel kernel = KernelFor(input);
  if (kernel == KernelFor(grad_out)) {
    if (kernel == Kernel::kContiguous) return MergedGradient(input);
    if (kernel == Kernel::kChannelsLast && contiguous_parameters) {
      return EmptyLike(input);
    }
  }
  return Empty(input.sizes, grad_out.options(), input.suggest_memory_format());
}

FAUX_RULES(rules) {
  rules.Add("batch_norm_stats", Stats);
  rules.Add("batch_norm_elemt", Normalize);
  rules.Add("batch_norm_elemt.out", NormalizeOut);
  rules.Add("batch_norm_gather_stats", GatherStats);
  rules.Add("batch_norm_gather_stats_with_counts", GatherStatsWithCounts);
  rules.Add("batch_norm_backward_reduce", BackwardReduce);
  rules.Add("batch_norm_backward_elemt", BackwardElementwise);
}

}  // namespace

TensorTriple CudaBatchNorm(const TensorMeta& input, OptionalTensor weight,
                           OptionalTensor bias, OptionalTensor running_mean,
                           OptionalTensor running_var, bool training) {
  FAUX_CHECK_VALUE((running_mean == nullptr) == (running_var == nullptr),
                   "running_mean and running_var must be given together");
  FAUX_CHECK(training || running_mean != nullptr,
             "evaluation needs running_mean and running_var");
  auto [mean, invstd] = Stats(input);
  CheckPerChannel(input, {running_mean, running_var});
  if (running_mean != nullptr) {
    CheckKernelDtype(training ? *running_mean : *running_var, kFloating);
    if (training) {
      CheckNoInternalOverlap(*running_mean);
      CheckNoInternalOverlap(*running_var);
    }
  }
  return {Normalize(input, weight, bias, mean, invstd), mean, invstd};
}

TensorTriple WriteCudaBatchNorm(const TensorTriple& outs,
                                const TensorTriple& results,
                                const TensorMeta& input, bool training) {
  const TensorMeta mean = WriteOut(std::get<1>(outs), std::get<1>(results));
  const TensorMeta invstd = WriteOut(std::get<2>(outs), std::get<2>(results));
  const Kernel kernel = KernelFor(input);
  const bool dense = mean.is_contiguous() && invstd.is_contiguous();
  // The channels-last kernel leaves other statistics to the general one.
  if (training && (kernel == Kernel::kGeneral || !dense)) {
    FAUX_CHECK(kernel != Kernel::kContiguous,
               "save_mean and save_invstd must be contiguous like input");
    FAUX_CHECK(mean.strides == invstd.strides,
               "save_mean and save_invstd must have the same strides, not ",
               Sizes(mean.strides), " and ", Sizes(invstd.strides));
  }
  return {WriteNormalized(std::get<0>(outs), std::get<0>(results), input), mean,
          invstd};
}

TensorTriple CudaBatchNormBackward(
    const TensorMeta& grad_out, const TensorMeta& input, OptionalTensor weight,
    OptionalTensor running_mean, OptionalTensor running_var,
    OptionalTensor save_mean, OptionalTensor save_invstd, bool train,
    Mask output_mask) {
  const bool reduces = train || output_mask[1] || output_mask[2];
  if (reduces && output_mask[0] && !HasChannelsInnermost(input) &&
      HasSmallOffsets(input) && HasSmallOffsets(grad_out)) {
    ParameterDtype(input, {weight, running_mean, running_var});
    CheckBackwardDtypes(grad_out, input, weight, {save_mean, save_invstd});
    return {Empty(input.sizes, input.options()),
            GradientFor("weight", weight, output_mask[1]),
            GradientFor("weight", weight, output_mask[2])};
  }
  FAUX_CHECK(save_mean != nullptr && save_invstd != nullptr,
             "save_mean and save_invstd must be given, even if empty");
  CheckAccumulable(input);
  // Empty saved statistics are computed from the running ones.
  if (save_invstd->empty()) {
    FAUX_CHECK(!train && running_var != nullptr,
               "an empty save_invstd needs evaluation and running_var");
    CheckKernelDtype(*running_var, kFloating);
  }
  const TensorMeta computed = PerChannel(input, MathDtype(input.dtype));
  const TensorMeta& mean = save_mean->empty() ? computed : *save_mean;
  const TensorMeta& invstd = save_invstd->empty() ? computed : *save_invstd;
  TensorTriple gradients;
  auto& [grad_input, grad_weight, grad_bias] = gradients;
  if (reduces) {
    std::tie(std::ignore, std::ignore, grad_weight, grad_bias) =
        BackwardReduce(grad_out, input, mean, invstd, weight, output_mask[0],
                       output_mask[1], output_mask[2]);
  }
  if (!output_mask[0]) return gradients;
  CheckKernelDtype(grad_out, kFloating);
  grad_input =
      train ? TrainingGradient(grad_out, input,
                               IsContiguous(weight) && mean.is_contiguous() &&
                                   invstd.is_contiguous())
            : Empty(input.sizes, grad_out.options());
  return gradients;
}

}  // namespace faux::internal
