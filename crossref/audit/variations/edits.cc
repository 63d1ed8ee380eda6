#include "crossref/audit/variations/edits.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "crossref/audit/variations/trial.h"
#include "fake/dispatch/operator.h"
#include "meta_kernels/core/strides.h"

namespace faux::internal {

namespace {

bool IsInexact(const TensorMeta& meta) {
  return meta.is_floating() || meta.is_complex();
}

// It leaves the arguments at the positions `spared` alone.
void Edit(ParsedCall& call, Which which, const std::set<size_t>& spared,
          absl::FunctionRef<void(TensorLiteral&, bool written)> edit) {
  const std::vector<TensorLiteral*> tensors = TensorsOf(call);
  const std::vector<size_t> positions = PositionsOf(call);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (which.value_or(i) != i || tensors[i]->meta.wrapped_number ||
        spared.contains(positions[i])) {
      continue;
    }
    edit(*tensors[i], call.op->plan().arguments[positions[i]].written);
  }
}

void Compact(TensorLiteral& tensor) {
  tensor.meta.strides = FormatStrides(tensor.meta.sizes);
  tensor.meta.offset = 0;
  tensor.nbytes.reset();
  tensor.storage.reset();
}

// Keeps the order of the dimensions in memory, and any gaps, where it can.
void Resize(TensorLiteral& tensor, const SizeVector& sizes) {
  const TensorMeta old = tensor.meta;
  tensor.meta.sizes = sizes;
  const bool plain = old.strides == FormatStrides(old.sizes);
  Compact(tensor);
  tensor.meta.offset = old.offset;
  if (plain || sizes.size() != old.sizes.size()) return;
  std::vector<int64_t> order;
  for (int64_t dim = old.dim() - 1; dim >= 0; --dim) order.push_back(dim);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    return old.strides[a] < old.strides[b];
  });
  Size stride = 1;
  Size old_dense = 1;
  for (const int64_t dim : order) {
    if (old.strides[dim] > old_dense) stride *= 2;
    tensor.meta.strides[dim] = old.strides[dim] == 0 ? 0 : stride;
    if (old.strides[dim] == 0) continue;
    stride *= Max(sizes[dim], 1);
    old_dense = old.strides[dim] * Max(old.sizes[dim], 1);
  }
}

void EditSizes(ParsedCall& call, Which which,
               absl::FunctionRef<void(SizeVector&)> edit) {
  bool shrunk = false;
  Edit(call, which, call.pinned_values,
       [&](TensorLiteral& tensor, bool /*written*/) {
         SizeVector sizes = tensor.meta.sizes;
         edit(sizes);
         if (sizes == tensor.meta.sizes) return;
         shrunk |= Product(sizes) < tensor.meta.numel();
         Resize(tensor, sizes);
       });
  const std::optional<Dtype> main = MainDtype(call);
  Edit(call, kAllTensors, call.pinned_values,
       [&](TensorLiteral& tensor, bool /*written*/) {
         // Beside other dtypes, integers are likely to be indices.
         if (shrunk && kIntegers.has(tensor.meta.dtype) &&
             tensor.meta.dtype != main)
           tensor.values = {0};
       });
}

double Draw(std::mt19937_64& random) {
  return 0.1 + static_cast<double>(random() % 801) / 1000;
}

}  // namespace

bool IsDense(const TensorLiteral& tensor) {
  const TensorMeta& meta = tensor.meta;
  return meta.strides == FormatStrides(meta.sizes) && meta.offset == 0 &&
         !meta.conj && !meta.neg;
}

void MakeDense(ParsedCall& call, Which which) {
  Edit(call, which, call.pinned, [](TensorLiteral& tensor, bool /*written*/) {
    Compact(tensor);
    tensor.meta.conj = tensor.meta.neg = false;
  });
}

void SetLayout(ParsedCall& call, Which which, Layout layout) {
  const bool has_others = TensorsOf(call).size() > 1;
  const auto& spared =
      layout == Layout::kBroadcast ? call.pinned_values : call.pinned;
  Edit(call, which, spared, [&](TensorLiteral& tensor, bool written) {
    const bool indexes =
        has_others && (tensor.meta.dtype == kLong || tensor.meta.dtype == kInt);
    if (layout == Layout::kBroadcast && (written || indexes)) return;
    if (layout == Layout::kChannelsLast &&
        ChannelsLastFormat(tensor.meta.dim()) == MemoryFormat::Contiguous) {
      return;
    }
    Compact(tensor);
    Relayout(tensor.meta, layout);
  });
}

void SetLazy(ParsedCall& call, Which which, bool conj, bool neg) {
  Edit(call, which, call.pinned, [&](TensorLiteral& tensor, bool written) {
    if (written || !(kFloating | kComplex).has(tensor.meta.dtype)) return;
    tensor.meta.conj = conj && tensor.meta.is_complex();
    tensor.meta.neg = neg;
  });
}

std::vector<int64_t> DistinctSizes(const ParsedCall& call) {
  std::set<int64_t, std::greater<>> sizes;
  for (const TensorLiteral* tensor : TensorsOf(call)) {
    for (const Size size : tensor->meta.sizes) sizes.insert(size.value());
  }
  return {sizes.begin(), sizes.end()};
}

void ReplaceSizes(ParsedCall& call, const std::map<int64_t, int64_t>& sizes) {
  EditSizes(call, kAllTensors, [&](SizeVector& own) {
    for (Size& size : own) {
      const auto found = sizes.find(size.value());
      if (found != sizes.end()) size = found->second;
    }
  });
}

bool IsCount(const c10::Argument& argument) {
  c10::TypePtr type = argument.real_type();
  while (type->containedTypes().size() == 1) type = type->containedType(0);
  return type->kind() == c10::TypeKind::IntType ||
         type->kind() == c10::TypeKind::SymIntType;
}

void SetSize(ParsedCall& call, Which which, int64_t dim, int64_t size) {
  EditSizes(call, which, [&](SizeVector& sizes) {
    const int64_t index = dim < 0 ? dim + std::ssize(sizes) : dim;
    if (index >= 0 && index < std::ssize(sizes)) sizes[index] = size;
  });
}

int64_t HighestRank(const ParsedCall& call) {
  int64_t rank = 0;
  for (const TensorLiteral* tensor : TensorsOf(call)) {
    rank = std::max(rank, tensor->meta.dim());
  }
  return rank;
}

void SetRank(ParsedCall& call, Which which, int64_t rank) {
  const int64_t highest = HighestRank(call);
  EditSizes(call, which, [&](SizeVector& sizes) {
    if (!which && rank > 0 && std::ssize(sizes) != highest) return;
    while (std::ssize(sizes) < rank) sizes.insert(sizes.begin(), 2);
    while (std::ssize(sizes) > rank) sizes.erase(sizes.begin());
  });
}

std::optional<Dtype> MainDtype(const ParsedCall& call) {
  const std::vector<const TensorLiteral*> tensors = TensorsOf(call);
  for (const TensorLiteral* tensor : tensors) {
    if (IsInexact(tensor->meta)) return tensor->meta.dtype;
  }
  return tensors.empty() ? std::nullopt : std::optional(tensors[0]->meta.dtype);
}

void SetDtype(ParsedCall& call, Which which, Dtype dtype) {
  const std::optional<Dtype> main = MainDtype(call);
  const auto& spared = kFloating.has(dtype) ? call.pinned : call.pinned_values;
  Edit(call, which, spared, [&](TensorLiteral& tensor, bool /*written*/) {
    TensorMeta& meta = tensor.meta;
    if (meta.dtype == dtype || (!which && meta.dtype != main)) return;
    // Truncating would give zeros, which a kernel may divide by.
    if (IsInexact(meta) && IsIntegralOrBool(dtype)) tensor.values = {1, 3, 2};
    if (tensor.imag.empty()) tensor.imag = {0.4, -0.2, 0.7};
    meta.dtype = dtype;
    meta.conj &= meta.is_complex();
    meta.neg &= IsInexact(meta);
    meta.requires_grad &= IsInexact(meta);
    tensor.nbytes.reset();
    if (which) tensor.storage.reset();
  });
}

void SetRequiresGrad(ParsedCall& call, Which which, bool on) {
  Edit(call, which, on ? call.pinned_values : std::set<size_t>(),
       [&](TensorLiteral& tensor, bool /*written*/) {
         tensor.meta.requires_grad =
             on && (kFloating | kComplex).has(tensor.meta.dtype);
       });
}

void Alias(ParsedCall& call, size_t first, size_t second, int64_t shift) {
  const std::vector<TensorLiteral*> tensors = TensorsOf(call);
  const std::vector<size_t> positions = PositionsOf(call);
  if (call.pinned_values.contains(positions[first]) ||
      call.pinned_values.contains(positions[second])) {
    return;
  }
  // Above the numbers that an example would use.
  tensors[first]->storage = tensors[second]->storage = int64_t{1} << 20;
  tensors[second]->meta.offset = tensors[first]->meta.offset + shift;
}

void DrawValues(ParsedCall& call, std::mt19937_64& random, bool any_sign) {
  Edit(call, kAllTensors, call.pinned_values,
       [&](TensorLiteral& tensor, bool /*written*/) {
         if (!IsInexact(tensor.meta)) return;
         // A prime count, so that no rows repeat.
         tensor.values.resize(Min(tensor.meta.numel() + 1, 251).value());
         tensor.imag.resize(tensor.meta.is_complex() ? 7 : 0);
         for (double& value : tensor.values)
           value = Draw(random) * (!any_sign ? 1 : random() % 2 == 0 ? 4 : -4);
         for (double& value : tensor.imag) value = Draw(random) - 0.5;
       });
}

void ForgetValues(ParsedCall& call, Which which) {
  Edit(call, which, call.pinned_values,
       [](TensorLiteral& tensor, bool /*written*/) {
         // Zeros in their place could be divided by.
         if (kIntegers.has(tensor.meta.dtype)) return;
         tensor.values.clear();
         tensor.imag.clear();
       });
}

void EditValues(ParsedCall& call,
                absl::FunctionRef<void(TensorLiteral&)> edit) {
  Edit(call, kAllTensors, call.pinned_values,
       [&](TensorLiteral& tensor, bool /*written*/) { edit(tensor); });
}

void FlattenValues(ParsedCall& call, double value) {
  Edit(call, kAllTensors, call.pinned_values,
       [&](TensorLiteral& tensor, bool /*written*/) {
         if (IsInexact(tensor.meta) || tensor.meta.dtype == kBool) {
           tensor.values = {value};
           tensor.imag.clear();
         } else if (!tensor.values.empty()) {
           tensor.values = {value == 0 ? tensor.values.front()
                                       : tensor.values.back()};
         }
       });
}

}  // namespace faux::internal
