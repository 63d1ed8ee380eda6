#include "fake/internal/either.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/check.h"
#include "fake/internal/numbers.h"
#include "fake/internal/tensor_info.h"
#include "fake/symbols.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/tensor.h"
#include "meta_kernels/core/differences.h"
#include "symbolic/node.h"

namespace faux::internal {
namespace {

class Merger {
 public:
  explicit Merger(SymbolTable* table) : table_(table) {}

  c10::IValue Merge(const c10::IValue& a, const c10::IValue& b) {
    if (a.isNone() && b.isNone()) return a;
    if (a.isScalar() && b.isScalar()) {
      if (table_ == nullptr)
        return DescribeValue(a) == DescribeValue(b) ? a : Refuse(a, b);
      const auto lock = table_->Lock();
      return NumberOf(
          *table_, Merge(ExprOfNumber(*table_, a), ExprOfNumber(*table_, b)));
    }
    const TensorMeta first = a.isTensor() ? MetaOf(a.toTensor()) : TensorMeta();
    const TensorMeta second =
        b.isTensor() ? MetaOf(b.toTensor()) : TensorMeta();
    FAUX_CHECK(first.defined() && first.dtype == second.dtype &&
                   first.device == second.device && first.dim() == second.dim(),
               "one way of ", OperatorScope::OutermostName(), " gives ",
               DescribeValue(a), ", and the other ", DescribeValue(b));
    const bool alike = DifferencesOf(first, second, {}, Equal).empty();
    if (!alike && table_ == nullptr) Refuse(a, b);
    at::Tensor merged =
        MakeFakeTensorLike(alike ? first : MetaOf(Merge(first, second)));
    // Gradients reach both.
    if (first.requires_grad || second.requires_grad) {
      merged.copy_(a.toTensor().sum().add(b.toTensor().sum()));
    }
    return merged;
  }

 private:
  [[noreturn]] static c10::IValue Refuse(const c10::IValue& a,
                                         const c10::IValue& b) {
    ThrowDataDependent({"the condition of ", OperatorScope::OutermostName(),
                        " depends on values, which a fake tensor lacks,",
                        " and its result may be ", DescribeValue(a), " or ",
                        DescribeValue(b), "; a mode with symbols can tell"});
  }

  static bool Equal(Size a, Size b) {
    const c10::SymBool equal = a.sym().sym_eq(b.sym());
    // On Faux's own symbols, the second would leave a guard.
    return TableOf(a) != nullptr || TableOf(b) != nullptr
               ? Prove(equal) == true
               : equal.statically_known_true(__FILE__, __LINE__);
  }

  // Whether the stride is that, or addresses nothing.
  static bool Fits(const TensorMeta& tensor, int64_t dim, Size stride) {
    return Equal(tensor.strides[dim], stride) ||
           Prove(tensor.sizes[dim].sym().sym_le(1)) == true;
  }

  Expr Merge(Expr a, Expr b) {
    Algebra& algebra = table_->algebra();
    FAUX_CHECK(a->sort == b->sort, "one way gives ", ToString(a),
               ", and the other ", ToString(b));
    if (table_->facts().Proves(algebra.Equal(a, b))) return a;
    if (a->sort == Sort::kCondition) {
      return algebra.IsZero(table_->NewUnknown(Interval::Between(0, 1)));
    }
    return table_->NewUnknown(
        table_->facts().Range(a) | table_->facts().Range(b), a->sort);
  }

  Size Merge(Size a, Size b) {
    return Size(
        SymIntOf(*table_, Merge(ExprOf(*table_, a), ExprOf(*table_, b))));
  }

  TensorInfo Merge(const TensorMeta& a, const TensorMeta& b) {
    const auto lock = table_->Lock();
    TensorInfo merged = {
        .dtype = a.dtype, .device = a.device, .conj = a.conj, .neg = a.neg};
    for (int64_t dim = 0; dim < a.dim(); ++dim) {
      merged.sizes.push_back(Merge(a.sizes[dim], b.sizes[dim]).sym());
    }
    merged.offset = Merge(a.offset, b.offset).sym();
    if (const auto dense = DenseStrides(a, b, AsSizes(merged.sizes))) {
      merged.strides = c10::SymDimVector(AsSymInts(*dense));
      return merged;
    }
    for (int64_t dim = 0; dim < a.dim(); ++dim) {
      const Size stride = Fits(a, dim, b.strides[dim])
                              ? b.strides[dim]
                              : Merge(a.strides[dim], b.strides[dim]);
      merged.strides.push_back(stride.sym());
    }
    return merged;
  }

  // If both are dense, with their dimensions in one order.
  static std::optional<SizeVector> DenseStrides(const TensorMeta& a,
                                                const TensorMeta& b,
                                                Sizes sizes) {
    SizeVector strides(sizes);
    DimVector left;
    for (int64_t dim = a.dim() - 1; dim >= 0; --dim) left.push_back(dim);
    Size spans[] = {1, 1, 1};
    while (!left.empty()) {
      auto* next = std::ranges::find_if(left, [&](int64_t dim) {
        return Fits(a, dim, spans[0]) && Fits(b, dim, spans[1]);
      });
      if (next == left.end()) return std::nullopt;
      strides[*next] = spans[2];
      spans[0] *= Max(a.sizes[*next], 1);
      spans[1] *= Max(b.sizes[*next], 1);
      spans[2] *= Max(sizes[*next], 1);
      left.erase(next);
    }
    return strides;
  }

  SymbolTable* const table_;
};

}  // namespace

Stack EitherOf(SymbolTable* table, Values first, Values second) {
  FAUX_CHECK(first.size() == second.size(), "one way gives ", first.size(),
             " values, and the other ", second.size());
  Stack merged;
  for (size_t i = 0; i < first.size(); ++i) {
    merged.push_back(Merger(table).Merge(first[i], second[i]));
  }
  return merged;
}

}  // namespace faux::internal
