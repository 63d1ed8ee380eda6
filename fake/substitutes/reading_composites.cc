// Composites of LibTorch that reach for data have a form here that does not.

#include "ATen/TensorSubclassLikeUtils.h"
#include "ATen/WrapDimUtilsMulti.h"
#include "ATen/native/MaxPooling.h"
#include "ATen/ops/empty.h"
#include "ATen/ops/empty_like.h"
#include "ATen/ops/zeros.h"
#include "base/release.h"
#include "c10/core/GradMode.h"
#include "fake/dispatch/mode.h"
#include "fake/substitutes/substitutes.h"
#include "fake/tensor/layouts.h"
#include "fake/values/dynamic_sizes.h"
#include "fake/values/known_values.h"
#include "meta_kernels/core/validate.h"
#include "symbolic/operator_scope.h"

namespace faux::internal {

namespace {

bool IsStridedFake(const at::Tensor& tensor) {
  return IsFake(*tensor.unsafeGetTensorImpl()) &&
         !HasOtherLayout(tensor.key_set());
}

bool HasSymbols(const at::Tensor& tensor) {
  return tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
}

// LibTorch's reads plain sizes. On the CPU it also reads the values, but only
// to refuse those out of range.
MaybeResults OneHot(const Operator& op, Values arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  if (!IsStridedFake(self) || arguments[1].toInt() <= 0 ||
      self.scalar_type() != kLong)
    return std::nullopt;
  if (!HasSymbols(self) &&
      (!self.is_cpu() || HasKnownValues(*self.unsafeGetTensorImpl())))
    return std::nullopt;
  const OperatorScope scope(op.schema().operator_name());
  c10::SymDimVector sizes(self.sym_sizes());
  sizes.emplace_back(arguments[1].toInt());
  return Stack{at::zeros_symint(sizes, self.options())
                   .scatter_(-1, self.unsqueeze(-1), 1)};
}

// Later releases count the Fake key itself in isTensorSubclassLike.
bool RealTwinIsSubclassLike(const at::Tensor& tensor) {
  const auto others = at::kTensorSubclassLike.remove(c10::DispatchKey::Fake);
  return c10::impl::dispatch_mode_enabled() ||
         !(tensor.key_set() & others).empty();
}

// With no gradient to compute, LibTorch allocates the result and calls the
// CPU's kernel directly.
MaybeResults MaxPool1d(const Operator& op, Values arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  if (!IsStridedFake(self) || !self.is_cpu() ||
      (self.requires_grad() && c10::GradMode::is_enabled()) ||
      self._fw_grad(0).defined() || RealTwinIsSubclassLike(self)) {
    return std::nullopt;
  }
  // LibTorch's checks below take plain sizes.
  if (HasSymbols(self)) {
    const OperatorScope scope(op.schema().operator_name());
    const Stack results =
        Called("aten::max_pool1d_with_indices", arguments.vec());
    return Stack{results[0].toTensor().clone(MemoryFormat::Contiguous)};
  }
  // LibTorch refuses these itself, before it allocates.
  if (self.dim() < 2 || self.size(-2) == 0 || self.size(-1) == 0)
    return std::nullopt;
  const auto list = [&](size_t index) {
    return arguments[index].toDimVector();
  };
  const at::DimVector kernel = list(1);
  const at::DimVector stride = list(2).empty() ? kernel : list(2);
  const at::DimVector padding = list(3);
  const at::DimVector dilation = list(4);
  const bool ceil_mode = arguments[5].toBool();
  at::native::check_max_pool1d(self, kernel, stride, padding, dilation,
                               ceil_mode);
  CheckKernelDtype(MetaOf(self), kFloating);
  const auto length = at::native::pooling_output_shape<int64_t>(
      self.size(-1), kernel[0], padding[0], stride[0], dilation[0], ceil_mode);
  const bool batched = self.dim() == 3;
  at::Tensor result = at::empty(
      {batched ? self.size(0) : 1, self.size(-2), length}, self.options());
  return Stack{batched ? result : result.squeeze_(0)};
}

// In 2.14, the CPU selects among the values itself. From 2.16 on, it leaves
// that out for a tensor with the Fake key.
MaybeResults CpuQuantile(const Operator& op, Values arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  if (!IsStridedFake(self) || !self.is_cpu() || HasSymbols(self) ||
      self.numel() == 0)
    return std::nullopt;
  return Quantile(op, arguments);
}

// With nothing to reverse, the kernel copies. Autograd sees that copy if the
// call has passed it by, as one on an inference tensor does.
MaybeResults Flip(const Operator& /*op*/, Values arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  if (!self.is_inference() || !self.requires_grad() || !IsStridedFake(self) ||
      !self.is_cpu() || HasSymbols(self))
    return std::nullopt;
  const auto chosen =
      at::dim_list_to_bitset(arguments[1].toIntVector(), self.dim());
  for (int64_t dim = 0; dim < self.dim() && self.numel() > 1; ++dim) {
    if (chosen[dim] && self.size(dim) > 1 && self.stride(dim) != 0)
      return std::nullopt;
  }
  return Stack{at::empty_like(self).copy_(self)};
}

// With label smoothing, it selects the weights of the targets that count, but
// only to add them up.
MaybeResults CrossEntropy(const Operator& op, Values arguments) {
  if (arguments[2].isNone() || arguments[5].toDouble() == 0 ||
      FakedGpu() == nullptr || HiddenSizes::OnThisThread()) {
    return std::nullopt;
  }
  const HiddenSizes hidden;
  return Called(op.name(), arguments.vec());
}

}  // namespace

SubstituteCode ReadingNoData(Substitute kind) {
  switch (kind) {
    case Substitute::kCrossEntropy:
      return CrossEntropy;
    case Substitute::kFlip:
      return Flip;
    case Substitute::kMaxPool1d:
      return MaxPool1d;
    case Substitute::kOneHot:
      return OneHot;
    case Substitute::kQuantile:
      return release::kMinor >= 14 && release::kMinor < 16 ? CpuQuantile
                                                           : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace faux::internal
