// Indexing with lists of tensors, with masks, and with flat positions.

#include "meta_kernels/rules/indexing.h"

#include <algorithm>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

constexpr DtypeSet kFillable = kIndexable | kComplexHalf;
constexpr DtypeSet kMovable = kFillable | kFloat8;

bool IsMask(const TensorMeta& index) {
  return (kBool | kByte).has(index.dtype);
}

// The index tensors of a call, with one for each dimension of a mask.
struct Selection {
  c10::SmallVector<TensorMeta, 4> indices;
  // The dimension of self that each of them indexes.
  DimVector dims;
  // What they broadcast to.
  SizeVector sizes;
  // If masks select an unknown number of elements, the most that it can be.
  // Their indices then have one element.
  std::optional<Size> most_selected;

  // Where `sizes` go in the result: in front, unless the dims are adjacent.
  int64_t position() const {
    return dims.back() - dims.front() < std::ssize(dims) ? dims.front() : 0;
  }
};

void CheckIndexCount(const TensorMeta& self, TensorList indices) {
  FAUX_CHECK_INDEX(std::ssize(indices) <= self.dim(), indices.size(),
                   " indices are too many for self with sizes ",
                   Sizes(self.sizes));
}

void CheckMaskFits(const TensorMeta& self, int64_t dim,
                   const TensorMeta& mask) {
  FAUX_CHECK_INDEX(
      dim + mask.dim() <= self.dim() &&
          Sizes(self.sizes).slice(dim, mask.dim()).equals(mask.sizes),
      "a mask with sizes ", Sizes(mask.sizes), " does not match ",
      Sizes(self.sizes), " from dimension ", dim);
}

bool CanBroadcast(Sizes first, Sizes second) {
  return std::equal(first.rbegin(),
                    first.rbegin() + static_cast<int64_t>(
                                         std::min(first.size(), second.size())),
                    second.rbegin(),
                    [](Size a, Size b) { return a == b || a == 1 || b == 1; });
}

Selection ReadIndices(const TensorMeta& self, TensorList indices) {
  Selection selection;
  int64_t dim = 0;
  for (const TensorMeta& index : indices) {
    if (!index.defined()) {
      ++dim;
      continue;
    }
    FAUX_CHECK_INDEX(IsMask(index) || IsIndexDtype(index.dtype),
                     "an index must be int64, int32, uint8 or bool, not ",
                     DtypeName(index.dtype));
    if (!IsMask(index)) {
      selection.dims.push_back(dim++);
      selection.indices.push_back(
          index.device == self.device
              ? index
              : EmptyLike(index, self.options(index.dtype)));
      continue;
    }
    CheckMaskFits(self, dim, index);
    for (int64_t i = 0; i < index.dim(); ++i) {
      selection.dims.push_back(dim++);
      selection.indices.push_back(
          Empty({index.empty() ? 0 : 1}, self.options(kLong)));
    }
    if (index.dim() > 0 && !index.empty()) {
      selection.most_selected =
          Min(index.numel(), selection.most_selected.value_or(index.numel()));
    }
  }
  FAUX_CHECK(!selection.dims.empty(), "indices hold no index");
  FAUX_CHECK_INDEX(dim <= self.dim(), "indices reach past the ", self.dim(),
                   " dimensions of self");
  return selection;
}

void BroadcastIndices(const TensorMeta& self, Selection& selection) {
  for (const TensorMeta& index : selection.indices) {
    FAUX_CHECK_INDEX(CanBroadcast(index.sizes, selection.sizes),
                     "an index with sizes ", Sizes(index.sizes),
                     " does not broadcast with ", Sizes(selection.sizes));
    BroadcastWith(index.sizes, selection.sizes);
  }
  for (const int64_t dim : selection.dims) {
    FAUX_CHECK_INDEX(self.sizes[dim] != 0 || selection.most_selected ||
                         Product(selection.sizes) == 0,
                     "no index is valid for the empty dimension ", dim);
  }
}

// Self with the result's sizes, standing still along the selected dimensions.
TensorMeta Restrided(const TensorMeta& self, const Selection& selection) {
  TensorMeta view = self;
  for (int64_t i = std::ssize(selection.dims) - 1; i >= 0; --i) {
    view.sizes.erase(view.sizes.begin() + selection.dims[i]);
    view.strides.erase(view.strides.begin() + selection.dims[i]);
  }
  view.sizes.insert(view.sizes.begin() + selection.position(),
                    selection.sizes.begin(), selection.sizes.end());
  view.strides.insert(view.strides.begin() + selection.position(),
                      selection.sizes.size(), 0);
  return view;
}

// Gives each index the result's rank, as the kernel iterates over them.
void AlignIndices(int64_t rank, Selection& selection) {
  SizeVector aligned(rank, 1);
  std::ranges::copy(selection.sizes, aligned.begin() + selection.position());
  bool same_strides = true;
  for (TensorMeta& index : selection.indices) {
    if (index.sizes != selection.sizes) index = Expand(index, selection.sizes);
    index = Reshape(ToDtype(index, kLong), aligned);
    same_strides &= index.strides == selection.indices.front().strides;
  }
  if (same_strides || !selection.indices.front().is_cuda()) return;
  for (TensorMeta& index : selection.indices) index = Contiguous(index);
}

TensorMeta Index(DynamicSizes unknown, const TensorMeta& self,
                 TensorList indices) {
  FAUX_CHECK_INDEX(!indices.empty(), "indices must not be empty");
  CheckIndexCount(self, indices);
  for (const TensorMeta& index : indices) {
    if (!index.device.is_cpu()) CheckSameDevice("an index", index, self.device);
  }
  Selection selection = ReadIndices(self, indices);
  BroadcastIndices(self, selection);
  CheckKernelDtype(self, {/*cpu=*/kAnyDtype, /*cuda=*/kMovable});
  if (selection.most_selected) {
    if (selection.sizes.back() != 1 ||
        std::ranges::count_if(indices, IsMask) > 1) {
      ThrowDataDependent(
          {"the values of a mask decide whether the indices broadcast"});
    }
    const TensorMeta* mask = std::ranges::find_if(indices, IsMask);
    selection.sizes.back() = unknown.Between(0, selection.most_selected, mask);
    const int64_t first =
        std::ranges::count_if(indices.begin(), mask, &TensorMeta::defined);
    std::fill_n(selection.indices.begin() + first, mask->dim(),
                Empty({selection.sizes.back()}, self.options(kLong)));
  }
  const TensorMeta source = Restrided(self, selection);
  AlignIndices(source.dim(), selection);
  c10::SmallVector<const TensorMeta*, 5> operands = {&source};
  for (const TensorMeta& index : selection.indices) operands.push_back(&index);
  return Elementwise(operands, self.dtype);
}

void CheckMaskedFill(const TensorMeta& self, const TensorMeta& mask) {
  CheckSameDevice("mask", mask, self.device);
  CheckDtype("mask", mask, kBool);
  CheckNoPartialOverlap(self, mask);
  CheckExpandsTo("mask", mask, self.sizes);
  CheckKernelDtype(self, kFillable);
}

TensorMeta MaskedFill(const TensorMeta& self, const TensorMeta& mask,
                      const Scalar& value) {
  CheckMaskedFill(self, mask);
  CheckScalarFits("value", value, self.dtype);
  return self;
}

TensorMeta MaskedFillTensor(const TensorMeta& self, const TensorMeta& mask,
                            const TensorMeta& value) {
  CheckRank("value", value, 0);
  FAUX_CHECK(self.is_cuda() || !value.is_cuda(), "value is on ", value.device,
             " but self is on the CPU");
  CheckMaskedFill(self, mask);
  return self;
}

// The lone mask, if the kernel hands the call to masked_fill_.
OptionalTensor FillMask(const TensorMeta& self, TensorList indices,
                        const TensorMeta& values) {
  if (!values.device.is_cpu() || values.numel() != 1) return nullptr;
  OptionalTensor mask = nullptr;
  for (const TensorMeta& index : indices) {
    if (!index.defined()) continue;
    if (!IsMask(index) || index.device != self.device || mask != nullptr) {
      return nullptr;
    }
    mask = &index;
    CheckMaskFits(self, mask - indices.data(), index);
  }
  return mask;
}

// The sizes that values must expand to. Masks are trusted to select as many
// elements as there are values, as indices are trusted to be in range.
SizeVector SelectedSizes(const TensorMeta& self, const Selection& selection,
                         const TensorMeta& values) {
  SizeVector sizes = Restrided(self, selection).sizes;
  if (!selection.most_selected || selection.sizes.back() != 1) return sizes;
  const int64_t dim = selection.position() + std::ssize(selection.sizes) - 1;
  const int64_t from_end = dim - std::ssize(sizes);
  if (-from_end <= values.dim()) {
    sizes[dim] = Min(values.size(from_end), *selection.most_selected);
  }
  return sizes;
}

TensorMeta IndexPut(const Environment& environment, const TensorMeta& self,
                    TensorList indices, const TensorMeta& values,
                    bool accumulate) {
  CheckIndexCount(self, indices);
  if (const OptionalTensor mask = FillMask(self, indices, values);
      mask != nullptr && !accumulate) {
    CheckDtype("a mask", *mask, kBool);
    CheckKernelDtype(self, kFillable);
    return self;
  }
  CheckNoOverlap(self, values);
  for (const TensorMeta& index : indices) CheckNoOverlap(self, index);
  Selection selection = ReadIndices(self, indices);
  // To order its writes, CUDA sorts the indices and works on a contiguous self.
  const bool sorts =
      self.is_cuda() &&
      (accumulate || (environment.deterministic && values.numel() > 1));
  if (sorts) {
    // That kernel's error for a mismatch is not an IndexError.
    for (const TensorMeta& index : selection.indices) {
      BroadcastWith(index.sizes, selection.sizes);
    }
  }
  BroadcastIndices(self, selection);
  if (values.dim() > 0) CheckSameDevice("values", values, self.device);
  const SizeVector sizes = SelectedSizes(self, selection, values);
  CheckExpandsTo("values", values, sizes);
  if (sorts && Product(sizes) == 0) return self;
  CheckSameDtype("values", values, "self", self);
  CheckKernelDtype(self, kMovable);
  if (sorts) CheckNoInternalOverlap(self);
  return self;
}

TensorMeta MaskedScatter(const TensorMeta& self, const TensorMeta& mask,
                         const TensorMeta& source) {
  CheckNoInternalOverlap(self);
  CheckSameDtype("source", source, "self", self);
  CheckDtype("mask", mask, kBool);
  CheckExpandsTo("mask", mask, self.sizes);
  if (!self.is_cuda() || !self.empty()) CheckKernelDtype(self, kIndexable);
  return self;
}

// LibTorch's kernel selects by the mask, but then pads to a known size.
TensorMeta MaskedScatterBackward(const TensorMeta& grad_output,
                                 const TensorMeta& mask, Sizes sizes) {
  CheckDtype("mask", mask, kBool);
  Broadcast(grad_output.sizes, mask.sizes);
  CheckKernelDtype(grad_output, kMovable);
  return Empty(sizes, grad_output.options());
}

void CheckFlatIndex(const TensorMeta& self, const TensorMeta& index) {
  CheckDtype("index", index, kLong);
  if (index.empty()) return;
  FAUX_CHECK_INDEX(!self.empty(), "no index is valid for an empty tensor");
  CheckKernelDtype(self, kIndexable);
}

TensorMeta Take(const TensorMeta& self, const TensorMeta& index) {
  CheckFlatIndex(self, index);
  return Empty(index.sizes, self.options());
}

TensorMeta TakeOut(const TensorMeta& self, const TensorMeta& index,
                   const TensorMeta& out) {
  CheckFlatIndex(self, index);
  CheckNoOverlap(out, self);
  CheckNoOverlap(out, index);
  return WriteOut(out, Elementwise({&index}, self.dtype),
                  {.overlap = Overlap::kWithItself});
}

TensorMeta Put(const TensorMeta& self, const TensorMeta& index,
               const TensorMeta& source) {
  CheckDtype("index", index, kLong);
  CheckSameDtype("source", source, "self", self);
  FAUX_CHECK_INDEX(source.numel() == index.numel(), "source has ",
                   source.numel(), " elements but index has ", index.numel());
  CheckFlatIndex(self, index);
  CheckNoInternalOverlap(self);
  CheckNoOverlap(self, index);
  CheckNoOverlap(self, source);
  return self;
}

void IndicesFitSelf(const NamedCall& call) {
  const int64_t count = call["indices"].length;
  const int64_t rank = call.tensor("self").dim();
  FAUX_CHECK_INDEX(count <= rank, count, " indices are too many for ", rank,
                   " dimensions");
}

FAUX_RULES(rules) {
  constexpr Traits kOwnDevices = {.devices = Devices::kCheckedByRule};
  rules.Add(
      "index.Tensor", Index,
      {.devices = Devices::kCheckedByRule, .overlap = Overlap::kWithInputs});
  rules.Add("_index_put_impl_", IndexPut, kOwnDevices);
  rules.Add("masked_fill_.Scalar", MaskedFill);
  rules.Add("masked_fill_.Tensor", MaskedFillTensor, kOwnDevices);
  rules.Add("masked_scatter_", MaskedScatter);
  rules.Add("masked_scatter_backward", MaskedScatterBackward);
  rules.Add("take", Take);
  rules.Add("take.out", TakeOut);
  rules.Add("put_", Put);

  rules.Describe("index", {.flops = NoFlops});
  rules.Describe(
      {"_unsafe_masked_index", "_unsafe_masked_index_put_accumulate"},
      {.precondition = IndicesFitSelf});
}

}  // namespace
}  // namespace faux::internal
