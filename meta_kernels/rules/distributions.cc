// Samples whose parameters are tensors, their gradients, and dropout.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/pointwise.h"

namespace faux::internal {
namespace {

constexpr KernelDtypes kHalvesOnCuda = {/*cpu=*/kFullFloats,
                                        /*cuda=*/kFloating};

TensorMeta Drawn(Operands parameters, KernelDtypes dtypes) {
  const TensorMeta& first = *parameters.front();
  for (const TensorMeta* parameter : parameters) {
    CheckSameDtype("a parameter", *parameter, "the first", first);
  }
  TensorMeta result = IterateIntoNew(Empty(first.sizes, first.options()),
                                     Elementwise(parameters, first.dtype));
  CheckKernelDtype(result, dtypes);
  return result;
}

TensorMeta Poisson(const TensorMeta& self) { return Drawn({&self}, kFloating); }

TensorMeta Gamma(const TensorMeta& self) {
  return Drawn({&self}, kHalvesOnCuda);
}

TensorMeta GammaGradient(const TensorMeta& self, const TensorMeta& output) {
  return Drawn({&self, &output}, kHalvesOnCuda);
}

TensorMeta DirichletGradient(const TensorMeta& x, const TensorMeta& alpha,
                             const TensorMeta& total) {
  return Drawn({&x, &alpha, &total}, kFullFloats);
}

TensorMeta Binomial(const TensorMeta& count, const TensorMeta& prob) {
  FAUX_CHECK_VALUE(
      count.is_cuda() || (count.is_floating() && prob.is_floating()),
      "count and prob must be floating-point, not ", DtypeName(count.dtype),
      " and ", DtypeName(prob.dtype));
  return Drawn({&count, &prob}, kHalvesOnCuda);
}

TensorMeta Multinomial(const TensorMeta& self, Size num_samples,
                       bool replacement) {
  // Kernels count the categories in float32.
  constexpr int64_t kMostCategories = int64_t{1} << 24;
  CheckRank("self", self, 1, 2);
  FAUX_CHECK(self.is_floating(), "self must be floating-point, not ",
             DtypeName(self.dtype));
  const Size categories = self.size(-1);
  FAUX_CHECK(num_samples > 0, "num_samples must be positive, not ",
             num_samples);
  FAUX_CHECK(replacement || num_samples <= categories, "cannot draw ",
             num_samples, " of ", categories, " without replacement");
  FAUX_CHECK(categories <= kMostCategories, categories,
             " categories are above the limit of ", kMostCategories);
  TensorMeta result =
      Empty(Concat(self.sizes_but_last(1), {num_samples}), self.options(kLong));
  if (!result.empty()) {
    FAUX_CHECK(categories > 0, "self has no categories to draw from");
    CheckKernelDtype(self, kFloating);
  }
  return result;
}

TensorMeta MultinomialOut(const TensorMeta& self, Size num_samples,
                          bool replacement, Unused /*generator*/,
                          const TensorMeta& out) {
  TensorMeta written = WriteOut(
      out, Multinomial(self, num_samples, replacement), kResizeOutputTraits);
  // To draw several with replacement, CUDA resizes a vector to a row and back.
  if (self.is_cuda() && self.dim() == 1 && replacement && num_samples > 1) {
    return Resized(written, {num_samples}, MemoryFormat::Contiguous);
  }
  return written;
}

TensorPair WithMask(const TensorMeta& input, Dtype mask) {
  return {EmptyLike(input), EmptyLike(input, input.options(mask))};
}

TensorMeta Scaled(const TensorMeta& tensor) {
  const TensorMeta scale = WrappedNumber(1.0);
  return Elementwise({&tensor, &scale});
}

TensorPair DropoutOnCpu(const TensorMeta& input, double p, bool train) {
  if (input.empty()) return {Itself(input), EmptyLike(input)};
  if (!train) return WithMask(input, kBool);
  FAUX_CHECK(p >= 0 && p <= 1, "p must lie between 0 and 1, not ", p);
  const TensorMeta mask = EmptyLike(input, input.options(kBool));
  const TensorMeta output = Elementwise({&input, &mask});
  FAUX_CHECK(!IsIntegralOrBool(output.dtype),
             "input cannot be scaled, as it is ", DtypeName(input.dtype));
  return {output, mask};
}

TensorPair Dropout(const TensorMeta& input, double p,
                   std::optional<bool> train) {
  if (!input.is_cuda()) return DropoutOnCpu(input, p, train.value_or(true));
  if (train.value_or(true) && p != 1 && !input.empty()) {
    CheckKernelDtype(input, kFloating);
  }
  return WithMask(input, kBool);
}

TensorPair FusedDropout(const TensorMeta& self) {
  CheckKernelDevice(self.device, c10::kCUDA);
  if (!self.empty()) CheckKernelDtype(self, kFloating);
  return WithMask(self, kByte);
}

TensorMeta ScaleOnCuda(const TensorMeta& self, const TensorMeta& mask,
                       Dtype mask_dtype) {
  CheckKernelDevice(self.device, c10::kCUDA);
  CheckSameDevice("mask", mask, self.device);
  CheckDtype("mask", mask, mask_dtype);
  CheckKernelDtype(self, kFloating);
  return IterateIntoNew(EmptyLike(self, self.suggest_memory_format()),
                        Elementwise({&self, &mask}, self.dtype));
}

TensorMeta MaskedScale(const TensorMeta& self, const TensorMeta& mask) {
  return ScaleOnCuda(self, mask, kByte);
}

TensorMeta DropoutBackward(const TensorMeta& grad_output,
                           const TensorMeta& mask) {
  if (grad_output.is_cuda()) return ScaleOnCuda(grad_output, mask, kBool);
  return Scaled(Elementwise({&grad_output, &mask}));
}

FAUX_RULES(rules) {
  rules.Add("poisson", Poisson);
  rules.Add("binomial", Binomial);
  rules.Add({"_standard_gamma", "_sample_dirichlet"}, Gamma);
  rules.Add("_standard_gamma_grad", GammaGradient);
  rules.Add("_dirichlet_grad", DirichletGradient);
  rules.Add("multinomial", Multinomial);
  rules.Add("multinomial.out", MultinomialOut);
  rules.Add("native_dropout", Dropout);
  rules.Add("native_dropout_backward", DropoutBackward);
  rules.Add("_fused_dropout", FusedDropout);
  rules.Add("_masked_scale", MaskedScale);
}

}  // namespace
}  // namespace faux::internal
