// Losses whose targets are class numbers.

#include <limits>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/losses.h"

namespace faux::internal {
namespace {

void CheckClassWeight(OptionalTensor weight, Size classes, bool vector_only) {
  FAUX_CHECK(weight == nullptr || (weight->numel() == classes &&
                                   (!vector_only || weight->dim() <= 1)),
             "weight must have one element for each of the ", classes,
             " classes, but has sizes ", Sizes(weight->sizes));
}

// Checks what the kernel reads as the input's dtype.
void CheckLossDtypes(const TensorMeta& self, KernelDtypes dtypes,
                     std::initializer_list<OptionalTensor> others) {
  CheckKernelDtype(self, dtypes);
  for (const OptionalTensor other : others) {
    if (other != nullptr) CheckSameDtype("an argument", *other, "self", self);
  }
}

// A kernel notices the dtype of an out tensor only if it writes to it directly.
Traits OutTraits(bool written_directly) {
  return {.out_dtype = written_directly ? OutDtype::kSame : OutDtype::kAny};
}

// Without targets CUDA runs no kernel, and fills the mean with NaN.
void CheckEmptyLossFits(const TensorMeta& self, int64_t reduction) {
  if (reduction != kMeanLoss) return;
  CheckScalarFits("the mean of no losses",
                  std::numeric_limits<double>::quiet_NaN(), self.dtype);
}

void CheckNllRanks(const TensorMeta& self, const TensorMeta& target) {
  CheckRank("self", self, 1, 2);
  CheckRank("target", target, 0, 1);
}

void CheckTargetPerRow(const TensorMeta& self, const TensorMeta& target) {
  FAUX_CHECK(self.sizes[0] == target.size(0), "self has ", self.sizes[0],
             " rows but target has ", target.size(0));
}

void CheckNllTarget(const TensorMeta& target) {
  FAUX_CHECK_IMPLEMENTED(!target.is_cuda() || (kLong | kByte).has(target.dtype),
                         "not implemented for a target of ",
                         DtypeName(target.dtype));
  if (target.dtype != kByte) CheckDtype("target", target, kLong);
}

void CheckTargetUpFront(const TensorMeta& target) {
  if (release::kNllChecksEmptyTargets && target.dtype != kByte) {
    CheckDtype("target", target, kLong);
  }
}

TensorPair NllLoss(const TensorMeta& self, const TensorMeta& target,
                   OptionalTensor weight, int64_t reduction) {
  CheckNllRanks(self, target);
  CheckTargetUpFront(target);
  if (self.dim() == 2) CheckTargetPerRow(self, target);
  FAUX_CHECK_VALUE(self.dim() == 2 || target.numel() == 1,
                   "a vector takes one target, not ", target.numel());
  CheckClassWeight(weight, self.sizes.back(), /*vector_only=*/true);
  const bool per_row = reduction == kUnreducedLoss && self.dim() == 2;
  if (self.is_cuda() && weight != nullptr) {
    CheckSameDtype("weight", *weight, "self", self);
  }
  if (self.is_cuda() && target.empty()) {
    CheckEmptyLossFits(self, reduction);
  } else {
    CheckLossDtypes(self, kFloating, {weight});
    if (per_row || !target.empty()) CheckNllTarget(target);
  }
  return {Empty(per_row ? Sizes(target.sizes) : Sizes(), self.options()),
          Empty({}, self.options())};
}

TensorMeta NllLossBackward(const TensorMeta& grad_output,
                           const TensorMeta& self, const TensorMeta& target,
                           OptionalTensor weight, int64_t reduction,
                           Unused /*ignore_index*/,
                           const TensorMeta& total_weight) {
  CheckNllRanks(self, target);
  if (self.dim() == 2 || target.dim() == 1) CheckTargetPerRow(self, target);
  CheckOneElement("total_weight", total_weight);
  CheckClassWeight(weight, self.sizes.back(), /*vector_only=*/false);
  const bool per_row = reduction == kUnreducedLoss && self.dim() == 2;
  if (per_row) {
    CheckMinRank("grad_output", grad_output, 1, ThrowIndexError);
    CheckSizes("grad_output", grad_output, target.sizes);
  } else {
    CheckRank("grad_output", grad_output, 0, 1);
    CheckOneElement("grad_output", grad_output);
  }
  if (!self.is_cuda() || !per_row || !target.empty()) {
    CheckLossDtypes(self, kFloating,
                    {&grad_output, weight, per_row ? nullptr : &total_weight});
    CheckNllTarget(target);
  }
  return Empty(self.sizes, self.options());
}

void CheckSpatialSizes(const TensorMeta& self, const TensorMeta& target,
                       OptionalTensor weight) {
  CheckRank("self", self, 4);
  CheckSizes("target", target, {self.sizes[0], self.sizes[2], self.sizes[3]});
  CheckClassWeight(weight, self.sizes[1], /*vector_only=*/false);
}

TensorPair NllLoss2d(const TensorMeta& self, const TensorMeta& target,
                     OptionalTensor weight, int64_t reduction) {
  CheckSpatialSizes(self, target, weight);
  if (!self.is_cuda()) CheckTargetUpFront(target);
  const bool unreduced = reduction == kUnreducedLoss;
  if (self.is_cuda() && target.empty()) {
    CheckEmptyLossFits(self, reduction);
  } else {
    CheckLossDtypes(self, kFloating, {weight});
    if (unreduced || !target.empty()) CheckDtype("target", target, kLong);
  }
  return {Empty(unreduced ? Sizes(target.sizes) : Sizes(), self.options()),
          Empty({}, self.options())};
}

TensorPair NllLoss2dOut(const TensorMeta& self, const TensorMeta& target,
                        OptionalTensor weight, int64_t reduction,
                        Unused /*ignore_index*/, const TensorMeta& output,
                        const TensorMeta& total_weight) {
  const auto [loss, total] = NllLoss2d(self, target, weight, reduction);
  const bool runs_kernel = !self.is_cuda() || !target.empty();
  if (!runs_kernel) CheckEmptyLossFits(output, reduction);
  const Traits traits = OutTraits(runs_kernel);
  return {WriteOut(output, loss, traits),
          WriteOut(total_weight, total, traits)};
}

TensorMeta NllLoss2dBackwardOut(const TensorMeta& grad_output,
                                const TensorMeta& self,
                                const TensorMeta& target, OptionalTensor weight,
                                int64_t reduction, Unused /*ignore_index*/,
                                const TensorMeta& total_weight,
                                const TensorMeta& grad_input) {
  CheckSpatialSizes(self, target, weight);
  TensorMeta result = Resized(grad_input, self.sizes);
  CheckContiguous("the gradient", result);
  CheckOneElement("total_weight", total_weight);
  const bool unreduced = reduction == kUnreducedLoss;
  if (unreduced) {
    CheckSizes("grad_output", grad_output, target.sizes);
  } else {
    CheckOneElement("grad_output", grad_output);
  }
  if (!self.is_cuda() || !target.empty()) {
    CheckLossDtypes(
        self, kFloating,
        {&grad_output, weight, &result, unreduced ? nullptr : &total_weight});
    CheckDtype("target", target, kLong);
  }
  return result;
}

TensorMeta NllLoss2dBackward(const TensorMeta& grad_output,
                             const TensorMeta& self, const TensorMeta& target,
                             OptionalTensor weight, int64_t reduction,
                             Unused ignore_index,
                             const TensorMeta& total_weight) {
  return NllLoss2dBackwardOut(grad_output, self, target, weight, reduction,
                              ignore_index, total_weight, EmptyLike(self));
}

constexpr KernelDtypes kMarginDtypes = {kFullFloats, kFloating};

// The input of a margin loss, as a matrix.
struct Scores {
  explicit Scores(const TensorMeta& self)
      : rows(self.dim() == 2 ? self.sizes[0] : 1),
        classes(self.dim() == 0 ? 1 : self.sizes.back()) {
    FAUX_CHECK(self.dim() <= 2 && classes != 0,
               "self must be a vector or matrix with classes, but has sizes ",
               Sizes(self.sizes));
  }

  Size rows;
  Size classes;
};

void CheckMarginDtypes(const TensorMeta& self, const TensorMeta& target,
                       std::initializer_list<OptionalTensor> others) {
  if (self.empty()) return;
  CheckLossDtypes(self, kMarginDtypes, others);
  CheckDtype("target", target, kLong);
}

TensorMeta MultiMargin(const TensorMeta& self, const TensorMeta& target,
                       const Scalar& p, const Scalar& margin,
                       OptionalTensor weight, int64_t reduction) {
  FAUX_CHECK(p.toLong() == 1 || p.toLong() == 2, "p must be 1 or 2, not ",
             p.toLong());
  const Scores scores(self);
  FAUX_CHECK(target.dim() <= 1 && target.numel() == scores.rows,
             "target must be a vector of ", scores.rows, ", but has sizes ",
             Sizes(target.sizes));
  CheckClassWeight(weight, scores.classes, /*vector_only=*/true);
  CheckMarginDtypes(self, target, {weight});
  if (!self.empty()) CheckScalarFits("margin", margin, self.dtype);
  return Empty(reduction == kUnreducedLoss ? Sizes(target.sizes) : Sizes(),
               self.options());
}

// CUDA reduces the losses of a matrix with sum, which casts.
TensorMeta WriteMarginLoss(const TensorMeta& out, const TensorMeta& loss,
                           const TensorMeta& self, int64_t reduction) {
  const bool summed =
      self.is_cuda() && self.dim() == 2 && reduction != kUnreducedLoss;
  return WriteOut(out, loss, OutTraits(!self.empty() && !summed));
}

// For an out tensor with an element for each score.
TensorMeta WritePerScore(const char* name, const TensorMeta& out,
                         const TensorMeta& result) {
  TensorMeta written = WriteOut(out, result, OutTraits(!result.empty()));
  if (!written.is_cuda()) CheckContiguous(name, written);
  return written;
}

TensorMeta MultiMarginOut(const TensorMeta& self, const TensorMeta& target,
                          const Scalar& p, const Scalar& margin,
                          OptionalTensor weight, int64_t reduction,
                          const TensorMeta& out) {
  return WriteMarginLoss(
      out, MultiMargin(self, target, p, margin, weight, reduction), self,
      reduction);
}

void CheckMarginGradient(const TensorMeta& grad_output,
                         const TensorMeta& loss) {
  FAUX_CHECK(grad_output.numel() >= loss.numel(), "grad_output has sizes ",
             Sizes(grad_output.sizes), " but the loss has ", Sizes(loss.sizes));
}

TensorMeta MultiMarginBackward(const TensorMeta& grad_output,
                               const TensorMeta& self, const TensorMeta& target,
                               const Scalar& p, const Scalar& margin,
                               OptionalTensor weight, int64_t reduction) {
  CheckMarginGradient(grad_output,
                      MultiMargin(self, target, p, margin, weight, reduction));
  CheckMarginDtypes(self, target, {&grad_output});
  if (reduction == kUnreducedLoss && !self.is_cuda() && !self.empty()) {
    CheckRank("grad_output", grad_output, 0, 1);
  }
  return Empty(self.sizes, self.options());
}

TensorMeta MultiMarginBackwardOut(const TensorMeta& grad_output,
                                  const TensorMeta& self,
                                  const TensorMeta& target, const Scalar& p,
                                  const Scalar& margin, OptionalTensor weight,
                                  int64_t reduction,
                                  const TensorMeta& grad_input) {
  return WritePerScore("grad_input", grad_input,
                       MultiMarginBackward(grad_output, self, target, p, margin,
                                           weight, reduction));
}

TensorPair MultilabelMargin(const TensorMeta& self, const TensorMeta& target,
                            int64_t reduction) {
  const Scores scores(self);
  FAUX_CHECK(self.dim() == 2
                 ? target.sizes == self.sizes
                 : target.dim() <= 1 && target.numel() == scores.classes,
             "target has sizes ", Sizes(target.sizes), " but self has ",
             Sizes(self.sizes));
  CheckMarginDtypes(self, target, {});
  if (self.is_cuda() && self.empty()) {
    return {Empty({0}, self.options()), Empty({0}, self.options())};
  }
  const bool per_row = reduction == kUnreducedLoss && self.dim() == 2;
  return {Empty(per_row ? Sizes(scores.rows) : Sizes(), self.options()),
          Empty(target.sizes, self.options())};
}

TensorPair MultilabelMarginOut(const TensorMeta& self, const TensorMeta& target,
                               int64_t reduction, const TensorMeta& output,
                               const TensorMeta& is_target) {
  const auto [loss, flags] = MultilabelMargin(self, target, reduction);
  if (self.is_cuda() && self.empty()) return {output, is_target};
  return {WriteMarginLoss(output, loss, self, reduction),
          WritePerScore("is_target", is_target, flags)};
}

TensorMeta MultilabelMarginBackward(const TensorMeta& grad_output,
                                    const TensorMeta& self,
                                    const TensorMeta& target, int64_t reduction,
                                    const TensorMeta& is_target) {
  const TensorMeta loss =
      std::get<0>(MultilabelMargin(self, target, reduction));
  if (!self.empty() || !self.is_cuda()) {
    CheckSizes("is_target", is_target, target.sizes);
  }
  if (!self.empty()) {
    CheckMarginGradient(grad_output, loss);
    // The CPU looks for its least and greatest values.
    CheckKernelDtype(is_target, {/*cpu=*/kReal | kBool, /*cuda=*/kAnyDtype});
    CheckMarginDtypes(self, target, {&grad_output, &is_target});
    if (reduction == kUnreducedLoss && !self.is_cuda() &&
        grad_output.dim() > 0) {
      CheckSizes("grad_output", grad_output, loss.numel());
    }
  }
  return Empty(self.sizes, self.options());
}

TensorMeta MultilabelMarginBackwardOut(const TensorMeta& grad_output,
                                       const TensorMeta& self,
                                       const TensorMeta& target,
                                       int64_t reduction,
                                       const TensorMeta& is_target,
                                       const TensorMeta& grad_input) {
  return WritePerScore("grad_input", grad_input,
                       MultilabelMarginBackward(grad_output, self, target,
                                                reduction, is_target));
}

FAUX_RULES(rules) {
  rules.Add("nll_loss_forward", NllLoss);
  rules.Add("nll_loss_backward", NllLossBackward);
  rules.Add("nll_loss2d_forward", NllLoss2d);
  rules.Add("nll_loss2d_forward.output", NllLoss2dOut);
  rules.Add("nll_loss2d_backward", NllLoss2dBackward);
  rules.Add("nll_loss2d_backward.grad_input", NllLoss2dBackwardOut);
  rules.Add("multi_margin_loss", MultiMargin);
  rules.Add("multi_margin_loss.out", MultiMarginOut);
  rules.Add("multi_margin_loss_backward", MultiMarginBackward);
  rules.Add("multi_margin_loss_backward.grad_input", MultiMarginBackwardOut);
  rules.Add("multilabel_margin_loss_forward", MultilabelMargin);
  rules.Add("multilabel_margin_loss_forward.output", MultilabelMarginOut);
  rules.Add("multilabel_margin_loss_backward", MultilabelMarginBackward);
  rules.Add("multilabel_margin_loss_backward.grad_input",
            MultilabelMarginBackwardOut);

  rules.Temporaries({"nll_loss_forward"}, ContiguousCopies<0>);
  rules.Replace({"cross_entropy_loss"}, Substitute::kCrossEntropy);
}

}  // namespace
}  // namespace faux::internal
