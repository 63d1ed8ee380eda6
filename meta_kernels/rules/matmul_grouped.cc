// Grouped products, as in a mixture of experts. An operand is either a batch of
// matrices, or one matrix that `offs` cuts into groups.

#include <optional>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/cuda_changes.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/matmul.h"
#include "meta_kernels/rules/matmul_costs.h"
#include "meta_kernels/rules/matmul_scaling.h"

namespace faux::internal {
namespace {

constexpr int64_t kAlignmentBytes = 16;

// Refuses a matrix whose rows or columns are not dense and aligned.
bool HasDenseColumns(const char* name, const TensorMeta& matrix) {
  const Size alignment = kAlignmentBytes / matrix.itemsize();
  FAUX_CHECK(!matrix.is_cuda() || matrix.offset % alignment == 0, name,
             " must start at a multiple of 16 bytes, but is ", matrix);
  FAUX_CHECK(
      !release::kGroupsNeedAlignedBatches || !matrix.is_cuda() ||
          matrix.dim() != 3 || matrix.stride(0) % alignment == 0,
      name,
      " must have matrices that lie a multiple of 16 bytes apart, but is ",
      matrix);
  const auto is_dense = [&](int64_t inner, int64_t outer) {
    return matrix.stride(inner) == 1 &&
           matrix.stride(outer) >= Max(matrix.size(inner), 1);
  };
  const bool by_columns = is_dense(-2, -1);
  FAUX_CHECK((by_columns || is_dense(-1, -2)) &&
                 matrix.stride(by_columns ? -1 : -2) % alignment == 0,
             name, " must have dense rows or columns, a multiple of 16 bytes ",
             "apart, but is ", matrix);
  return by_columns;
}

void CheckGroups(const TensorMeta& a, const TensorMeta& b, OptionalTensor offs,
                 OptionalTensor bias, Refuse refuse) {
  const bool cuts_inner = a.dim() == 2 && b.dim() == 2;
  if (!cuts_inner && a.size(-1) != b.size(-2)) {
    refuse({"cannot multiply sizes ", Sizes(a.sizes), " and ", Sizes(b.sizes)});
  }
  if ((offs != nullptr) != (a.dim() == 2 || b.dim() == 2)) {
    refuse({"offs must be given if and only if an operand is one matrix"});
  }
  if (offs != nullptr && (offs->dim() != 1 || offs->dtype != kInt)) {
    refuse({"offs must be a vector of int32, not ", *offs});
  }
  if (bias != nullptr) refuse({"bias is not supported"});
}

// Its rows are padded to the alignment.
TensorMeta GroupedProduct(const TensorMeta& a, const TensorMeta& b,
                          OptionalTensor offs, Dtype dtype) {
  const Size groups = offs != nullptr ? offs->sizes[0] : a.sizes[0];
  for (const TensorMeta* operand : {&a, &b}) {
    FAUX_CHECK(operand->dim() == 2 || operand->sizes[0] == groups,
               "a batch of ", operand->sizes[0], " does not fit ", groups,
               " groups");
  }
  const Size rows = a.size(-2);
  const Size columns = b.size(-1);
  const auto as_stride = [](Size size) {
    return release::kEmptyGroupsHavePositiveStrides ? Max(size, 1) : size;
  };
  const Size padded = as_stride(
      RoundUp(columns,
              kAlignmentBytes / static_cast<int64_t>(c10::elementSize(dtype))));
  if (a.dim() != b.dim()) {
    return EmptyStrided({rows, columns}, {padded, 1}, a.options(dtype));
  }
  return EmptyStrided({groups, rows, columns},
                      {as_stride(rows) * padded, padded, 1}, a.options(dtype));
}

TensorMeta GroupedMm(const TensorMeta& self, const TensorMeta& mat2,
                     OptionalTensor offs, OptionalTensor bias,
                     std::optional<Dtype> out_dtype) {
  FAUX_CHECK((kHalfFloats | kFloat).has(self.dtype),
             "self must be a float of 16 or 32 bits, not ",
             DtypeName(self.dtype));
  CheckSameDtype("self", self, "mat2", mat2);
  CheckSameDevice("mat2", mat2, self.device);
  CheckRank("self", self, 2, 3);
  CheckRank("mat2", mat2, 2, 3);
  HasDenseColumns("self", self);
  HasDenseColumns("mat2", mat2);
  CheckGroups(self, mat2, offs, bias, ThrowRuntimeError);
  if (offs != nullptr) {
    CheckSameDevice("offs", *offs, self.device);
    FAUX_CHECK(!release::kGroupOffsetsMustBeDense || offs->strides[0] == 1,
               "offs must have a stride of 1, not ", offs->strides[0]);
  }
  CheckDtype("self", self, out_dtype.value_or(self.dtype));
  return GroupedProduct(self, mat2, offs, self.dtype);
}

TensorMeta GroupedMmOut(const TensorMeta& self, const TensorMeta& mat2,
                        OptionalTensor offs, OptionalTensor bias,
                        std::optional<Dtype> out_dtype, const TensorMeta& out) {
  if (self.is_cuda())
    ThrowUnsupported({"its CUDA kernel has not been checked"});
  const TensorMeta result = GroupedMm(self, mat2, offs, bias, out_dtype);
  CheckDtype("out", out, result.dtype);
  CheckSameDevice("out", out, result.device);
  return Resized(out, result.sizes);
}

TensorMeta ScaledProduct(const TensorMeta& a, const TensorMeta& b,
                         OptionalTensor offs, OptionalTensor bias,
                         std::optional<Dtype> out_dtype, int capability) {
  CheckKernelDevice(a.device, c10::kCUDA);
  FAUX_CHECK_VALUE(capability / 10 == 9 || capability / 10 == 10,
                   "this needs compute capability 9 or 10");
  FAUX_CHECK_VALUE(a.dim() >= 2 && a.dim() <= 3 && b.dim() >= 2 && b.dim() <= 3,
                   "self and mat2 must have 2 or 3 dimensions, but have sizes ",
                   Sizes(a.sizes), " and ", Sizes(b.sizes));
  FAUX_CHECK_VALUE(!HasDenseColumns("self", a) && HasDenseColumns("mat2", b),
                   "self must be row-major and mat2 column-major");
  FAUX_CHECK_VALUE(
      a.size(-1) % 16 == 0 && b.size(-2) % 16 == 0 && b.size(-1) % 16 == 0,
      "all sizes but the rows of self must be multiples of 16, but are ",
      Sizes(a.sizes), " and ", Sizes(b.sizes));
  CheckGroups(a, b, offs, bias, ThrowValueError);
  FAUX_CHECK_VALUE(out_dtype.value_or(kBFloat16) == kBFloat16,
                   "out_dtype must be bfloat16");
  return GroupedProduct(a, b, offs, kBFloat16);
}

// `dim` is the dimension of the matrices that is not summed over.
void CheckRowScales(const TensorMeta& matrix, const TensorMeta& scale,
                    int64_t dim, Size copies) {
  if (matrix.dim() == 2) {
    CheckSizes("a scale", scale, matrix.size(dim) * copies);
  } else {
    CheckSizes("a scale", scale, {matrix.sizes[0], matrix.size(dim)});
  }
  FAUX_CHECK(
      scale.stride(-1) == 1 || (scale.dim() == 1 && scale.is_contiguous()),
      "scales must be dense, not ", scale);
  FAUX_CHECK_VALUE(matrix.dtype == c10::kFloat8_e4m3fn,
                   "matrices must be float8_e4m3fn, not ",
                   DtypeName(matrix.dtype));
}

// The padding of a matrix that is cut into groups depends on `offs`.
void CheckBlockScales(const TensorMeta& matrix, const TensorMeta& scale,
                      int64_t dim, int64_t block) {
  CheckRank("a scale", scale, 2);
  if (matrix.dim() == 2) {
    FAUX_CHECK(scale.sizes[0] >= matrix.size(dim), "the scale ", scale,
               " has too few rows for ", matrix);
    return;
  }
  const Size blocks = UnpackedColumns(matrix.dtype, matrix.sizes[1]) / block;
  CheckSizes(
      "a scale", scale,
      {matrix.sizes[0], RoundUp(blocks, 4) * RoundUp(matrix.sizes[2], 128)});
}

void CheckScales(const TensorMeta& a, const TensorMeta& b,
                 const TensorMeta& scale_a, const TensorMeta& scale_b,
                 OptionalTensor offs, Scaling scaling, int capability) {
  if (scaling == Scaling::kRow) {
    const Size copies = a.dim() == 2 && b.dim() == 2 ? offs->sizes[0] : 1;
    CheckRowScales(a, scale_a, -2, copies);
    CheckRowScales(b, scale_b, -1, copies);
    FAUX_CHECK(capability / 10 == 9, "scaling by rows needs Hopper");
    return;
  }
  const int64_t block = scaling == Scaling::kBlock1x16 ? 16 : 32;
  CheckBlockScales(a, scale_a, -2, block);
  CheckBlockScales(b, scale_b, -1, block);
  FAUX_CHECK_VALUE(a.dim() == 2, "with microscaling, self must be one matrix");
  FAUX_CHECK(capability >= 100, "microscaling needs compute capability 10");
}

TensorMeta ScaledGroupedMm(const TensorMeta& self, const TensorMeta& mat2,
                           const TensorMeta& scale_a, const TensorMeta& scale_b,
                           OptionalTensor offs, OptionalTensor bias,
                           OptionalTensor scale_result,
                           std::optional<Dtype> out_dtype,
                           const Environment& environment) {
  const int capability = environment.cuda.capability;
  TensorMeta product =
      ScaledProduct(self, mat2, offs, bias, out_dtype, capability);
  FAUX_CHECK_VALUE(scale_result == nullptr, "scale_result is not supported");
  FAUX_CHECK_VALUE(scale_a.dtype == scale_b.dtype &&
                       (kFloat | c10::kFloat8_e8m0fnu).has(scale_a.dtype),
                   "both scales must be float32 or float8_e8m0fnu, not ",
                   DtypeName(scale_a.dtype), " and ", DtypeName(scale_b.dtype));
  CheckScales(self, mat2, scale_a, scale_b, offs,
              scale_a.dtype == kFloat ? Scaling::kRow : Scaling::kBlock1x32,
              capability);
  return product;
}

TensorMeta ScaledGroupedMmV2(const TensorMeta& self, const TensorMeta& mat2,
                             TensorList scale_a, Dims recipe_a, Dims swizzle_a,
                             TensorList scale_b, Dims recipe_b, Dims swizzle_b,
                             OptionalTensor offs, OptionalTensor bias,
                             std::optional<Dtype> out_dtype,
                             const Environment& environment) {
  const int capability = environment.cuda.capability;
  TensorMeta product =
      ScaledProduct(self, mat2, offs, bias, out_dtype, capability);
  const Scaling scaling = ParseRecipe(self, scale_a, recipe_a, swizzle_a);
  FAUX_CHECK_VALUE(scaling == ParseRecipe(mat2, scale_b, recipe_b, swizzle_b) &&
                       (scaling == Scaling::kRow || IsMicroscaling(scaling)),
                   "groups cannot be scaled by recipes ", recipe_a, " and ",
                   recipe_b);
  CheckScales(self, mat2, scale_a[0], scale_b[0], offs, scaling, capability);
  return product;
}

// The groups are taken to cover the dimension that they cut.
std::optional<double> GroupedFlops(const FinishedCall& call) {
  const TensorMeta& left = call.tensor(0);
  const TensorMeta& right = call.tensor(1);
  return 2 * Count(left.size(-2)) * TermsOf(left) * Count(right.size(-1)) *
         (left.dim() == 3 && right.dim() == 3 ? Count(left.size(0)) : 1);
}

FAUX_RULES(rules) {
  rules.Add("_grouped_mm", GroupedMm, {.devices = Devices::kCheckedByRule});
  if (release::kGroupedProductTakesOut) {
    rules.Add("_grouped_mm.out", GroupedMmOut,
              {.devices = Devices::kCheckedByRule});
  }
  rules.Add("_scaled_grouped_mm", ScaledGroupedMm);
  rules.Add("_scaled_grouped_mm_v2", ScaledGroupedMmV2);

  rules.Describe("_grouped_mm",
                 {.flops = GroupedFlops, .blas_workspaces = Blas});
  rules.Describe({"_scaled_grouped_mm", "_scaled_grouped_mm_v2"},
                 {.flops = GroupedFlops});
}

}  // namespace
}  // namespace faux::internal
