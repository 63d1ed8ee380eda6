#include "crossref/internal/symbolic_twins.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "crossref/internal/fake_side.h"
#include "fake/dispatch/operator.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"
#include "meta_kernels/core/strides.h"

namespace faux::internal {

SymbolicTwins::SymbolicTwins(Values arguments, int64_t min,
                             std::optional<int64_t> hintless)
    : min_(min), hintless_(hintless), twins_(FakeTwinsOf(arguments)) {
  absl::flat_hash_set<const void*> seen;
  ForEachTensor(Values(twins_), [&](const at::Tensor& twin) {
    if (HasOtherLayout(twin.key_set()) ||
        !seen.insert(twin.unsafeGetTensorImpl()).second || twin.numel() == 0) {
      return;
    }
    MakeSymbolic(twin,
                 seen.insert(twin.storage().unsafeGetStorageImpl()).second);
  });
}

SymbolicTwins::SymbolicTwins(const Operator& op, Values arguments, int64_t min)
    : SymbolicTwins(arguments, min, std::nullopt) {
  for (size_t i = 0; i < twins_.size(); ++i) {
    const c10::TypePtr& type = op.schema().arguments()[i].real_type();
    if (!absl::StrContains(type->str(), "SymInt")) continue;
    if (twins_[i].isInt()) {
      twins_[i] = SymbolFor(twins_[i].toInt()).sym();
    } else if (twins_[i].isIntList()) {
      std::vector<c10::SymInt> list;
      for (const int64_t number : twins_[i].toIntVector()) {
        list.push_back(SymbolFor(number).sym());
      }
      twins_[i] = std::move(list);
    }
  }
}

SymbolValues SymbolicTwins::hints() const {
  SymbolValues values;
  for (const SymbolInfo& symbol : symbols_.list()) {
    if (symbol.hint) values[symbol.name] = *symbol.hint;
  }
  return values;
}

Size SymbolicTwins::SymbolFor(Size number) {
  // Larger numbers stand for "to the end".
  if (number < 2 || number > INT32_MAX) return number;
  const auto [entry, is_new] = by_number_.try_emplace(number.value());
  if (is_new) {
    entry->second =
        symbols_.New(absl::StrCat("s", by_number_.size() - 1),
                     number.value() == hintless_
                         ? SymbolOptions{.min = 0}
                         : SymbolOptions{.min = min_, .hint = number.value()});
  }
  return Size(entry->second);
}

// A stride that spans inner dimensions grows with them.
void SymbolicTwins::MakeSymbolic(const at::Tensor& twin, bool with_storage) {
  const TensorMeta plain = MetaOf(twin);
  TensorMeta meta = plain;
  DimVector order(plain.dim());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t d) {
    return std::pair(plain.strides[d].value(), plain.sizes[d] > 1);
  });
  Size plain_span = 1;
  Size span = 1;
  Size last = plain.offset;
  for (const int64_t dim : order) {
    meta.sizes[dim] = SymbolFor(plain.sizes[dim]);
    if (plain.strides[dim] != 0 && plain.strides[dim] % plain_span == 0) {
      meta.strides[dim] = plain.strides[dim] / plain_span * span;
      if (plain.sizes[dim] > 1) {
        plain_span = plain.strides[dim] * plain.sizes[dim];
        span = meta.strides[dim] * Max(meta.sizes[dim], 1);
      }
    }
    last += (Max(meta.sizes[dim], 1) - 1) * meta.strides[dim];
  }
  SetLayout(*twin.unsafeGetTensorImpl(), meta);
  if (!with_storage) return;
  const Size slack = plain.storage.nbytes - SpannedBytes(plain);
  twin.storage().set_nbytes(((last + 1) * plain.itemsize() + slack).sym());
}

void EvaluateNumbers(Stack& stack, const SymbolValues& values) {
  for (c10::IValue& value : stack) {
    if (value.isSymInt()) {
      value = Evaluate(value.toSymInt(), values);
    } else if (value.isSymBool()) {
      value = Evaluate(value.toSymBool(), values);
    } else if (value.isSymIntList()) {
      c10::List<int64_t> numbers;
      for (const c10::IValue& item : value.toListRef()) {
        numbers.push_back(Evaluate(item.toSymInt(), values));
      }
      value = std::move(numbers);
    }
  }
}

TensorMeta Evaluated(TensorMeta tensor, const SymbolValues& values) {
  const auto evaluate = [&](Size& size) {
    size = Evaluate(size.sym(), values);
  };
  std::ranges::for_each(tensor.sizes, evaluate);
  std::ranges::for_each(tensor.strides, evaluate);
  evaluate(tensor.offset);
  evaluate(tensor.storage.nbytes);
  return tensor;
}

Outcome Evaluated(Outcome outcome, const SymbolValues& values) {
  for (Item& item : outcome.items) item.tensor = Evaluated(item.tensor, values);
  return outcome;
}

}  // namespace faux::internal
