#include "fake/symbolic/unknowns.h"

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "fake/internal/mode.h"
#include "fake/internal/tensor.h"
#include "fake/symbolic/cases.h"
#include "fake/symbolic/node.h"
#include "fake/symbolic/symbol_table.h"
#include "fake/symbolic/symbolic_rule.h"

namespace faux::internal {
namespace {

using Reading = SymbolTable::Reading;

thread_local UnknownsOfCall* unknowns_of_call = nullptr;

SymbolTable* TableOfMode() {
  const Mode* mode = CurrentMode();
  return mode != nullptr ? mode->symbols() : nullptr;
}

Interval RangeOf(Dtype dtype) {
  if (dtype == kBool) return Interval::Between(0, 1);
  const bool is_signed = c10::isSignedType(dtype);
  const size_t bits = 8 * c10::elementSize(dtype) - (is_signed ? 1 : 0);
  if (bits >= 63) return is_signed ? Interval() : Interval{.low = 0};
  const int64_t count = int64_t{1} << bits;
  return Interval::Between(is_signed ? -count : 0, count - 1);
}

}  // namespace

UnknownsOfCall::UnknownsOfCall(SymbolTable& table)
    : table_(table), outer_(std::exchange(unknowns_of_call, this)) {}

UnknownsOfCall::~UnknownsOfCall() { unknowns_of_call = outer_; }

std::vector<Expr> UnknownsOfCall::TakeBounds() {
  return std::exchange(bounds_, {});
}

Size UnknownsOfCall::Next(Size low, std::optional<Size> high,
                          const void* mask) {
  if (bounds_.size() == symbols_.size()) {
    const Interval sizes = {.low = 0};
    symbols_.push_back(
        mask != nullptr
            ? table_.UnknownOf(*static_cast<const c10::TensorImpl*>(mask),
                               Reading::kNonzeroCount, sizes)
            : table_.NewUnknown(sizes));
  }
  const Expr symbol = symbols_[bounds_.size()];
  Algebra& algebra = table_.algebra();
  Expr bound = algebra.AtLeast(symbol, ExprOf(table_, low));
  if (high) {
    bound = algebra.And(bound, algebra.AtMost(symbol, ExprOf(table_, *high)));
  }
  bounds_.push_back(bound);
  if (table_.cases() != nullptr) table_.cases()->Suppose(bound);
  return Size(SymIntOf(table_, symbol));
}

std::optional<Size> MakeUnknownSize(Size low, std::optional<Size> high,
                                    const void* mask) {
  if (unknowns_of_call != nullptr)
    return unknowns_of_call->Next(low, high, mask);
  SymbolTable* table = TableOfMode();
  if (table == nullptr) return std::nullopt;
  const auto lock = table->Lock();
  UnknownsOfCall alone(*table);
  const Size size = alone.Next(low, high, mask);
  table->facts().Learn(alone.TakeBounds().front());
  return size;
}

std::optional<c10::Scalar> UnknownItem(const at::Tensor& tensor) {
  SymbolTable* table = TableOfMode();
  if (table == nullptr) table = TableOf(MetaOf(tensor));
  const Dtype dtype = tensor.scalar_type();
  const bool is_real = c10::isFloatingType(dtype);
  if (table == nullptr || (!is_real && !c10::isIntegralType(dtype, true))) {
    return std::nullopt;
  }
  TORCH_SYM_CHECK(tensor.sym_numel().sym_gt(0), "an empty tensor has no item");
  const auto lock = table->Lock();
  const c10::SymNode unknown = table->NodeOf(
      table->UnknownOf(*tensor.unsafeGetTensorImpl(), Reading::kItem,
                       is_real ? Interval() : RangeOf(dtype),
                       is_real ? Sort::kReal : Sort::kInteger));
  if (is_real) return c10::Scalar(c10::SymFloat(unknown));
  const c10::SymInt integer(unknown);
  return dtype == kBool ? c10::Scalar(integer.sym_eq(1)) : c10::Scalar(integer);
}

}  // namespace faux::internal
