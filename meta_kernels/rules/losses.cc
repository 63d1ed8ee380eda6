// Losses that compare element by element. Most kernels reduce by shrinking the
// tensor of the elements' losses, so the result keeps that large storage.

#include "meta_kernels/rules/losses.h"

#include <utility>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

constexpr Traits kSameDtypeIterator = {.devices = Devices::kCheckedByRule,
                                       .overlap = Overlap::kPartlyWithInputs};

bool Reduces(int64_t reduction) {
  return reduction == kMeanLoss || reduction == kSummedLoss;
}

TensorMeta Shrunk(TensorMeta losses, int64_t reduction) {
  if (!Reduces(reduction)) return losses;
  return Resized(std::move(losses), {});
}

// The result of an out= kernel that was handed a new tensor.
TensorMeta AsNew(TensorMeta written) {
  written.same_tensor = false;
  return written;
}

TensorMeta Differences(const TensorMeta& self, const TensorMeta& target) {
  TensorMeta losses = Elementwise({&self, &target});
  CheckKernelDtype(losses, kFloating);
  return losses;
}

void CheckReduction(int64_t reduction) {
  FAUX_CHECK(reduction == kUnreducedLoss || Reduces(reduction),
             "reduction must be 0, 1 or 2, not ", reduction);
}

TensorMeta MseLoss(const TensorMeta& self, const TensorMeta& target,
                   int64_t reduction) {
  CheckReduction(reduction);
  TensorMeta losses = Differences(self, target);
  if (release::kLossesReduceIntoNew && Reduces(reduction)) {
    return Empty({}, losses.options());
  }
  return Shrunk(std::move(losses), reduction);
}

TensorMeta MseLossOut(const TensorMeta& self, const TensorMeta& target,
                      int64_t reduction, const TensorMeta& out) {
  CheckReduction(reduction);
  const TensorMeta written = release::kLossesReduceIntoNew
                                 ? MseLoss(self, target, reduction)
                                 : Differences(self, target);
  return Shrunk(WriteOut(out, written, kIteratorTraits), reduction);
}

// Unlike most iterators' kernels, this one takes no CPU scalar on CUDA.
void CheckSmoothL1(const TensorMeta& self, const TensorMeta& target,
                   double beta) {
  FAUX_CHECK(beta >= 0, "beta must not be negative, but is ", beta);
  if (!Differences(self, target).empty()) {
    CheckSameDevice("target", target, self.device);
  }
}

TensorMeta SmoothL1Loss(const TensorMeta& self, const TensorMeta& target,
                        int64_t reduction, double beta) {
  CheckSmoothL1(self, target, beta);
  return MseLoss(self, target, reduction);
}

TensorMeta SmoothL1LossOut(const TensorMeta& self, const TensorMeta& target,
                           int64_t reduction, double beta,
                           const TensorMeta& out) {
  TensorMeta written = MseLossOut(self, target, reduction, out);
  CheckSmoothL1(self, target, beta);
  return written;
}

TensorMeta HuberLossOut(const TensorMeta& self, const TensorMeta& target,
                        int64_t reduction, double delta,
                        const TensorMeta& out) {
  FAUX_CHECK(delta > 0, "delta must be positive, not ", delta);
  const TensorMeta losses = Elementwise({&self, &target});
  TensorMeta written = WriteOut(out, losses, kIteratorTraits);
  CheckKernelDtype(losses, kFloating);
  return reduction == kUnreducedLoss ? written : Resized(written, {});
}

TensorMeta HuberLoss(const TensorMeta& self, const TensorMeta& target,
                     int64_t reduction, double delta) {
  TensorMeta losses =
      AsNew(HuberLossOut(self, target, kUnreducedLoss, delta, EmptyLike(self)));
  return Reduces(reduction) ? Empty({}, losses.options()) : losses;
}

// For a kernel whose operands must agree in dtype.
TensorMeta Unpromoted(Operands operands, const TensorMeta& out,
                      KernelDtypes dtypes) {
  for (const TensorMeta* operand : operands) {
    CheckSameDtype("an input", *operand, "the result", out);
    CheckSameDevice("an input", *operand, out.device);
  }
  TensorMeta written =
      WriteOut(out, Elementwise(operands, out.dtype), kSameDtypeIterator);
  CheckKernelDtype(written, dtypes);
  return written;
}

TensorMeta Promoted(Operands operands, const TensorMeta& out,
                    KernelDtypes dtypes) {
  const TensorMeta result = Elementwise(operands);
  TensorMeta written = WriteOut(out, result, kIteratorTraits);
  CheckKernelDtype(result, dtypes);
  return written;
}

void CheckMeanGradientFits(const TensorMeta& self, int64_t reduction,
                           Dtype dtype) {
  FAUX_CHECK(
      reduction != kMeanLoss || !self.empty() || !IsIntegralOrBool(dtype),
      "the gradient of a mean over no elements has no value in ",
      DtypeName(dtype));
}

TensorMeta MseBackwardOut(const TensorMeta& grad_output, const TensorMeta& self,
                          const TensorMeta& target, int64_t reduction,
                          const TensorMeta& grad_input) {
  CheckMeanGradientFits(self, reduction, grad_input.dtype);
  return (release::kMseBackwardPromotes ? Promoted : Unpromoted)(
      {&self, &target, &grad_output}, grad_input,
      {/*cpu=*/kReal, /*cuda=*/kFloating});
}

TensorMeta MseBackward(const TensorMeta& grad_output, const TensorMeta& self,
                       const TensorMeta& target, int64_t reduction) {
  return AsNew(MseBackwardOut(grad_output, self, target, reduction,
                              Empty(self.sizes, self.options())));
}

TensorMeta HuberBackwardOut(const TensorMeta& grad_output,
                            const TensorMeta& self, const TensorMeta& target,
                            Unused /*reduction*/, Unused /*delta*/,
                            const TensorMeta& grad_input) {
  return (release::kHuberBackwardPromotes ? Promoted : Unpromoted)(
      {&self, &target, &grad_output}, grad_input, kFloating);
}

TensorMeta SmoothL1BackwardOut(const TensorMeta& grad_output,
                               const TensorMeta& self, const TensorMeta& target,
                               int64_t reduction, Unused /*beta*/,
                               const TensorMeta& grad_input) {
  if (!self.is_cuda()) {
    CheckMeanGradientFits(self, reduction,
                          ResultType({&self, &target, &grad_output}));
  }
  return Promoted({&self, &target, &grad_output}, grad_input, kReal);
}

TensorMeta Squeezed(const TensorMeta& tensor) {
  DimVector dims;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) dims.push_back(dim);
  return Squeeze(tensor, dims);
}

// The kernel iterates over squeezed views, so resizing reaches only the
// storage.
TensorMeta CrossEntropyTerms(Operands operands, OptionalTensor weight,
                             TensorMeta out) {
  c10::SmallVector<TensorMeta, 3> views;
  c10::SmallVector<const TensorMeta*, 3> squeezed;
  for (const TensorMeta* operand : operands)
    views.push_back(Squeezed(*operand));
  for (const TensorMeta& view : views) squeezed.push_back(&view);
  out.storage = Unpromoted(squeezed, Squeezed(out), kFloating).storage;
  if (weight != nullptr) {
    WriteInPlace(out, Elementwise({&out, weight}), kIteratorTraits);
  }
  return out;
}

TensorMeta CrossEntropyOut(const TensorMeta& self, const TensorMeta& target,
                           OptionalTensor weight, int64_t reduction,
                           const TensorMeta& out) {
  return Shrunk(CrossEntropyTerms({&self, &target}, weight, out), reduction);
}

TensorMeta CrossEntropy(const TensorMeta& self, const TensorMeta& target,
                        OptionalTensor weight, int64_t reduction) {
  return CrossEntropyOut(self, target, weight, reduction, EmptyLike(self));
}

TensorMeta CrossEntropyBackwardOut(const TensorMeta& grad_output,
                                   const TensorMeta& self,
                                   const TensorMeta& target,
                                   OptionalTensor weight, Unused /*reduction*/,
                                   const TensorMeta& grad_input) {
  if (!self.is_cuda()) {
    return CrossEntropyTerms({&grad_output, &self, &target}, weight,
                             grad_input);
  }
  CheckExpandsTo("grad_output", grad_output, self.sizes);
  TensorMeta written =
      Unpromoted({&self, &target, &grad_output}, grad_input, kFloating);
  if (weight != nullptr) {
    WriteInPlace(written, Elementwise({&written, weight}), kIteratorTraits);
  }
  return AsNew(std::move(written));
}

TensorMeta CrossEntropyBackward(const TensorMeta& grad_output,
                                const TensorMeta& self,
                                const TensorMeta& target,
                                OptionalTensor weight) {
  return CrossEntropyBackwardOut(grad_output, self, target, weight, {},
                                 EmptyLike(self));
}

FAUX_RULES(rules) {
  constexpr Traits kOwnDevices = {.devices = Devices::kCheckedByRule};
  rules.Add("mse_loss", MseLoss);
  rules.Add("mse_loss.out", MseLossOut);
  rules.Add("mse_loss_backward", MseBackward);
  rules.Add("mse_loss_backward.grad_input", MseBackwardOut);
  rules.Add("smooth_l1_loss", SmoothL1Loss, kOwnDevices);
  rules.Add("smooth_l1_loss.out", SmoothL1LossOut, kOwnDevices);
  rules.Add("smooth_l1_loss_backward.grad_input", SmoothL1BackwardOut);
  rules.Add("huber_loss", HuberLoss);
  rules.Add("huber_loss.out", HuberLossOut);
  rules.Add("huber_loss_backward.out", HuberBackwardOut);
  rules.Add("binary_cross_entropy", CrossEntropy, kOwnDevices);
  rules.Add("binary_cross_entropy.out", CrossEntropyOut, kOwnDevices);
  rules.Add("binary_cross_entropy_backward", CrossEntropyBackward);
  rules.Add("binary_cross_entropy_backward.grad_input",
            CrossEntropyBackwardOut);
}

}  // namespace
}  // namespace faux::internal
