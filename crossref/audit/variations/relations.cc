#include "crossref/audit/variations/relations.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "crossref/audit/variations/edits.h"

namespace faux::internal {
namespace {

using Integers = std::vector<int64_t>;
using SizeMap = std::map<int64_t, int64_t>;

// Each triple of them is tried.
constexpr size_t kMostQuantities = 64;
constexpr int kMostRepairs = 6;

Integers IntegersOf(const TensorLiteral& tensor) {
  Integers values(tensor.meta.numel().value());
  for (size_t i = 0; i < values.size() && !tensor.values.empty(); ++i)
    values[i] = static_cast<int64_t>(
        std::clamp(tensor.values[i % tensor.values.size()], -0x1p40, 0x1p40));
  return values;
}

bool AreOffsets(const TensorLiteral& tensor, const Integers& values) {
  return tensor.meta.dim() == 1 && values.size() >= 2 && values[0] == 0 &&
         std::ranges::is_sorted(values);
}

bool IsPermutation(Integers values) {
  std::ranges::sort(values);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (values[i] != i) return false;
  }
  return values.size() >= 2;
}

// The number of items that offsets or lengths cover.
int64_t TotalOf(const TensorLiteral& tensor, const Integers& values) {
  return AreOffsets(tensor, values) ? values.back()
                                    : std::reduce(values.begin(), values.end());
}

struct Quantity {
  enum class Kind : uint8_t {
    kSize,
    kElements,
    kTotal,
    kNumber,
    kListed,
    kProduct
  };

  bool of_tensor() const { return kind <= Kind::kTotal; }

  Kind kind;
  // The tensor, or the position of another argument.
  size_t owner;
  int64_t value;
  // Of offsets, which are one more than their segments.
  bool counts_offsets = false;
  // Of bytes, which may pack several values.
  bool counts_bytes = false;
};
using enum Quantity::Kind;

std::vector<int64_t> NumbersIn(const ParsedCall& call, size_t position) {
  std::vector<int64_t> numbers;
  if (!IsCount(call.op->schema().arguments()[position])) return numbers;
  ForEachLiteral(c10::ArrayRef(call.arguments[position]),
                 [&](const Literal& literal) {
                   const auto* value = std::get_if<c10::IValue>(&literal.value);
                   if (value != nullptr && value->isInt())
                     numbers.push_back(value->toInt());
                 });
  return numbers;
}

bool IsList(const Literal& literal) {
  return std::holds_alternative<std::vector<Literal>>(literal.value);
}

// An edit of sizes or numbers leaves each at its place.
std::vector<Quantity> QuantitiesOf(const ParsedCall& call) {
  std::vector<Quantity> all;
  const std::vector<const TensorLiteral*> tensors = TensorsOf(call);
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const bool is_list = IsList(call.arguments[i]);
    int64_t product = 1;
    for (const int64_t number : NumbersIn(call, i)) {
      const int64_t bounded = std::clamp<int64_t>(number, 0, 1 << 24);
      all.push_back({is_list ? kListed : kNumber, tensors.size() + i, bounded});
      product = std::min<int64_t>(product * bounded, 1 << 30);
    }
    if (is_list && NumbersIn(call, i).size() > 1)
      all.push_back({kProduct, tensors.size() + i, product});
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorMeta& meta = tensors[i]->meta;
    const bool is_index = IsIndexLike(*tensors[i]);
    const Integers values = is_index ? IntegersOf(*tensors[i]) : Integers();
    const bool is_bytes = meta.itemsize() == 1 && meta.dtype != kBool;
    for (const Size size : meta.sizes)
      all.push_back(
          {kSize, i, size.value(), AreOffsets(*tensors[i], values), is_bytes});
    if (meta.dim() > 1)
      all.push_back({kElements, i, meta.numel().value(), false, is_bytes});
    if (is_index)
      all.push_back(
          {kTotal, i,
           std::clamp<int64_t>(TotalOf(*tensors[i], values), -1, 1 << 30)});
  }
  all.resize(std::min(all.size(), kMostQuantities));
  return all;
}

// `left` is `first` times `second` or `factor`, plus `shift`.
struct Relation {
  int64_t Factor(const std::vector<Quantity>& all) const {
    return second ? all[*second].value : factor;
  }
  bool HoldsIn(const std::vector<Quantity>& all) const {
    return all[left].value == all[first].value * Factor(all) + shift;
  }

  size_t left;
  size_t first;
  std::optional<size_t> second;
  int64_t factor = 1;
  int64_t shift = 0;
};

void AddProducts(const std::vector<Quantity>& all, size_t left, size_t first,
                 std::vector<Relation>& relations) {
  const Quantity& a = all[left];
  const Quantity& b = all[first];
  for (size_t second = first + 1; second < all.size() && b.value > 1;
       ++second) {
    const Quantity& c = all[second];
    // A tensor's own sizes multiply to its elements in any case.
    const bool involves_two = a.of_tensor()
                                  ? b.owner != a.owner && c.owner != a.owner
                                  : c.of_tensor();
    const int64_t shift =
        a.counts_offsets && a.value != b.value * c.value ? 1 : 0;
    if (second != left && c.value > 1 && involves_two && b.kind != kTotal &&
        c.kind != kTotal)
      relations.push_back({left, first, second, 1, shift});
  }
}

std::vector<Relation> RelationsOf(const std::vector<Quantity>& all) {
  std::vector<Relation> relations;
  for (size_t left = 0; left < all.size(); ++left) {
    const Quantity& a = all[left];
    for (size_t first = 0; first < all.size() && a.value > 1; ++first) {
      const Quantity& b = all[first];
      if (first == left) continue;
      if (a.kind != kTotal) AddProducts(all, left, first, relations);
      if (a.owner == b.owner || !(a.of_tensor() || b.of_tensor())) continue;
      const bool is_chance = (a.kind == kTotal && b.kind != kSize) ||
                             (b.kind == kTotal && a.kind != kSize);
      if (left < first && !is_chance) relations.push_back({left, first});
      if (a.counts_offsets)
        relations.push_back({.left = left, .first = first, .shift = 1});
      for (const int64_t packed : {2, 4, 8}) {
        if (b.counts_bytes && !a.counts_bytes && a.kind != kTotal)
          relations.push_back({.left = left, .first = first, .factor = packed});
      }
    }
    std::erase_if(relations,
                  [&](const Relation& each) { return !each.HoldsIn(all); });
  }
  return relations;
}

// Adds the one change that makes the relation hold again, if there is one.
bool Repair(const Relation& relation, const std::vector<Quantity>& before,
            const std::vector<Quantity>& now, SizeMap& sizes) {
  const auto change = [&](size_t index, int64_t dividend, int64_t divisor) {
    const Quantity& old = before[index];
    return (old.kind == kSize || old.kind == kTotal) && old.value > 1 &&
           divisor > 0 && dividend >= 0 && dividend % divisor == 0 &&
           sizes.try_emplace(old.value, dividend / divisor).second;
  };
  const int64_t first = now[relation.first].value;
  const int64_t factor = relation.Factor(now);
  const int64_t product = now[relation.left].value - relation.shift;
  return change(relation.left, first * factor + relation.shift, 1) ||
         change(relation.first, product, factor) ||
         (relation.second && change(*relation.second, product, first));
}

int64_t Mapped(const SizeMap& sizes, int64_t size) {
  const auto found = sizes.find(size);
  return found != sizes.end() ? found->second : size;
}

// `count` values of the same kind as those of `old`.
Integers Regrown(const TensorLiteral& old, size_t count, const SizeMap& sizes,
                 const Integers& all_sizes) {
  Integers values = IntegersOf(old);
  if (values.empty() || count == 0) return {};
  const int64_t total = TotalOf(old, values);
  const bool covers = total > 1 && std::ranges::count(all_sizes, total) > 0;
  int64_t left = covers ? Mapped(sizes, total) : total;
  if (AreOffsets(old, values) && (covers || !IsPermutation(values))) {
    values.resize(count, left);
    for (int64_t& offset : values) offset = std::min(offset, left);
    values.back() = count > 1 ? left : 0;
  } else if (IsPermutation(values) && count != values.size()) {
    values.resize(count);
    std::iota(values.rbegin(), values.rend(), 0);
  } else if (covers && std::ranges::min(values) >= 0 &&
             !IsPermutation(values)) {
    values.resize(count);
    for (int64_t& length : values) left -= length = std::min(length, left);
    values.back() += left;
  } else {
    // Any size above all of them may be the one that they index.
    const int64_t largest = std::ranges::max(values);
    for (const auto& [from, to] : sizes) {
      if (largest >= from || to >= from) continue;
      for (int64_t& index : values) index %= std::max<int64_t>(to, 1);
    }
    values.resize(std::min(values.size(), count));
  }
  return values;
}

bool ChangeNumbers(ParsedCall& call, const SizeMap& sizes) {
  bool changed_number = false;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    if (call.pinned_values.contains(i) || NumbersIn(call, i).empty()) continue;
    ForEachLiteral(std::span(&call.arguments[i], 1), [&](Literal& literal) {
      auto* value = std::get_if<c10::IValue>(&literal.value);
      if (value == nullptr || !value->isInt() || value->toInt() < 2 ||
          !sizes.contains(value->toInt()))
        return;
      *value = sizes.at(value->toInt());
      changed_number |= !IsList(call.arguments[i]);
    });
  }
  return changed_number;
}

// A size may occur several times in a tensor, and a repair may multiply it.
bool IsTooLarge(const ParsedCall& call, const SizeMap& sizes) {
  double total = 0;
  for (const TensorLiteral* tensor : TensorsOf(call)) {
    double elements = 1;
    for (const Size size : tensor->meta.sizes)
      elements *= static_cast<double>(Mapped(sizes, size.value()));
    total += elements;
  }
  return total > std::max(0x1p21, static_cast<double>(ElementsOf(call)));
}

bool Apply(const ParsedCall& before, const SizeMap& sizes, ParsedCall& call) {
  call = before;
  ReplaceSizes(call, sizes);
  const std::vector<const TensorLiteral*> old = TensorsOf(before);
  const std::vector<TensorLiteral*> tensors = TensorsOf(call);
  const std::vector<size_t> positions = PositionsOf(call);
  const Integers all_sizes = DistinctSizes(before);
  for (size_t i = 0; i < old.size(); ++i) {
    if (!IsIndexLike(*old[i]) || call.pinned_values.contains(positions[i]))
      continue;
    const Integers values =
        Regrown(*old[i], tensors[i]->meta.numel().value(), sizes, all_sizes);
    tensors[i]->values.assign(values.begin(), values.end());
  }
  return ChangeNumbers(call, sizes);
}

}  // namespace

bool IsIndexLike(const TensorLiteral& tensor) {
  return tensor.meta.dtype == kLong || tensor.meta.dtype == kInt;
}

bool HasIndices(const ParsedCall& call) {
  return std::ranges::any_of(TensorsOf(call), [](const TensorLiteral* tensor) {
    return IsIndexLike(*tensor);
  });
}

int64_t ElementsOf(const ParsedCall& call) {
  int64_t total = 0;
  for (const TensorLiteral* tensor : TensorsOf(call))
    total += tensor->meta.numel().value();
  return total;
}

bool KeepsRelations(const ParsedCall& before, const ParsedCall& after) {
  const std::vector<Quantity> old = QuantitiesOf(before);
  const std::vector<Quantity> now = QuantitiesOf(after);
  return old.size() == now.size() &&
         std::ranges::all_of(RelationsOf(old), [&](const Relation& each) {
           return each.HoldsIn(now);
         });
}

Resizing ChangeSize(ParsedCall& call, int64_t from, int64_t to) {
  const ParsedCall before = call;
  const std::vector<Quantity> old = QuantitiesOf(before);
  const std::vector<Relation> relations = RelationsOf(old);
  SizeMap sizes = {{from, to}};
  for (int repairs = 0;; ++repairs) {
    if (IsTooLarge(before, sizes)) {
      call = before;
      return {Doubt::kOdd};
    }
    const bool changed_number = Apply(before, sizes, call);
    const std::vector<Quantity> now = QuantitiesOf(call);
    const auto broken = std::ranges::find_if(
        relations, [&](const Relation& each) { return !each.HoldsIn(now); });
    if (broken == relations.end()) {
      const bool is_sure =
          !changed_number && sizes.size() == 1 && !HasIndices(call);
      return {is_sure ? Doubt::kNone : Doubt::kGuessed, changed_number};
    }
    if (repairs == kMostRepairs || !Repair(*broken, old, now, sizes))
      return {Doubt::kOdd, changed_number};
  }
}

}  // namespace faux::internal
