// The calls that matmul and linear make. Their choices decide the result's
// strides.

#include <algorithm>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/steps.h"
#include "meta_kernels/rules/kernel_changes.h"

namespace faux::internal {

namespace {

Sizes BatchOf(const TensorMeta& matrices) {
  return matrices.sizes_but_last(std::min<int64_t>(matrices.dim(), 2));
}

TensorMeta Transposed(const Steps& steps, const TensorMeta& matrices) {
  return steps.Call<"transpose.int">(matrices, -2, -1);
}

// Whether the batch of `rows` can join its rows without a copy.
bool BatchJoinsRows(const TensorMeta& rows) {
  for (int64_t dim = 1; dim < rows.dim() - 1; ++dim) {
    if (rows.strides[dim - 1] != rows.strides[dim] * rows.sizes[dim])
      return rows.empty();
  }
  return true;
}

// One product of two matrices, with the batch of `rows` among its rows.
TensorMeta Folded(const Steps& steps, const TensorMeta& rows,
                  const TensorMeta& matrix) {
  SizeVector sizes(rows.sizes_but_last(1));
  const TensorMeta flat = steps.Call<"reshape">(
      rows, SizeVector{Product(sizes), rows.sizes.back()});
  sizes.push_back(matrix.sizes[1]);
  return steps.Call<"_unsafe_view">(steps.Call<"mm">(flat, matrix), sizes);
}

// With `batch` as one dimension.
TensorMeta Flattened(const Steps& steps, const TensorMeta& matrices,
                     Sizes batch) {
  const Sizes own = matrices.last_sizes(2);
  const TensorMeta expanded =
      steps.Call<"expand">(matrices, Concat(batch, own), /*implicit=*/false);
  return steps.Call<"reshape">(expanded,
                               SizeVector{Product(batch), own[0], own[1]});
}

// A batch of one that needs a gradient is taken as a matrix.
bool Squeezes(const Steps& steps, const TensorMeta& one,
              const TensorMeta& other) {
  return one.dim() == 3 && other.dim() == 3 && one.requires_grad &&
         steps.Holds([&] { return one.sizes[0] == 1 && other.sizes[0] != 1; });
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
         (b.dim() == 2 &&
          std::ranges::any_of(a.sizes_but_last(1), IsPlainly<1>));
}

TensorMeta Matmul(const Steps& steps, const TensorMeta& a,
                  const TensorMeta& b) {
  if (a.dim() == 1 && b.dim() == 1) return steps.Call<"dot">(a, b);
  if (a.dim() == 1 && b.dim() == 2)
    return steps.Call<"squeeze.dim">(
        steps.Call<"mm">(steps.Call<"unsqueeze">(a, 0), b), 0);
  steps.DeclineUnless(a.dim() >= 2 && b.dim() >= 2);
  if (a.dim() == 2 && b.dim() == 2) return steps.Call<"mm">(a, b);
  if (b.dim() == 2 &&
      (b.requires_grad || steps.Holds([&] { return BatchJoinsRows(a); })))
    return Folded(steps, a, b);
  if (a.dim() == 2 && a.requires_grad) {
    const TensorMeta product =
        Folded(steps, Transposed(steps, b), Transposed(steps, a));
    return steps.Call<"contiguous">(Transposed(steps, product),
                                    MemoryFormat::Contiguous);
  }
  // LibTorch transposes the larger one first, which may overflow if it is
  // empty.
  steps.DeclineUnless(b.dim() <= a.dim() ||
                      std::ranges::none_of(b.sizes, IsPlainly<0>));
  steps.DeclineUnless(!release::kMatmulMayFoldBatchOfOne ||
                      !MayFoldInLaterReleases(a, b));
  if (Squeezes(steps, a, b))
    return Matmul(steps, steps.Call<"squeeze.dim">(a, 0), b);
  if (Squeezes(steps, b, a))
    return Matmul(steps, a, steps.Call<"squeeze.dim">(b, 0));

  steps.Expect([&] { return !Broadcast(BatchOf(a), BatchOf(b)).empty(); });
  SizeVector sizes = Broadcast(BatchOf(a), BatchOf(b));
  const TensorMeta left = Flattened(steps, a, sizes);
  const TensorMeta right = Flattened(steps, b, sizes);
  sizes.append({a.size(-2), b.size(-1)});
  return steps.Call<"_unsafe_view">(steps.Call<"bmm">(left, right), sizes);
}

TensorMeta Linear(const Steps& steps, const TensorMeta& input,
                  const TensorMeta& weight, OptionalTensor bias) {
  steps.DeclineUnless(input.dim() > 0 && weight.dim() == 2 &&
                      (bias == nullptr || bias->dim() == 1));
  const TensorMeta matrix = steps.Call<"t">(weight);
  if (bias == nullptr) return Matmul(steps, input, matrix);
  const Scalar one = 1;
  if (input.dim() == 2)
    return steps.Call<"addmm">(*bias, input, matrix, one, one);
  steps.DeclineUnless(steps.Holds([&] { return bias->is_contiguous(); }));
  if (!steps.Holds([&] { return input.is_contiguous(); })) {
    steps.DeclineUnless(!steps.environment().linear_flattens);
    // Releases differ in how they add a bias that is too long.
    const Size length = bias->sizes[0];
    steps.DeclineUnless(
        steps.Holds([&] { return length == weight.sizes[0] || length == 1; }));
    return steps.Call<"add_.Tensor">(Matmul(steps, input, matrix), *bias, one);
  }
  SizeVector sizes(input.sizes_but_last(1));
  const TensorMeta rows =
      steps.Call<"view">(input, SizeVector{Product(sizes), input.sizes.back()});
  sizes.push_back(weight.sizes[0]);
  return steps.Call<"view">(steps.Call<"addmm">(*bias, rows, matrix, one, one),
                            sizes);
}

FAUX_RULES(rules) {
  rules.Decompose("matmul", Matmul);
  rules.Decompose("linear", Linear);
}

}  // namespace

}  // namespace faux::internal
