// Batch normalization on the CPU and by cuDNN, and the operators that choose
// between the kernels.

#include "meta_kernels/rules/batch_norm.h"

#include <cstdint>
#include <limits>
#include <utility>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/norms.h"

namespace faux::internal {

void CheckPerChannel(const TensorMeta& input, NormParameters parameters) {
  const Size channels = input.size(1);
  for (const OptionalTensor parameter : parameters) {
    if (parameter == nullptr) continue;
    FAUX_CHECK(parameter->dim() == 1 && parameter->sizes[0] >= channels,
               "a parameter or statistic has sizes ", Sizes(parameter->sizes),
               ", but input has ", channels, " channels");
  }
}

namespace {

// The output, the two saved statistics, and cuDNN's reserve.
using WithReserve = std::tuple<TensorMeta, TensorMeta, TensorMeta, TensorMeta>;

WithReserve AddReserve(TensorTriple results) {
  TensorMeta reserve = Empty({0}, std::get<0>(results).options(kByte));
  return std::tuple_cat(std::move(results), std::tuple(std::move(reserve)));
}

bool AllContiguous(NormParameters parameters) {
  for (const OptionalTensor parameter : parameters) {
    if (parameter != nullptr && !parameter->is_contiguous()) return false;
  }
  return true;
}

// The format that the CPU's vectorized kernels would read the tensor in.
std::optional<MemoryFormat> DenseFormat(const TensorMeta& tensor) {
  for (const MemoryFormat format :
       {MemoryFormat::Contiguous, ChannelsLastFormat(tensor.dim())}) {
    if (tensor.is_contiguous(format)) return format;
  }
  return std::nullopt;
}

TensorMeta CpuResultLike(const TensorMeta& input, bool vectorized) {
  const std::optional<MemoryFormat> dense =
      vectorized ? DenseFormat(input) : std::nullopt;
  return EmptyLike(input, dense ? *dense : input.suggest_memory_format());
}

Dtype CpuStatisticDtype(const TensorMeta& input, NormParameters parameters,
                        bool training) {
  const Dtype dtype = ParameterDtype(input, parameters);
  CheckPerChannel(input, parameters);
  FAUX_CHECK(!training || !input.empty(), "input with sizes ",
             Sizes(input.sizes), " has no statistics");
  return dtype;
}

// The CPU reads these as vectors, even where it has no use for them.
void CheckVectors(NormParameters statistics) {
  for (const OptionalTensor statistic : statistics) {
    if (statistic != nullptr) CheckRank("a statistic", *statistic, 1);
  }
}

TensorTriple CpuBatchNorm(const TensorMeta& input, OptionalTensor weight,
                          OptionalTensor bias, OptionalTensor running_mean,
                          OptionalTensor running_var, bool training) {
  const NormParameters parameters = {weight, bias, running_mean, running_var};
  CheckMinRank("input", input, 1);
  if (training && !DenseFormat(input))
    CheckInexact("input", input.dtype, ThrowRuntimeError);
  FAUX_CHECK_VALUE((running_mean == nullptr) == (running_var == nullptr),
                   "running_mean and running_var must be given together");
  const Dtype dtype = CpuStatisticDtype(input, parameters, training);
  FAUX_CHECK(training || (running_mean != nullptr && running_var != nullptr),
             "evaluation needs running_mean and running_var");
  for (const OptionalTensor parameter : parameters) {
    // Some of the kernel's paths broadcast the input to it.
    if (parameter != nullptr && parameter->sizes[0] != input.sizes[1] &&
        input.sizes[1] == 1) {
      ThrowUnsupported({"input has one channel, unlike ", *parameter});
    }
  }
  if (!AllContiguous(parameters) || !DenseFormat(input)) {
    for (const OptionalTensor operand :
         {weight, bias, training ? nullptr : running_mean,
          training ? nullptr : running_var}) {
      if (operand != nullptr) {
        CheckSizes("a parameter or statistic", *operand, input.sizes[1]);
      }
    }
  }
  const TensorMeta statistic =
      Empty({training ? input.sizes[1] : 0}, input.options(dtype));
  return {CpuResultLike(input, AllContiguous(parameters)), statistic,
          statistic};
}

TensorTriple BatchNorm(const TensorMeta& input, OptionalTensor weight,
                       OptionalTensor bias, OptionalTensor running_mean,
                       OptionalTensor running_var, bool training) {
  return (input.is_cuda() ? CudaBatchNorm : CpuBatchNorm)(
      input, weight, bias, running_mean, running_var, training);
}

TensorTriple BatchNormOut(const TensorMeta& input, OptionalTensor weight,
                          OptionalTensor bias, OptionalTensor running_mean,
                          OptionalTensor running_var, bool training,
                          Unused /*momentum*/, Unused /*eps*/,
                          const TensorMeta& out, const TensorMeta& save_mean,
                          const TensorMeta& save_invstd) {
  if (input.is_cuda()) CheckKernelDtype(input, kFloating);
  const TensorTriple results =
      BatchNorm(input, weight, bias, running_mean, running_var, training);
  if (input.is_cuda()) {
    return WriteCudaBatchNorm({out, save_mean, save_invstd}, results, input,
                              training);
  }
  const auto& [result, mean, invstd] = results;
  CheckNoInternalOverlap(out);
  const TensorMeta written = WriteOut(out, result, kResizeOutputTraits);
  if (!training && DenseFormat(input) && DenseFormat(written) &&
      AllContiguous({weight, bias, running_mean, running_var})) {
    CheckVectors({&save_mean, &save_invstd});
    CheckParameterDtypes({&save_mean, &save_invstd}, mean.dtype);
  }
  return {written, training ? WriteOut(save_mean, mean) : save_mean,
          training ? WriteOut(save_invstd, invstd) : save_invstd};
}

TensorTriple NoStats(const TensorMeta& input, OptionalTensor weight,
                     OptionalTensor bias, bool training) {
  return BatchNorm(input, weight, bias, nullptr, nullptr, training);
}

TensorTriple NoStatsOut(const TensorMeta& input, OptionalTensor weight,
                        OptionalTensor bias, bool training, Unused momentum,
                        Unused eps, const TensorMeta& out,
                        const TensorMeta& save_mean,
                        const TensorMeta& save_invstd) {
  return BatchNormOut(input, weight, bias, nullptr, nullptr, training, momentum,
                      eps, out, save_mean, save_invstd);
}

TensorTriple BatchNormBackward(const TensorMeta& grad_out,
                               const TensorMeta& input, OptionalTensor weight,
                               OptionalTensor running_mean,
                               OptionalTensor running_var,
                               OptionalTensor save_mean,
                               OptionalTensor save_invstd, bool train,
                               Unused /*eps*/, Mask output_mask) {
  if (!input.is_cuda()) CheckKernelDtype(input, kFloating);
  CheckPerChannel(input, {weight, train ? save_mean : running_mean,
                          train ? save_invstd : running_var});
  FAUX_CHECK(grad_out.numel() == input.numel(), "grad_out has sizes ",
             Sizes(grad_out.sizes), " but input has ", Sizes(input.sizes));
  if (input.is_cuda()) {
    return CudaBatchNormBackward(grad_out, input, weight, running_mean,
                                 running_var, save_mean, save_invstd, train,
                                 output_mask);
  }
  const TensorMeta per_channel = PerChannel(
      input, ParameterDtype(input, {weight, running_mean, running_var,
                                    save_mean, save_invstd}));
  CheckVectors({running_mean, running_var, save_mean, save_invstd});
  CheckSameDtype("grad_out", grad_out, "input", input);
  const bool vectorized =
      DenseFormat(grad_out) &&
      grad_out.suggest_memory_format() == input.suggest_memory_format();
  return {output_mask[0] ? CpuResultLike(input, vectorized) : TensorMeta(),
          output_mask[1] ? per_channel : TensorMeta(),
          output_mask[2] ? per_channel : TensorMeta()};
}

TensorPair UpdateStats(const TensorMeta& input, OptionalTensor running_mean,
                       OptionalTensor running_var) {
  if (!input.is_cuda()) {
    const TensorMeta statistic =
        PerChannel(input, CpuStatisticDtype(input, {running_mean, running_var},
                                            /*training=*/true));
    return {statistic, statistic};
  }
  auto [unused, mean, variance] = CudaBatchNorm(
      input, nullptr, nullptr, running_mean, running_var, /*training=*/true);
  return {std::move(mean), std::move(variance)};
}

// `others` must be contiguous and like the weight.
void CheckCudnnArguments(const TensorMeta& input, const TensorMeta& weight,
                         NormParameters others) {
  CheckKernelDevice(input.device, c10::kCUDA);
  CheckDtype("weight", weight, input.dtype == kHalf ? kFloat : input.dtype);
  CheckParameterDtypes(others, weight.dtype);
  FAUX_CHECK(AllContiguous(others), "cuDNN needs contiguous parameters");
  FAUX_CHECK(input.is_contiguous(input.suggest_memory_format()),
             "cuDNN needs a contiguous or channels-last input, not ", input);
  CheckRank("input", input, 2, 5);
  FAUX_CHECK(weight.numel() == input.sizes[1], "weight has ", weight.numel(),
             " elements but input has ", input.sizes[1], " channels");
  for (const OptionalTensor other : others) {
    FAUX_CHECK(other == nullptr || other->numel() == weight.numel(),
               "a parameter or statistic has ", other->numel(),
               " elements but input has ", weight.numel(), " channels");
  }
  FAUX_CHECK((kFullFloats | kHalf).has(input.dtype) && !input.empty(),
             "cuDNN cannot normalize ", input);
}

// The reserve is an estimate: cuDNN has asked for none in any call seen.
WithReserve CudnnBatchNorm(const TensorMeta& input, const TensorMeta& weight,
                           OptionalTensor bias, OptionalTensor running_mean,
                           OptionalTensor running_var, bool training) {
  CheckCudnnArguments(input, weight,
                      {&weight, bias, running_mean, running_var});
  FAUX_CHECK(bias != nullptr, "cuDNN needs a bias");
  FAUX_CHECK(training || (running_mean != nullptr && running_var != nullptr),
             "evaluation needs running_mean and running_var");
  const TensorMeta statistic =
      Empty({training ? input.sizes[1] : 0}, weight.options());
  return AddReserve(
      {EmptyLike(input, input.suggest_memory_format()), statistic, statistic});
}

TensorTriple CudnnBatchNormBackward(
    const TensorMeta& input, const TensorMeta& grad_output,
    const TensorMeta& weight, Unused /*running_mean*/, Unused /*running_var*/,
    OptionalTensor save_mean, OptionalTensor save_var) {
  CheckCudnnArguments(input, weight, {&weight, save_mean, save_var});
  FAUX_CHECK(save_mean != nullptr && save_var != nullptr,
             "cuDNN needs save_mean and save_var");
  CheckSameDtype("grad_output", grad_output, "input", input);
  CheckSizes("grad_output", grad_output, input.sizes);
  const TensorMeta per_channel = Empty(weight.sizes, weight.options());
  return {EmptyLike(input, input.suggest_memory_format()), per_channel,
          per_channel};
}

// Whether a training step that has a bias goes to cuDNN.
bool TrainsWithCudnn(const Environment& environment, const TensorMeta& input,
                     OptionalTensor weight, OptionalTensor running_mean,
                     OptionalTensor running_var, double eps) {
  constexpr int64_t kLargestBatch = 880801;
  return input.is_cuda() && environment.cudnn_enabled &&
         environment.cuda.cudnn_version > 0 && weight != nullptr &&
         input.dtype != kBFloat16 && weight->dtype != kBFloat16 &&
         (input.dtype != kHalf || weight->dtype == kFloat) &&
         (running_mean == nullptr) == (running_var == nullptr) &&
         input.dim() >= 3 && input.sizes[0] <= kLargestBatch && eps >= 0 &&
         input.numel() < std::numeric_limits<int32_t>::max();
}

WithReserve WithUpdate(const Environment& environment, const TensorMeta& input,
                       OptionalTensor weight, OptionalTensor bias,
                       OptionalTensor running_mean, OptionalTensor running_var,
                       Unused /*momentum*/, double eps) {
  if (bias != nullptr && TrainsWithCudnn(environment, input, weight,
                                         running_mean, running_var, eps)) {
    return CudnnBatchNorm(input, *weight, bias, running_mean, running_var,
                          /*training=*/true);
  }
  return AddReserve(BatchNorm(input, weight, bias, running_mean, running_var,
                              /*training=*/true));
}

// cuDNN only adds to the demands of ATen's kernel.
WithReserve WithUpdateOut(const Environment& environment,
                          const TensorMeta& input, OptionalTensor weight,
                          OptionalTensor bias, OptionalTensor running_mean,
                          OptionalTensor running_var, Unused momentum,
                          double eps, const TensorMeta& out,
                          const TensorMeta& save_mean,
                          const TensorMeta& save_invstd,
                          const TensorMeta& reserve) {
  TensorTriple written = BatchNormOut(
      input, weight, bias, running_mean, running_var,
      /*training=*/true, momentum, {}, out, save_mean, save_invstd);
  WithUpdate(environment, input, weight, bias, running_mean, running_var,
             momentum, eps);
  return std::tuple_cat(std::move(written), std::tuple(reserve));
}

// LibTorch calls the CPU's kernel directly, whatever the device.
WithReserve NoUpdate(const TensorMeta& input, OptionalTensor weight,
                     OptionalTensor bias, OptionalTensor running_mean,
                     OptionalTensor running_var) {
  FAUX_CHECK(!input.is_cuda(), "input must be on the CPU, not ", input.device);
  return AddReserve(CpuBatchNorm(input, weight, bias, running_mean, running_var,
                                 /*training=*/false));
}

TensorTriple ChosenBackward(const Environment& environment,
                            const TensorMeta& grad_out, const TensorMeta& input,
                            OptionalTensor weight, OptionalTensor running_mean,
                            OptionalTensor running_var,
                            OptionalTensor save_mean, OptionalTensor save_var,
                            bool update, double eps, Mask output_mask) {
  if (TrainsWithCudnn(environment, input, weight, running_mean, running_var,
                      eps)) {
    return CudnnBatchNormBackward(input, grad_out, *weight, {}, {}, save_mean,
                                  save_var);
  }
  return BatchNormBackward(grad_out, input, weight, running_mean, running_var,
                           save_mean, save_var, update, {}, output_mask);
}

FAUX_RULES(rules) {
  rules.Add({"native_batch_norm", "_native_batch_norm_legit"}, BatchNorm);
  rules.Add({"native_batch_norm.out", "_native_batch_norm_legit.out"},
            BatchNormOut);
  rules.Add("_native_batch_norm_legit.no_stats", NoStats);
  rules.Add("_native_batch_norm_legit.no_stats_out", NoStatsOut);
  rules.Add("native_batch_norm_backward", BatchNormBackward);
  rules.Add("batch_norm_update_stats", UpdateStats);
  rules.Add("cudnn_batch_norm", CudnnBatchNorm, {.estimated_result = 3});
  rules.Add("cudnn_batch_norm_backward", CudnnBatchNormBackward);
  rules.Add("_batch_norm_with_update", WithUpdate);
  rules.Add("_batch_norm_with_update.out", WithUpdateOut);
  rules.Add("_batch_norm_no_update", NoUpdate);
  rules.Add("batch_norm_backward", ChosenBackward);
}

}  // namespace
}  // namespace faux::internal
