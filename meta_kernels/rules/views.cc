// Views that keep the dtype.

#include "meta_kernels/rules/views.h"

#include <algorithm>
#include <utility>

#include "meta_kernels/core/piece_count.h"
#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/requirements.h"

namespace faux::internal {
namespace {

void RemoveDim(TensorMeta& view, int64_t dim) {
  view.sizes.erase(view.sizes.begin() + dim);
  view.strides.erase(view.strides.begin() + dim);
}

// As of an item(), which may count from either end.
bool HasUnknownSign(Size index) {
  return !index.is_plain() && !index.sym().has_hint() &&
         !index.sym().sym_ge(0).maybe_as_bool();
}

Size ClampIndex(Size index, Size length) {
  if (HasUnknownSign(index)) [[unlikely]] {
    const Size is_negative = -Min(Max(index, -1), 0);
    return Min(Max(index + is_negative * length, 0), length);
  }
  if (index >= 0) return Min(index, length);
  // No length reaches so far, and symbolic arithmetic on it would overflow.
  if (!length.is_plain() &&
      index.sym().maybe_as_int().value_or(0) <= -INT64_MAX)
    return 0;
  return Max(Max(index, -INT64_MAX) + length, 0);
}

// The distance between the clamped indices, in a form that names the length
// once where it can. Else the expression would double with each nested slice.
[[gnu::noinline]] Size SymbolicSpan(Size length, Size start, Size end) {
  // The form below would overflow with these.
  constexpr int64_t kFar = int64_t{1} << 45;
  const auto number = [](Size n) { return n.sym().maybe_as_int().value_or(0); };
  if (number(start) > kFar || number(start) < -kFar || number(end) < -kFar ||
      HasUnknownSign(start) || HasUnknownSign(end)) {
    return Max(ClampIndex(end, length) - ClampIndex(start, length), 0);
  }
  const Size last = end >= 0 ? Min(end, length) : length + end;
  return Max(start >= 0 ? last - start : Min(last, last - length - start), 0);
}

TensorMeta Alias(const TensorMeta& self) { return self; }

TensorMeta ReshapeAlias(const TensorMeta& self, Sizes size, Sizes stride) {
  FAUX_CHECK(size.size() == stride.size(), "size ", size, " and stride ",
             stride, " differ in length");
  TensorMeta view = self;
  view.sizes.Assign(size);
  view.strides.Assign(stride);
  return view;
}

TensorMeta AsStrided(const TensorMeta& self, Sizes size, Sizes stride,
                     std::optional<Size> storage_offset) {
  TensorMeta view = ReshapeAlias(self, size, stride);
  view.offset = storage_offset.value_or(self.offset);
  FAUX_CHECK(view.offset >= 0, "storage_offset ", view.offset, " is negative");
  for (int64_t dim = 0; dim < view.dim(); ++dim) {
    FAUX_CHECK(size[dim] >= 0 && stride[dim] >= 0, "size ", size,
               " and stride ", stride, " must not be negative");
  }
  FAUX_CHECK(SpannedBytes(view) <= self.storage.nbytes, "the view needs ",
             SpannedBytes(view), " bytes, but the storage has ",
             self.storage.nbytes);
  return view;
}

TensorMeta T(const TensorMeta& self) {
  CheckRank("self", self, 0, 2);
  return Transpose(self, 0, -1);
}

TensorMeta SqueezeAll(const TensorMeta& self) {
  TensorMeta view = self;
  for (int64_t dim = self.dim() - 1; dim >= 0; --dim) {
    if (self.sizes[dim] == 1) RemoveDim(view, dim);
  }
  return view;
}

TensorMeta SqueezeDim(const TensorMeta& self, int64_t dim) {
  return Squeeze(self, {dim});
}

TensorMeta Unfold(const TensorMeta& self, int64_t dimension, Size size,
                  Size step) {
  const int64_t dim = WrapDim(dimension, self.dim());
  const Size length = self.dim() == 0 ? 1 : self.sizes[dim];
  FAUX_CHECK(size >= 0 && size <= length, "size ", size,
             " must be between 0 and ", length);
  FAUX_CHECK(step > 0, "step must be positive, not ", step);
  TensorMeta view = self;
  view.sizes.push_back(size);
  view.strides.push_back(self.dim() == 0 ? 1 : self.strides[dim]);
  if (self.dim() > 0) {
    view.sizes[dim] = (length - size) / step + 1;
    view.strides[dim] *= step;
  }
  return view;
}

TensorMeta UnfoldBackward(const TensorMeta& grad_in, Sizes input_sizes,
                          int64_t dim, Size size, Size step) {
  FAUX_CHECK_VALUE(step > 0, "step must be positive, not ", step);
  TensorMeta result = Empty(input_sizes, grad_in.options());
  const TensorMeta windows = Unfold(result, dim, size, step);
  if (step >= size) {
    CheckExpandsTo("grad_in", grad_in, windows.sizes);
  } else {
    CheckKernelDtype(grad_in, kNumbers | kBool);
    // The other dimensions broadcast.
    CheckRank("grad_in", grad_in, windows.dim());
    CheckExpandsTo("grad_in", grad_in, windows.sizes);
    const int64_t along = WrapDim(dim, result.dim());
    FAUX_CHECK(grad_in.sizes[along] == windows.sizes[along] &&
                   grad_in.size(-1) == size,
               "grad_in must have sizes ", Sizes(windows.sizes), ", not ",
               Sizes(grad_in.sizes));
  }
  return result;
}

std::vector<TensorMeta> SplitWithSizes(const TensorMeta& self,
                                       Sizes split_sizes, int64_t dim) {
  CheckMinRank("self", self, 1);
  dim = WrapDim(dim, self.dim());
  std::vector<TensorMeta> pieces(split_sizes.size(), self);
  Size start = 0;
  for (size_t i = 0; i < pieces.size(); ++i) {
    FAUX_CHECK(MustBeAtLeast(split_sizes[i], 0), "split_sizes ", split_sizes,
               " must not be negative");
    pieces[i].sizes[dim] = split_sizes[i];
    pieces[i].offset += start * self.strides[dim];
    start += split_sizes[i];
  }
  FAUX_CHECK(MustBeEqual(start, self.sizes[dim]), "split_sizes ", split_sizes,
             " must add up to ", self.sizes[dim]);
  return pieces;
}

std::vector<TensorMeta> Split(const TensorMeta& self, Size split_size,
                              int64_t dim) {
  CheckMinRank("self", self, 1);
  FAUX_CHECK(split_size >= 0, "split_size ", split_size, " is negative");
  const Size length = self.size(dim);
  FAUX_CHECK(split_size > 0 || length == 0,
             "split_size 0 cannot split a dimension of size ", length);
  const int64_t count =
      length == 0 ? 1 : PieceCount((length - 1) / split_size + 1);
  SizeVector sizes(count, split_size);
  sizes.back() = length - split_size * (count - 1);
  return SplitWithSizes(self, sizes, dim);
}

std::vector<TensorMeta> Unbind(const TensorMeta& self, int64_t dim) {
  std::vector<TensorMeta> slices(PieceCount(self.size(dim)));
  for (int64_t i = 0; i < std::ssize(slices); ++i) {
    slices[i] = Select(self, dim, i);
  }
  return slices;
}

FAUX_RULES(rules) {
  rules.Add({"alias", "detach"}, Alias);
  rules.Add({"as_strided", "as_strided_"}, AsStrided);
  rules.Add("_reshape_alias", ReshapeAlias);
  rules.Add({"view", "_unsafe_view"}, View);
  rules.Add("expand", Expand);
  rules.Add("permute", Permute);
  rules.Add({"transpose.int", "transpose_"}, Transpose);
  rules.Add({"t", "t_"}, T);
  rules.Add({"unsqueeze", "unsqueeze_"}, Unsqueeze);
  rules.Add({"squeeze", "squeeze_"}, SqueezeAll);
  rules.Add({"squeeze.dim", "squeeze_.dim"}, SqueezeDim);
  rules.Add({"squeeze.dims", "squeeze_.dims"}, Squeeze);
  rules.Add("select.int", Select);
  rules.Add("slice.Tensor", Slice);
  rules.Add("diagonal", Diagonal);
  rules.Add("unfold", Unfold);
  rules.Add("unfold_backward", UnfoldBackward);
  rules.Add("split.Tensor", Split);
  rules.Add("split_with_sizes", SplitWithSizes);
  rules.Add("unbind.int", Unbind);

  rules.Describe("_unsafe_view", {.flops = NoFlops});
  rules.Describe("detach", {.detaches = true});
  rules.Describe(
      {"as_strided", "as_strided_", "as_strided_copy", "as_strided_scatter",
       "_reshape_alias", "_reshape_alias_copy"},
      {.addresses_storage = true});
}

}  // namespace

SizeVector InferSizes(Sizes size, Size numel) {
  SizeVector sizes(size);
  Size* open = nullptr;
  Size known = 1;
  for (Size& entry : sizes) {
    if (entry == -1 && open == nullptr) {
      open = &entry;
      continue;
    }
    FAUX_CHECK(entry >= 0, "size ", size, " may hold one -1 and nothing less");
    known *= entry;
  }
  FAUX_CHECK(open == nullptr ? known == numel : known > 0 && numel % known == 0,
             "size ", size, " does not determine a shape of ", numel,
             " elements");
  if (open != nullptr) *open = numel / known;
  return sizes;
}

[[gnu::flatten]] TensorMeta View(const TensorMeta& self, Sizes size) {
  const SizeVector sizes = InferSizes(size, self.numel());
  const std::optional<SizeVector> strides = ViewStrides(self, sizes);
  FAUX_CHECK(strides.has_value(), "no view of size ", size, " has strides ",
             Sizes(self.strides), "; use reshape");
  return ReshapeAlias(self, sizes, *strides);
}

TensorMeta Reshape(const TensorMeta& self, Sizes size) {
  const SizeVector sizes = InferSizes(size, self.numel());
  if (const auto strides = ViewStrides(self, sizes)) {
    return ReshapeAlias(self, sizes, *strides);
  }
  return View(EmptyLike(self, MemoryFormat::Contiguous), sizes);
}

TensorMeta Expand(const TensorMeta& self, Sizes size) {
  const int64_t rank = std::ssize(size);
  const int64_t added = rank - self.dim();
  FAUX_CHECK(added >= 0, "size ", size, " has fewer dimensions than self");
  TensorMeta view = ReshapeAlias(self, size, size);
  for (int64_t dim = rank - 1; dim >= 0; --dim) {
    const bool is_new = dim < added;
    const Size current = is_new ? 1 : self.sizes[dim - added];
    if (size[dim] == -1 && !is_new) view.sizes[dim] = current;
    FAUX_CHECK(
        view.sizes[dim] >= 0 && (view.sizes[dim] == current || current == 1),
        "cannot expand sizes ", Sizes(self.sizes), " to ", size);
    if (view.sizes[dim] != current || self.dim() == 0) {
      view.strides[dim] = 0;
    } else if (is_new) {
      view.strides[dim] = view.sizes[dim + 1] * view.strides[dim + 1];
    } else {
      view.strides[dim] = self.strides[dim - added];
    }
  }
  return view;
}

TensorMeta Permute(const TensorMeta& self, Dims dims) {
  FAUX_CHECK(std::ssize(dims) == self.dim(), "dims ", dims, " must name all ",
             self.dim(), " dimensions");
  TensorMeta view = self;
  c10::SmallVector<bool> seen(dims.size());
  for (int64_t i = 0; i < self.dim(); ++i) {
    const int64_t dim = WrapDim(dims[i], self.dim());
    FAUX_CHECK(!std::exchange(seen[dim], true), "dimension ", dim,
               " appears twice in ", dims);
    view.sizes[i] = self.sizes[dim];
    view.strides[i] = self.strides[dim];
  }
  return view;
}

TensorMeta Transpose(const TensorMeta& self, int64_t dim0, int64_t dim1) {
  dim0 = WrapDim(dim0, self.dim());
  dim1 = WrapDim(dim1, self.dim());
  TensorMeta view = self;
  if (dim0 != dim1) {
    std::swap(view.sizes[dim0], view.sizes[dim1]);
    std::swap(view.strides[dim0], view.strides[dim1]);
  }
  return view;
}

TensorMeta Unsqueeze(const TensorMeta& self, int64_t dim) {
  dim = WrapDim(dim, self.dim() + 1);
  TensorMeta view = self;
  view.sizes.insert(view.sizes.begin() + dim, 1);
  view.strides.insert(
      view.strides.begin() + dim,
      dim < self.dim() ? self.sizes[dim] * self.strides[dim] : 1);
  return view;
}

TensorMeta Squeeze(const TensorMeta& self, Dims dims) {
  const DimSet chosen = WrapDims(dims, self.dim());
  TensorMeta view = self;
  for (int64_t dim = self.dim() - 1; dim >= 0; --dim) {
    if (chosen[dim] && self.sizes[dim] == 1) RemoveDim(view, dim);
  }
  return view;
}

TensorMeta Select(const TensorMeta& self, int64_t dim, Size index) {
  const Size length = self.size(dim);
  FAUX_CHECK_INDEX(index >= -length && index < length, "index ", index,
                   " is out of range for size ", length);
  TensorMeta view = self;
  view.offset += (index < 0 ? index + length : index) * self.stride(dim);
  RemoveDim(view, WrapDim(dim, self.dim()));
  return view;
}

TensorMeta Slice(const TensorMeta& self, int64_t dim, std::optional<Size> start,
                 std::optional<Size> end, Size step) {
  const Size length = self.size(dim);
  FAUX_CHECK(step > 0, "step must be positive, not ", step);
  const Size first = start ? ClampIndex(*start, length) : 0;
  const Size span =
      length.is_plain()
          ? Max((end ? ClampIndex(*end, length) : length) - first, 0)
          : SymbolicSpan(length, start.value_or(0), end.value_or(INT64_MAX));
  dim = WrapDim(dim, self.dim());
  TensorMeta view = self;
  view.offset += first * self.strides[dim];
  view.sizes[dim] = step == 1 ? span : (span - 1) / step + 1;
  view.strides[dim] *= step;
  return view;
}

TensorMeta Diagonal(const TensorMeta& self, Size offset, int64_t dim1,
                    int64_t dim2) {
  dim1 = WrapDim(dim1, self.dim());
  dim2 = WrapDim(dim2, self.dim());
  FAUX_CHECK(dim1 != dim2, "dim1 and dim2 are both ", dim1);
  const Size row = Max(-offset, 0);
  const Size column = Max(offset, 0);
  const Size length =
      Max(Min(self.sizes[dim1] - row, self.sizes[dim2] - column), 0);
  TensorMeta view = self;
  if (length != 0) {
    view.offset += row * self.strides[dim1] + column * self.strides[dim2];
  }
  RemoveDim(view, std::max(dim1, dim2));
  RemoveDim(view, std::min(dim1, dim2));
  view.sizes.push_back(length);
  view.strides.push_back(self.strides[dim1] + self.strides[dim2]);
  return view;
}

}  // namespace faux::internal
