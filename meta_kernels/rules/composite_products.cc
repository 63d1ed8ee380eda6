// The calls that matmul and linear make. Their choices decide the strides of
// results and of gradients.

#include <algorithm>

#include "meta_kernels/core/inner_calls.h"
#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/requirements.h"

namespace faux::internal {

namespace {

Sizes BatchOf(const TensorMeta& matrices) {
  return matrices.sizes_but_last(std::min<int64_t>(matrices.dim(), 2));
}

TensorMeta Transposed(const InnerCalls& inner, const TensorMeta& matrices) {
  return inner.Call<"transpose.int">(matrices, -2, -1);
}

// Whether the batch of `rows` can join its rows without a copy.
bool BatchJoinsRows(const TensorMeta& rows) {
  for (int64_t dim = 1; dim < rows.dim() - 1; ++dim) {
    if (rows.strides[dim - 1] != rows.strides[dim] * rows.sizes[dim])
      return rows.empty();
  }
  return true;
}

TensorMeta Mv(const InnerCalls& inner, const TensorMeta& matrix,
              const TensorMeta& vector) {
  inner.DeclineUnless(matrix.dim() == 2);
  const TensorMeta result = inner.Call<"empty.memory_format">(
      SizeVector{matrix.sizes[0]}, vector.dtype, c10::kStrided, vector.device,
      std::nullopt, std::nullopt);
  return inner.Call<"addmv_">(result, matrix, vector, Scalar(0), Scalar(1));
}

// One product with a matrix or a vector, with the batch of `rows` among its
// rows.
TensorMeta Folded(const InnerCalls& inner, const TensorMeta& rows,
                  const TensorMeta& other) {
  SizeVector sizes(rows.sizes_but_last(1));
  const TensorMeta flat = inner.Call<"reshape">(
      rows, SizeVector{Product(sizes), rows.sizes.back()});
  if (other.dim() == 1)
    return inner.Call<"_unsafe_view">(inner.Call<"mv">(flat, other), sizes);
  sizes.push_back(other.sizes[1]);
  return inner.Call<"_unsafe_view">(inner.Call<"mm">(flat, other), sizes);
}

// With `batch` as one dimension before `own`.
TensorMeta Flattened(const InnerCalls& inner, const TensorMeta& tensor,
                     Sizes batch, Sizes own) {
  const TensorMeta expanded =
      inner.Call<"expand">(tensor, Concat(batch, own), /*implicit=*/false);
  return inner.Call<"reshape">(expanded, Concat({Product(batch)}, own));
}

// LibTorch's kernel would fix them.
bool HasSymbols(const TensorMeta& a, const TensorMeta& b) {
  return !std::ranges::all_of(Concat(a.sizes, b.sizes), &Size::is_plain);
}

// A size with no hint is taken for other than 1, as in LibTorch.
SizeVector JointBatch(const InnerCalls& inner, const TensorMeta& a,
                      const TensorMeta& b) {
  Sizes longer = BatchOf(a);
  Sizes shorter = BatchOf(b);
  if (longer.size() < shorter.size()) std::swap(longer, shorter);
  SizeVector joint(longer);
  Size* size = joint.end() - shorter.size();
  for (const Size other : shorter) {
    if (!size->sym().is_same(other.sym()) &&
        !inner.Holds([&] { return other == 1; })) {
      if (inner.Holds([&] { return *size == 1; })) *size = other;
      const bool fits = MustBeEqual(*size, other);
      inner.DeclineUnless(fits || HasSymbols(a, b));
      FAUX_CHECK(fits, "the batches of ", a, " and ", b, " do not broadcast");
    }
    ++size;
  }
  return joint;
}

TensorMeta Batched(const InnerCalls& inner, const TensorMeta& a,
                   const TensorMeta& b) {
  SizeVector sizes = JointBatch(inner, a, b);
  const Size rows = a.dim() > 1 ? a.size(-2) : 1;
  const TensorMeta left = Flattened(inner, a, sizes, {rows, a.size(-1)});
  const TensorMeta right =
      Flattened(inner, b, sizes, b.last_sizes(std::min<int64_t>(b.dim(), 2)));
  if (a.dim() > 1) sizes.push_back(rows);
  if (b.dim() == 1) {
    const TensorMeta columns =
        inner.Call<"bmm">(left, inner.Call<"unsqueeze">(right, 2));
    return inner.Call<"_unsafe_view">(inner.Call<"squeeze.dim">(columns, -1),
                                      sizes);
  }
  sizes.push_back(b.size(-1));
  return inner.Call<"_unsafe_view">(inner.Call<"bmm">(left, right), sizes);
}

// A batch of one that needs a gradient is taken as a matrix.
bool Squeezes(const InnerCalls& inner, const TensorMeta& one,
              const TensorMeta& other) {
  return one.dim() == 3 && other.dim() == 3 && one.requires_grad &&
         inner.Holds([&] { return one.sizes[0] == 1 && other.sizes[0] != 1; });
}

template <int64_t kValue>
bool IsPlainly(Size size) {
  return size.is_plain() && size == kValue;
}

bool HasBatchOfOne(const TensorMeta& matrices) {
  return matrices.dim() > 2 &&
         std::ranges::all_of(BatchOf(matrices), IsPlainly<1>);
}

// Later releases fold a batch of one, and ignore the strides of sizes of 1.
bool MayFoldInLaterReleases(const TensorMeta& a, const TensorMeta& b) {
  return HasBatchOfOne(a) || HasBatchOfOne(b) ||
         (b.dim() <= 2 &&
          std::ranges::any_of(a.sizes_but_last(1), IsPlainly<1>)) ||
         (a.dim() == 1 && std::ranges::any_of(b.sizes, IsPlainly<1>));
}

bool Folds(const InnerCalls& inner, const TensorMeta& rows,
           const TensorMeta& other) {
  return other.requires_grad ||
         inner.Holds([&] { return BatchJoinsRows(rows); });
}

TensorMeta Matmul(const InnerCalls& inner, const TensorMeta& a,
                  const TensorMeta& b) {
  inner.DeclineUnless(a.dim() > 0 && b.dim() > 0);
  if (a.dim() == 1 && b.dim() == 1) return inner.Call<"dot">(a, b);
  if (a.dim() == 2 && b.dim() == 1) return inner.Call<"mv">(a, b);
  if (a.dim() == 1 && b.dim() == 2)
    return inner.Call<"squeeze.dim">(
        inner.Call<"mm">(inner.Call<"unsqueeze">(a, 0), b), 0);
  if (a.dim() == 2 && b.dim() == 2) return inner.Call<"mm">(a, b);
  if (b.dim() <= 2 && Folds(inner, a, b)) return Folded(inner, a, b);
  if (a.dim() == 1) {
    const TensorMeta rows = Transposed(inner, b);
    if (Folds(inner, rows, a)) return Folded(inner, rows, a);
  }
  if (a.dim() == 2 && a.requires_grad) {
    const TensorMeta product =
        Folded(inner, Transposed(inner, b), inner.Call<"t">(a));
    return inner.Call<"contiguous">(Transposed(inner, product),
                                    MemoryFormat::Contiguous);
  }
  // LibTorch transposes the larger one first, which may overflow if it is
  // empty.
  inner.DeclineUnless(b.dim() <= a.dim() || HasSymbols(a, b) ||
                      std::ranges::none_of(b.sizes, IsPlainly<0>));
  inner.DeclineUnless(!release::kMatmulMayFoldBatchOfOne ||
                      !MayFoldInLaterReleases(a, b));
  if (Squeezes(inner, a, b))
    return Matmul(inner, inner.Call<"squeeze.dim">(a, 0), b);
  if (Squeezes(inner, b, a))
    return Matmul(inner, a, inner.Call<"squeeze.dim">(b, 0));
  return Batched(inner, a, b);
}

TensorMeta Linear(const InnerCalls& inner, const TensorMeta& input,
                  const TensorMeta& weight, OptionalTensor bias) {
  inner.DeclineUnless(input.dim() > 0 && weight.dim() == 2 &&
                      (bias == nullptr || bias->dim() == 1));
  const TensorMeta matrix = inner.Call<"t">(weight);
  if (bias == nullptr) return Matmul(inner, input, matrix);
  const Scalar one = 1;
  if (input.dim() == 2)
    return inner.Call<"addmm">(*bias, input, matrix, one, one);
  if (!inner.Holds(
          [&] { return bias->is_contiguous() && input.is_contiguous(); })) {
    inner.DeclineUnless(!inner.environment().linear_flattens);
    // Releases differ in how they add a bias that is too long.
    const Size length = bias->sizes[0];
    inner.DeclineUnless(
        inner.Holds([&] { return length == weight.sizes[0] || length == 1; }));
    return inner.Call<"add_.Tensor">(Matmul(inner, input, matrix), *bias, one);
  }
  SizeVector sizes(input.sizes_but_last(1));
  const TensorMeta rows =
      inner.Call<"view">(input, SizeVector{Product(sizes), input.sizes.back()});
  sizes.push_back(weight.sizes[0]);
  return inner.Call<"view">(inner.Call<"addmm">(*bias, rows, matrix, one, one),
                            sizes);
}

TensorMeta Kron(const InnerCalls& inner, const TensorMeta& a,
                const TensorMeta& b) {
  SizeVector left;
  SizeVector right;
  for (int64_t dim = -std::max(a.dim(), b.dim()); dim < 0; ++dim) {
    const Size outer = dim >= -a.dim() ? a.size(dim) : 1;
    const Size part = dim >= -b.dim() ? b.size(dim) : 1;
    left.append({outer, 1});
    right.append({1, part});
  }
  const TensorMeta first = inner.Call<"_unsafe_view">(a, left);
  const TensorMeta second = inner.Call<"_unsafe_view">(b, right);
  const TensorMeta product = inner.Call<"mul.Tensor">(first, second);
  SizeVector sizes;
  for (size_t i = 0; i < left.size(); i += 2)
    sizes.push_back(left[i] * right[i + 1]);
  return inner.Call<"_unsafe_view">(product, sizes);
}

FAUX_RULES(rules) {
  rules.Decompose("kron", Kron);
  rules.Decompose("matmul", Matmul);
  rules.Decompose("mv", Mv);
  rules.Decompose("linear", Linear);
  rules.Replace({"kron", "matmul", "mv"}, Substitute::kInnerCalls);
  rules.Replace({"matmul.out"}, Substitute::kMatmulOut);
}

}  // namespace

}  // namespace faux::internal
