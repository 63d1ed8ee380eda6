// Pooling whose output size is given: adaptive, fractional, and unpooling.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/spatial.h"

namespace faux::internal {
namespace {

// Only the 2-d kernels have a channels-last form.
MemoryFormat AdaptiveFormat(int64_t rank, const TensorMeta& self) {
  return rank == 2 ? self.suggest_memory_format() : MemoryFormat::Contiguous;
}

// Unlike CheckImages, this lets a single image have no channels.
void CheckAdaptiveInput(const char* name, const TensorMeta& tensor,
                        int64_t rank) {
  CheckRank(name, tensor, rank + 1, rank + 2);
  FAUX_CHECK(Product(Sizes(tensor.sizes).slice(1)) != 0,
             "only the first dimension of ", name,
             " may be empty, but it has sizes ", Sizes(tensor.sizes));
}

SizeVector GivenSizes(const TensorMeta& self, Sizes output_size, int64_t rank) {
  CheckValueCount("output_size", output_size, rank);
  return WithSpatialSizes(self, output_size);
}

void CheckGradientOfPooled(const TensorMeta& grad_output,
                           const TensorMeta& self, int64_t rank) {
  CheckRank("self", self, rank + 1, rank + 2);
  CheckRank("grad_output", grad_output, self.dim());
  CheckSizes("grad_output", grad_output,
             WithSpatialSizes(self, grad_output.last_sizes(rank)));
}

// The CPU's averaging kernels have an error type of their own.
void CheckAveraged(const TensorMeta& self, bool holds, Message message) {
  if (holds) return;
  (self.is_cuda() ? ThrowRuntimeError
                  : release::kAdaptiveAverageError)(message);
}

void CheckAveragedDtype(const char* name, const TensorMeta& tensor,
                        const TensorMeta& self) {
  CheckAveraged(self, tensor.dtype == self.dtype,
                {name, " is ", DtypeName(tensor.dtype), " but self is ",
                 DtypeName(self.dtype)});
}

template <int64_t kRank>
TensorMeta AdaptiveAvgPool(const TensorMeta& self, Sizes output_size) {
  CheckAveraged(
      self,
      (self.dim() == kRank + 1 || self.dim() == kRank + 2) &&
          Product(self.last_sizes(kRank)) != 0 && output_size.size() == kRank,
      {"self with sizes ", Sizes(self.sizes), " and output_size ", output_size,
       " must describe images of ", kRank, " dimensions, none of them empty"});
  if (kRank == 3 && !release::kVolumesAverageNoChannels) {
    CheckAdaptiveInput("self", self, kRank);
  }
  TensorMeta output = Empty(GivenSizes(self, output_size, kRank),
                            self.options(), AdaptiveFormat(kRank, self));
  if (!output.empty() || (kRank == 3 && !self.is_cuda())) {
    CheckKernelDtype(self, kFloating);
  }
  return output;
}

// On CUDA, a channels-last input restrides an `out` that is not so already.
TensorMeta AdaptiveAvgPool2dOut(const TensorMeta& self, Sizes output_size,
                                const TensorMeta& out) {
  if (!self.is_cuda()) CheckAveragedDtype("out", out, self);
  const TensorMeta result = AdaptiveAvgPool<2>(self, output_size);
  const MemoryFormat format = self.suggest_memory_format();
  if (!self.is_cuda() || format == MemoryFormat::Contiguous) {
    return WriteResized(out, result, IsCpuBatch<2>(self));
  }
  if (!out.is_contiguous(format)) return WriteResized(out, result, true);
  return WriteInPlace(out, result);
}

TensorMeta WriteAveragedVolumes(const TensorMeta& out,
                                const TensorMeta& result) {
  if (!result.is_cuda()) CheckAveragedDtype("out", out, result);
  return WriteKeepingStrides(out, result);
}

template <int64_t kRank>
TensorMeta AdaptiveAvgPoolBackward(const TensorMeta& grad_output,
                                   const TensorMeta& self) {
  if (self.is_cuda() && self.empty()) {
    return EmptyLike(self, MemoryFormat::Contiguous);
  }
  CheckAveraged(self, grad_output.dim() == self.dim(),
                {"grad_output has ", grad_output.dim(),
                 " dimensions but self has ", self.dim()});
  if (kRank == 3 && !self.is_cuda() && !release::kVolumesAverageNoChannels) {
    CheckMinRank("self", self, 4, ThrowIndexError);
  }
  CheckAdaptiveInput("grad_output", grad_output, kRank);
  CheckGradientOfPooled(grad_output, self, kRank);
  if (self.is_cuda() || (kRank == 3 && !release::kVolumesAverageNoChannels)) {
    CheckKernelDtype(self, kFloating);
  }
  CheckAveragedDtype("grad_output", grad_output, self);
  CheckKernelDtype(self, kFloating);
  const MemoryFormat format = AdaptiveFormat(kRank, self);
  if (!self.is_cuda()) return EmptyLike(self, format);
  return Contiguous(EmptyLike(self, MemoryFormat::Contiguous), format);
}

TensorPair ValuesAndIndices(Sizes sizes, const TensorMeta& self,
                            MemoryFormat format = MemoryFormat::Contiguous) {
  return {Empty(sizes, self.options(), format),
          Empty(sizes, self.options(kLong), format)};
}

template <int64_t kRank>
TensorPair AdaptiveMaxPool(const TensorMeta& self, Sizes output_size) {
  CheckAdaptiveInput("self", self, kRank);
  TensorPair results = ValuesAndIndices(GivenSizes(self, output_size, kRank),
                                        self, AdaptiveFormat(kRank, self));
  if (!self.is_cuda() || !(kRank == 2 ? self : std::get<0>(results)).empty()) {
    CheckKernelDtype(self, kFloating);
  }
  return results;
}

// The checks of a kernel that scatters gradients to where the maxima were.
void CheckScatteredGradient(const TensorMeta& grad_output,
                            const TensorMeta& self, const TensorMeta& indices,
                            int64_t rank) {
  CheckGradientOfPooled(grad_output, self, rank);
  CheckSizes("indices", indices, grad_output.sizes);
  if (self.is_cuda() && grad_output.empty()) return;
  CheckKernelDtype(self.is_cuda() ? grad_output : self, kFloating);
  CheckSameDtype("grad_output", grad_output, "self", self);
  CheckDtype("indices", indices, kLong);
}

template <int64_t kRank>
TensorMeta AdaptiveMaxPoolBackward(const TensorMeta& grad_output,
                                   const TensorMeta& self,
                                   const TensorMeta& indices) {
  CheckAdaptiveInput("grad_output", grad_output, kRank);
  CheckSameDtype("grad_output", grad_output, "self", self);
  CheckScatteredGradient(grad_output, self, indices, kRank);
  return EmptyLike(self, AdaptiveFormat(kRank, self));
}

template <int64_t kRank>
TensorPair FractionalMaxPool(const TensorMeta& self, Sizes kernel_size,
                             Sizes output_size,
                             const TensorMeta& random_samples) {
  CheckValueCount("kernel_size", kernel_size, kRank);
  CheckEachAtLeast("kernel_size", kernel_size,
                   release::kFractionalPoolNeedsWindow ? 1 : 0);
  CheckAdaptiveInput("self", self, kRank);
  const SizeVector sizes = GivenSizes(self, output_size, kRank);
  for (int64_t i = 0; i < kRank; ++i) {
    // The 3-d kernel wants one element to spare.
    FAUX_CHECK(output_size[i] + kernel_size[i] - (kRank == 2 ? 1 : 0) <=
                   self.size(i - kRank),
               "output_size ", output_size, " with kernel_size ", kernel_size,
               " exceeds self, with sizes ", Sizes(self.sizes));
  }
  CheckSameDtype("random_samples", random_samples, "self", self);
  CheckRank("random_samples", random_samples, 3);
  const Size batch = Product(self.sizes_but_last(kRank + 1));
  CheckSizes(
      "random_samples", random_samples,
      {Max(batch, random_samples.size(0)), self.size(-kRank - 1), kRank});
  if (Product(sizes) != 0) CheckKernelDtype(self, kFloating);
  return ValuesAndIndices(sizes, self);
}

template <int64_t kRank>
TensorMeta FractionalMaxPoolBackward(const TensorMeta& grad_output,
                                     const TensorMeta& self,
                                     Unused /*kernel_size*/, Sizes output_size,
                                     const TensorMeta& indices) {
  CheckMinRank("self", self, kRank + 1, ThrowIndexError);
  CheckSizes("grad_output", grad_output, GivenSizes(self, output_size, kRank));
  CheckScatteredGradient(grad_output, self, indices, kRank);
  return EmptyLike(self, MemoryFormat::Contiguous);
}

template <int64_t kRank>
TensorMeta MaxUnpool(const TensorMeta& self, const TensorMeta& indices,
                     Sizes output_size) {
  CheckDtype("indices", indices, kLong);
  CheckAdaptiveInput("self", self, kRank);
  CheckSizes("indices", indices, self.sizes);
  TensorMeta output = Empty(
      GivenSizes(self, output_size, kRank), self.options(),
      self.is_cuda() ? MemoryFormat::Contiguous : AdaptiveFormat(kRank, self));
  CheckKernelDtypeUnlessEmpty(output, {/*cpu=*/kFloating, /*cuda=*/kReal});
  return output;
}

TensorMeta MaxUnpool3d(const TensorMeta& self, const TensorMeta& indices,
                       Sizes output_size, Sizes stride, Sizes padding) {
  CheckValueCount("stride", stride, 3);
  CheckValueCount("padding", padding, 3);
  CheckEachAtLeast("stride", stride, 1);
  return MaxUnpool<3>(self, indices, output_size);
}

// The kernel looks at `out` before it resizes it.
TensorMeta WriteUnpooled(const TensorMeta& out, const TensorMeta& result) {
  CheckContiguous("out", out);
  return WriteKeepingStrides(out, result);
}

TensorMeta WriteUnpooled2d(const TensorMeta& out, const TensorMeta& result) {
  return result.is_cuda() ? WriteUnpooled(out, result)
                          : WriteRestridingCpuBatch<2>(out, result);
}

FAUX_RULES(rules) {
  rules.Add("_adaptive_avg_pool2d", AdaptiveAvgPool<2>);
  rules.Add("adaptive_avg_pool2d.out", AdaptiveAvgPool2dOut);
  rules.Add("_adaptive_avg_pool2d_backward", AdaptiveAvgPoolBackward<2>);
  rules.Add("_adaptive_avg_pool3d", AdaptiveAvgPool<3>);
  rules.Add("adaptive_avg_pool3d.out",
            WithOut<AdaptiveAvgPool<3>, WriteAveragedVolumes>::Run);
  rules.Add("_adaptive_avg_pool3d_backward", AdaptiveAvgPoolBackward<3>);
  rules.Add("adaptive_avg_pool3d_backward.grad_input",
            WithOut<AdaptiveAvgPoolBackward<3>, WriteAveragedVolumes>::Run);
  rules.Add("adaptive_max_pool2d", AdaptiveMaxPool<2>);
  rules.Add("adaptive_max_pool2d_backward", AdaptiveMaxPoolBackward<2>);
  rules.Add("adaptive_max_pool3d", AdaptiveMaxPool<3>);
  rules.Add("adaptive_max_pool3d_backward", AdaptiveMaxPoolBackward<3>);
  rules.Add("fractional_max_pool2d", FractionalMaxPool<2>);
  rules.Add("fractional_max_pool2d_backward", FractionalMaxPoolBackward<2>);
  rules.Add("fractional_max_pool3d", FractionalMaxPool<3>);
  rules.Add("fractional_max_pool3d_backward", FractionalMaxPoolBackward<3>);
  rules.Add("max_unpool2d", MaxUnpool<2>);
  rules.Add("max_unpool2d.out", WithOut<MaxUnpool<2>, WriteUnpooled2d>::Run);
  rules.Add("max_unpool3d", MaxUnpool3d);
  rules.Add("max_unpool3d.out", WithOut<MaxUnpool3d, WriteUnpooled>::Run);
}

}  // namespace
}  // namespace faux::internal
