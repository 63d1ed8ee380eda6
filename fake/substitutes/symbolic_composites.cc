#include "fake/substitutes/symbolic_composites.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/ExpandUtils.h"
#include "ATen/ops/empty.h"
#include "base/check.h"
#include "c10/core/GradMode.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/plain_kernels.h"
#include "fake/substitutes/substitutes.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"
#include "meta_kernels/core/validate.h"
#include "symbolic/node.h"

namespace faux::internal {
namespace {

using c10::SymInt;

MaybeResults AssertMetadata(const Operator& op, Values arguments) {
  const at::Tensor& tensor = arguments[0].toTensor();
  for (const auto& [index, actual] :
       {std::pair(1, tensor.sym_sizes()), std::pair(2, tensor.sym_strides())}) {
    FAUX_CHECK(arguments[index].isNone() ||
                   AreEqual(arguments[index].toSymIntVector(), actual),
               "the ", op.schema().arguments()[index].name(), " of ",
               DescribeValue(tensor), " is not ",
               DescribeValue(arguments[index]));
  }
  Stack rest = arguments.vec();
  rest[0] = at::empty({0}, tensor.options());
  rest[1] = rest[2] = c10::IValue();
  return Called(op.name(), std::move(rest));
}

SymInt Scaled(const SymInt& size, double scale) {
  const std::optional<int64_t> plain = size.maybe_as_int();
  if (plain)
    return c10::checked_convert<int64_t>(static_cast<double>(*plain) * scale,
                                         "int64");
  const c10::SymNode node = size.toSymNode();
  if (SymbolicNode::Find(*node) == nullptr)
    return SymInt(node->sym_float()->mul(node->wrap_float(scale))->floor());
  return SymInt(SymbolicNode::Of(*node->mul(node->wrap_float(scale)))
                    .ToInteger(Form::kTrunc));
}

// The arguments are input, output_size, perhaps align_corners, and the scales.
MaybeResults Upsample(const Operator& op, Values arguments) {
  const at::Tensor& input = arguments[0].toTensor();
  const Operator& plain = FindOperator(op.schema().name());
  const size_t rank = plain.schema().arguments().size() + 1 - arguments.size();
  const c10::IValue& scales = arguments.back();
  const c10::IValue& given = scales.isNone() ? arguments[1] : scales;
  if (arguments[1].isNone() == scales.isNone() ||
      given.toListRef().size() != rank ||
      std::cmp_not_equal(input.dim(), rank + 2)) {
    return std::nullopt;
  }
  Stack stack(arguments.begin(), arguments.end() - 1);
  std::vector<SymInt> sizes;
  for (const c10::IValue& item : given.toListRef()) {
    const SymInt size = input.sym_size(2 + std::ssize(sizes));
    sizes.push_back(scales.isNone() ? item.toSymInt()
                                    : Scaled(size, item.toDouble()));
    stack.push_back(scales.isNone() ? c10::IValue() : item);
  }
  stack[1] = sizes;
  return Called(plain.name(), std::move(stack));
}

// Fills the view that `view_op` takes of `whole` from `part`.
MaybeResults WrittenInto(const at::Tensor& whole, std::string_view view_op,
                         Values rest, const at::Tensor& part, bool same_sizes) {
  Stack stack = {whole};
  stack.insert(stack.end(), rest.begin(), rest.end());
  const at::Tensor view = Called(view_op, std::move(stack))[0].toTensor();
  FAUX_CHECK(!same_sizes || AreEqual(view.sym_sizes(), part.sym_sizes()),
             "src has sizes ", part.sym_sizes(), ", but the view has ",
             view.sym_sizes());
  view.copy_(part);
  return Stack{whole};
}

// An unknown size counts as above 1, where strides matter.
bool IsExpanded(const at::Tensor& tensor) {
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (TORCH_GUARD_OR_FALSE(tensor.sym_stride(dim).sym_eq(0)) &&
        TORCH_GUARD_OR_TRUE(tensor.sym_size(dim).sym_gt(1)))
      return TORCH_GUARD_OR_TRUE(tensor.sym_numel().sym_ne(0));
  }
  return false;
}

MaybeResults ViewScatter(const Operator& op, Values arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  const std::string_view name = op.name();
  const char* view = name == "aten::select_scatter"  ? "select.int"
                     : name == "aten::slice_scatter" ? "slice.Tensor"
                                                     : "diagonal";
  return WrittenInto(IsExpanded(self) ? self.clone() : CopyWithStrides(self),
                     view, arguments.slice(2), arguments[1].toTensor(),
                     /*same_sizes=*/true);
}

MaybeResults SliceBackward(const Operator& /*op*/, Values arguments) {
  const at::Tensor& gradient = arguments[0].toTensor();
  return WrittenInto(gradient.new_empty_symint(arguments[1].toSymIntVector()),
                     "aten::slice.Tensor", arguments.slice(2), gradient,
                     /*same_sizes=*/false);
}

MaybeResults DiagEmbed(const Operator& /*op*/, Values arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  const int64_t first =
      c10::maybe_wrap_dim(arguments[2].toInt(), self.dim() + 1);
  const int64_t second =
      c10::maybe_wrap_dim(arguments[3].toInt(), self.dim() + 1);
  if (self.dim() == 0 || first == second) return std::nullopt;
  std::vector<SymInt> sizes = self.sym_sizes().vec();
  const Size offset = arguments[1].toInt();
  const SymInt side = (Size(sizes.back()) + Max(offset, -offset)).sym();
  sizes.pop_back();
  sizes.insert(sizes.begin() + std::min(first, second), side);
  sizes.insert(sizes.begin() + std::max(first, second), side);
  return WrittenInto(self.new_empty_symint(sizes), "aten::diagonal",
                     arguments.slice(1), self, /*same_sizes=*/false);
}

// LibTorch's resizes `out` with plain sizes.
MaybeResults MatmulOut(const Operator& /*op*/, Values arguments) {
  const at::Tensor& out = arguments[2].toTensor();
  // It has its own words for a call that needs a gradient.
  bool differentiated = false;
  ForEachTensor(arguments, [&](const at::Tensor& tensor) {
    differentiated |= tensor.requires_grad() && c10::GradMode::is_enabled();
  });
  const auto [least, most] = std::minmax(
      {arguments[0].toTensor().dim(), arguments[1].toTensor().dim()});
  if (differentiated || least == 0 || most < 3) return std::nullopt;
  const at::Tensor product =
      arguments[0].toTensor().matmul(arguments[1].toTensor());
  CheckSameDtype("out", MetaOf(out), "the product", MetaOf(product));
  CheckSameDevice("out", MetaOf(out), product.device());
  if (out.sym_sizes() != product.sym_sizes())
    out.resize__symint(product.sym_sizes());
  return Stack{out.copy_(product)};
}

MaybeResults Logsumexp(const Operator& /*op*/, Values arguments) {
  const std::vector<int64_t> dims = arguments[1].toIntVector();
  if (dims.empty()) return std::nullopt;
  return Stack{arguments[0].toTensor().exp().sum(dims, arguments[2].toBool())};
}

MaybeResults CumulativeExtreme(const Operator& op, Values arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  // LibTorch's checks the dimension and the dtype only if there are elements.
  const bool empty =
      self.sym_numel().sym_eq(0).guard_or_false(__FILE__, __LINE__);
  const at::Tensor sample = at::empty(
      std::vector<int64_t>(self.dim(), empty ? 0 : 1), self.options());
  Stack results = Called(op.name(), {sample, arguments[1]});
  for (c10::IValue& result : results) {
    result = result.toTensor().new_empty_symint(self.sym_sizes());
  }
  return results;
}

MaybeResults TakeAlongDim(const Operator& /*op*/, Values arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  const at::Tensor& indices = arguments[1].toTensor();
  if (arguments[2].isNone() || self.dim() != indices.dim() || self.dim() == 0 ||
      indices.scalar_type() != kLong || self.device() != indices.device())
    return std::nullopt;
  const int64_t dim = c10::maybe_wrap_dim(arguments[2].toInt(), self.dim());
  // Each keeps its own size there, and the others broadcast.
  const auto expanded = [&](const at::Tensor& tensor, const at::Tensor& other) {
    c10::SymDimVector sizes(other.sym_sizes());
    sizes[dim] = tensor.sym_size(dim);
    return tensor.expand_symint(
        at::infer_size_symint(tensor.sym_sizes(), sizes));
  };
  return Stack{expanded(self, indices).gather(dim, expanded(indices, self))};
}

// For a kernel whose branches choose a back end, and no size.
MaybeResults GeneralCase(const Operator& op, Values arguments) {
  if (TakingGeneralCase::OnThisThread()) return std::nullopt;
  const TakingGeneralCase general;
  return Called(op.name(), arguments.vec());
}

// On CUDA, LibTorch's takes the bits of a symbol for a number.
MaybeResults PlainNormalizedShape(const Operator& op, Values arguments) {
  if (!IsSymbolic(arguments[1])) return std::nullopt;
  Stack stack = arguments.vec();
  stack[1] = Specialized(stack[1]);
  return Called(op.name(), std::move(stack));
}

}  // namespace

bool AreEqual(c10::SymIntArrayRef a, c10::SymIntArrayRef b) {
  return std::ranges::equal(a, b, [](const SymInt& x, const SymInt& y) {
    return x.sym_eq(y).expect_true(__FILE__, __LINE__);
  });
}

SubstituteCode KeepingSymbols(Substitute kind) {
  switch (kind) {
    case Substitute::kInnerCalls:
      return MakeInnerCalls;
    case Substitute::kAssertMetadata:
      return AssertMetadata;
    case Substitute::kCumulativeExtreme:
      return CumulativeExtreme;
    case Substitute::kDiagEmbed:
      return DiagEmbed;
    case Substitute::kAffineGrid:
      return AffineGrid;
    case Substitute::kBlockDiag:
      return BlockDiag;
    case Substitute::kEye:
      return Eye;
    case Substitute::kRandperm:
      return Randperm;
    case Substitute::kStft:
      return Stft;
    case Substitute::kTakeAlongDim:
      return TakeAlongDim;
    case Substitute::kFactory:
      return Factory;
    case Substitute::kGeneralCase:
      return GeneralCase;
    case Substitute::kIstft:
      return Istft;
    case Substitute::kQuantile:
      return Quantile;
    case Substitute::kRecurrent:
      return Recurrent;
    case Substitute::kLogsumexp:
      return Logsumexp;
    case Substitute::kMatmulOut:
      return MatmulOut;
    case Substitute::kPlainNormalizedShape:
      return PlainNormalizedShape;
    case Substitute::kSliceBackward:
      return SliceBackward;
    case Substitute::kUpsample:
      return Upsample;
    case Substitute::kViewScatter:
      return ViewScatter;
    default:
      return nullptr;
  }
}

at::Tensor CopyWithStrides(const at::Tensor& tensor) {
  const SymInt elements = tensor.storage().sym_nbytes() / tensor.element_size();
  return tensor.as_strided_symint({elements}, {1}, 0)
      .clone()
      .as_strided_symint(tensor.sym_sizes(), tensor.sym_strides(),
                         tensor.sym_storage_offset());
}

}  // namespace faux::internal
