// Connectionist temporal classification. log_probs is [time, batch, labels].

#include <algorithm>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/indexing.h"

namespace faux::internal {
namespace {

void CheckCtcInputs(const TensorMeta& log_probs, const TensorMeta& targets,
                    Size blank) {
  CheckKernelDtype(log_probs, kFullFloats);
  FAUX_CHECK(!log_probs.empty(), "log_probs must not be empty");
  CheckIndexDtype("targets", targets);
  CheckRank("log_probs", log_probs, 3);
  CheckRank("targets", targets, 1, 2);
  FAUX_CHECK(blank >= 0 && blank < log_probs.sizes[2], "blank ", blank,
             " is not among the ", log_probs.sizes[2], " labels");
}

void CheckLengthCount(const char* name, Size count,
                      const TensorMeta& log_probs) {
  FAUX_CHECK(count == log_probs.sizes[1], name, " has ", count,
             " entries for a batch of ", log_probs.sizes[1]);
}

// Returns the longest.
Size CheckLengths(const char* name, Sizes lengths, const TensorMeta& log_probs,
                  Size limit) {
  CheckLengthCount(name, std::ssize(lengths), log_probs);
  Size longest = 0;
  for (const Size length : lengths) {
    FAUX_CHECK(length >= 0 && length <= limit, name, " must lie from 0 to ",
               limit, ", but hold ", length);
    longest = Max(longest, length);
  }
  return longest;
}

void CheckLengthTensors(const TensorMeta& log_probs,
                        const TensorMeta& input_lengths,
                        const TensorMeta& target_lengths) {
  for (const TensorMeta* lengths : {&input_lengths, &target_lengths}) {
    FAUX_CHECK(IsIntegralOrBool(lengths->dtype) && lengths->dtype != kBool,
               "lengths must be integers, not ", DtypeName(lengths->dtype));
    CheckLengthCount("a tensor of lengths", lengths->numel(), log_probs);
  }
}

// Returns the losses and log_alpha.
TensorPair CtcLoss(const TensorMeta& log_probs, const TensorMeta& targets,
                   Sizes input_lengths, Sizes target_lengths, Size blank) {
  CheckCtcInputs(log_probs, targets, blank);
  const Size time = log_probs.sizes[0];
  const Size batch = log_probs.sizes[1];
  CheckLengths("input_lengths", input_lengths, log_probs, time);
  const Size longest = CheckLengths("target_lengths", target_lengths, log_probs,
                                    targets.sizes.back());
  Size total = 0;
  for (const Size length : target_lengths) total += length;
  const Size rows = targets.dim() == 1 ? total : batch;
  FAUX_CHECK(targets.sizes[0] == rows, "targets must have ", rows,
             " rows, but has sizes ", Sizes(targets.sizes));
  return {Empty({batch}, log_probs.options()),
          Empty({batch, time, 2 * longest + 1}, log_probs.options())};
}

TensorMeta CtcGradient(const TensorMeta& grad, const TensorMeta& log_probs,
                       const TensorMeta& targets,
                       const TensorMeta& neg_log_likelihood,
                       const TensorMeta& log_alpha, Size blank) {
  CheckKernelDtype(log_probs, kFullFloats);
  CheckMinRank("log_probs", log_probs, 3, ThrowIndexError);
  CheckCtcInputs(log_probs, targets, blank);
  CheckRank("log_alpha", log_alpha, 3);
  CheckSameDtype("log_alpha", log_alpha, "log_probs", log_probs);
  for (const TensorMeta* per_sample : {&grad, &neg_log_likelihood}) {
    CheckSizes("grad or neg_log_likelihood", *per_sample, log_probs.sizes[1]);
    CheckSameDtype("grad or neg_log_likelihood", *per_sample, "log_probs",
                   log_probs);
  }
  return Empty(log_probs.sizes, log_probs.options());
}

TensorMeta CtcBackward(const TensorMeta& grad, const TensorMeta& log_probs,
                       const TensorMeta& targets, Sizes input_lengths,
                       Sizes target_lengths,
                       const TensorMeta& neg_log_likelihood,
                       const TensorMeta& log_alpha, Size blank) {
  TensorMeta gradient = CtcGradient(grad, log_probs, targets,
                                    neg_log_likelihood, log_alpha, blank);
  CtcLoss(log_probs, targets, input_lengths, target_lengths, blank);
  return gradient;
}

TensorMeta CtcBackwardTensor(const TensorMeta& grad,
                             const TensorMeta& log_probs,
                             const TensorMeta& targets,
                             const TensorMeta& input_lengths,
                             const TensorMeta& target_lengths,
                             const TensorMeta& neg_log_likelihood,
                             const TensorMeta& log_alpha, Size blank) {
  TensorMeta gradient = CtcGradient(grad, log_probs, targets,
                                    neg_log_likelihood, log_alpha, blank);
  CheckLengthTensors(log_probs, input_lengths, target_lengths);
  return gradient;
}

void CheckAnyOnCuda(const TensorMeta& log_probs, const TensorMeta& targets) {
  FAUX_CHECK_IMPLEMENTED(log_probs.is_cuda() || targets.is_cuda(),
                         "only CUDA has this kernel");
}

bool SuitsCudnn(const TensorMeta& log_probs, const TensorMeta& targets,
                Size blank) {
  return log_probs.is_cuda() && log_probs.dtype == kFloat &&
         log_probs.dim() == 3 && targets.dtype == kInt && targets.dim() == 1 &&
         targets.is_contiguous() && blank == 0;
}

bool HasCudnn(const Environment& environment) {
  return environment.cudnn_enabled && environment.cuda.cudnn_version > 0;
}

bool UseCudnn(const Environment& environment, const TensorMeta& log_probs,
              const TensorMeta& targets, Sizes input_lengths,
              Sizes target_lengths, Size blank) {
  constexpr int64_t kLongestTarget = 255;
  CheckAnyOnCuda(log_probs, targets);
  if (!HasCudnn(environment) || !SuitsCudnn(log_probs, targets, blank) ||
      targets.is_cuda()) {
    return false;
  }
  const Size time = log_probs.sizes[0];
  return std::ranges::all_of(input_lengths,
                             [&](Size length) { return length == time; }) &&
         std::ranges::all_of(target_lengths, [&](Size length) {
           return length <= kLongestTarget && length <= time;
         });
}

bool UseCudnnTensor(const Environment& environment, const TensorMeta& log_probs,
                    const TensorMeta& targets, const TensorMeta& input_lengths,
                    const TensorMeta& target_lengths, Size blank) {
  if (!input_lengths.is_cuda() && !target_lengths.is_cuda()) {
    CheckAnyOnCuda(log_probs, targets);
  }
  if (HasCudnn(environment) && SuitsCudnn(log_probs, targets, blank) &&
      input_lengths.dtype == kInt && target_lengths.dtype == kInt) {
    ThrowDataDependent({"the choice of cuDNN depends on the lengths' values"});
  }
  return false;
}

// MIOpen is for AMD's devices.
bool UseMiopen(const TensorMeta& log_probs, const TensorMeta& targets) {
  CheckAnyOnCuda(log_probs, targets);
  return false;
}

// Returns the losses and their gradient.
TensorPair CudnnResults(const TensorMeta& log_probs, const TensorMeta& targets,
                        Size input_count, Size target_count, Size blank) {
  CheckAnyOnCuda(log_probs, targets);
  FAUX_CHECK(SuitsCudnn(log_probs, targets, blank),
             "cuDNN needs 3-dim float32 log_probs on CUDA, a contiguous int32 "
             "vector of targets, and blank 0");
  for (int64_t dim = 0; dim < log_probs.dim(); ++dim) {
    FAUX_CHECK(log_probs.strides[dim] != 0 || log_probs.sizes[dim] == 1,
               "cuDNN does not take the broadcast log_probs ", log_probs);
  }
  CheckLengthCount("input_lengths", input_count, log_probs);
  CheckLengthCount("target_lengths", target_count, log_probs);
  return {Empty({log_probs.sizes[1]}, log_probs.options()),
          Empty(log_probs.sizes, log_probs.options())};
}

TensorPair CudnnCtcLoss(const TensorMeta& log_probs, const TensorMeta& targets,
                        Sizes input_lengths, Sizes target_lengths, Size blank) {
  CheckSameDevice("targets", targets, c10::kCPU);
  return CudnnResults(log_probs, targets, std::ssize(input_lengths),
                      std::ssize(target_lengths), blank);
}

TensorPair CudnnCtcLossTensor(const TensorMeta& log_probs,
                              const TensorMeta& targets,
                              const TensorMeta& input_lengths,
                              const TensorMeta& target_lengths, Size blank) {
  CheckDtype("input_lengths", input_lengths, kInt);
  CheckDtype("target_lengths", target_lengths, kInt);
  return CudnnResults(log_probs, targets, SizeOrOne(input_lengths, 0),
                      SizeOrOne(target_lengths, 0), blank);
}

FAUX_RULES(rules) {
  constexpr Traits kOwnDevices = {.devices = Devices::kCheckedByRule};
  rules.Add("_ctc_loss", CtcLoss);
  // The longest target sets the size of log_alpha.
  rules.ReadsData({"_ctc_loss.Tensor"});
  rules.Add("_ctc_loss_backward", CtcBackward);
  rules.Add("_ctc_loss_backward.Tensor", CtcBackwardTensor);
  rules.Add("_use_cudnn_ctc_loss", UseCudnn, kOwnDevices);
  rules.Add("_use_cudnn_ctc_loss.Tensor", UseCudnnTensor, kOwnDevices);
  rules.Add({"_use_miopen_ctc_loss", "_use_miopen_ctc_loss.Tensor"}, UseMiopen,
            kOwnDevices);
  rules.Add("_cudnn_ctc_loss", CudnnCtcLoss, kOwnDevices);
  rules.Add("_cudnn_ctc_loss.Tensor", CudnnCtcLossTensor, kOwnDevices);
  rules.Replace({"_ctc_loss.Tensor"}, Substitute::kCtcKernel);
  rules.Replace({"ctc_loss.Tensor"}, Substitute::kCtcLoss);
  rules.Replace({"_use_cudnn_ctc_loss.Tensor"}, Substitute::kUseCudnnForCtc);
}

}  // namespace
}  // namespace faux::internal
