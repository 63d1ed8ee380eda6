// Products of two float8 or float4 matrices, each with its scales.

#include <algorithm>
#include <optional>
#include <utility>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/cuda_changes.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/matmul.h"
#include "meta_kernels/rules/matmul_costs.h"
#include "meta_kernels/rules/matmul_scaling.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

using c10::kFloat8_e4m3fn;
using c10::kFloat8_e5m2;
using enum Scaling;
using Scalings = std::pair<Scaling, Scaling>;

// In the order in which the first version tries them.
constexpr Scalings kScalings[] = {
    {kTensor, kTensor},           {kRow, kRow},
    {kBlock128x128, kBlock1x128}, {kBlock1x128, kBlock128x128},
    {kBlock1x128, kBlock1x128},   {kBlock1x32, kBlock1x32},
    {kBlock1x16, kBlock1x16}};

constexpr int kFirstFloat8Capability = 89;
constexpr int64_t kAlignment = 16;

// Small blocks' scales are stored in tiles of 128 rows and 4 blocks.
bool FitsMicroscaling(const TensorMeta& matrix, const TensorMeta& scale,
                      Scaling scaling) {
  const bool nvfp4 = scaling == kBlock1x16;
  const Size blocks =
      CeilDiv(UnpackedColumns(matrix.dtype, matrix.sizes[1]), nvfp4 ? 16 : 32);
  return (nvfp4 ? matrix.dtype == kFloat4 && scale.dtype == kFloat8_e4m3fn
                : scale.dtype == c10::kFloat8_e8m0fnu) &&
         scale.numel() == RoundUp(matrix.sizes[0], 128) * RoundUp(blocks, 4) &&
         scale.is_contiguous();
}

bool HasLayout(const TensorMeta& scale, Sizes sizes, Sizes strides) {
  return sizes.equals(scale.sizes) &&
         (sizes[0] <= 1 || scale.strides[0] == strides[0]) &&
         (sizes[1] <= 1 || scale.strides[1] == strides[1]);
}

// Both `matrix` and `scale` have the dimension that is summed over last.
bool Fits(const TensorMeta& matrix, const TensorMeta& scale, Scaling scaling) {
  if (IsMicroscaling(scaling)) return FitsMicroscaling(matrix, scale, scaling);
  if (!kFloat8.has(matrix.dtype) || scale.dtype != kFloat) return false;
  const Size rows = matrix.sizes[0];
  const Size blocks = CeilDiv(matrix.sizes[1], 128);
  switch (scaling) {
    case kTensor:
      return scale.numel() == 1;
    case kRow:
      return HasLayout(scale, {rows, 1}, {1, 1});
    case kBlock1x128:
      return HasLayout(scale, {rows, blocks}, {1, rows});
    default:
      return HasLayout(scale, {CeilDiv(rows, 128), blocks}, {blocks, 1});
  }
}

Scalings InferScalings(const TensorMeta& a, const TensorMeta& b,
                       const TensorMeta& scale_a, const TensorMeta& scale_b) {
  CheckRank("scale_b", scale_b, 0, 2);
  const TensorMeta turned_b = Transpose(b, 0, 1);
  const TensorMeta turned_scale = Transpose(scale_b, 0, -1);
  for (const Scalings& both : kScalings) {
    if (Fits(a, scale_a, both.first) &&
        Fits(turned_b, IsMicroscaling(both.second) ? scale_b : turned_scale,
             both.second)) {
      return both;
    }
  }
  ThrowRuntimeError({"no scaling of ", a, " and ", b, " has the scales ",
                     scale_a, " and ", scale_b});
}

// The second version lays the scales of large blocks out in a way of its own.
void CheckScaleV2(const TensorMeta& matrix, const TensorMeta& scale,
                  Scaling scaling, bool second_operand) {
  const Size rows = matrix.sizes[0];
  const Size blocks = CeilDiv(matrix.sizes[1], 128);
  const auto by_columns = [&](Size height, Size width) {
    return scale.size(0) == height && scale.size(1) == width &&
           scale.strides[0] == 1 &&
           (scale.strides[1] == height ||
            (width == 1 && scale.strides[1] == 1));
  };
  bool fits = false;
  if (scaling == kRow) {
    fits = scale.numel() == rows &&
           (second_operand ? scale.stride(1) == 1
                           : scale.size(0) == rows && scale.size(1) == 1);
  } else if (scaling == kBlock1x128) {
    fits = by_columns(rows, blocks);
  } else if (scaling == kBlock128x128) {
    fits = by_columns(RoundUp(blocks, 4), CeilDiv(rows, 128));
  } else {
    fits = Fits(matrix, scale, scaling);
  }
  FAUX_CHECK_VALUE(fits, "the scale ", scale, " does not fit recipe ",
                   static_cast<int>(scaling), " for ", rows, " vectors of ",
                   matrix.sizes[1], " elements");
}

void CheckCudaOperands(const TensorMeta& a, const TensorMeta& b,
                       bool use_fast_accum, Refuse refuse) {
  for (const TensorMeta* matrix : {&a, &b}) {
    if (!(kFloat8 | kFloat4).has(matrix->dtype)) {
      refuse({"matrices must be float8 or float4, not ", *matrix});
    }
    if (use_fast_accum && matrix->dtype == kFloat4) {
      refuse({"use_fast_accum is not available for float4"});
    }
  }
  if (UnpackedColumns(a.dtype, a.sizes[1]) % kAlignment != 0 ||
      b.sizes[1] % kAlignment != 0) {
    refuse({"the sizes of mat2 must be multiples of 16, not ", Sizes(b.sizes)});
  }
  FAUX_CHECK_VALUE(a.dtype != kFloat8_e5m2 || b.dtype != kFloat8_e5m2,
                   "only one of the matrices may be float8_e5m2");
}

void CheckCudaBias(OptionalTensor bias, const TensorMeta& product,
                   Refuse refuse) {
  if (bias == nullptr) return;
  const bool dtype_fits =
      kHalfFloats.has(bias->dtype) && product.dtype != kFloat &&
      (!kHalfFloats.has(product.dtype) || bias->dtype == product.dtype);
  if (bias->numel() != product.sizes[1] || !dtype_fits) {
    refuse({"bias ", *bias, " does not fit the product ", product});
  }
}

// The stride between columns, if cuBLAS is given the matrix column by column.
std::optional<Size> ColumnStride(const TensorMeta& matrix) {
  const bool by_columns =
      matrix.is_non_overlapping_and_dense()
          ? !matrix.is_contiguous()
          : matrix.strides[0] == 1 && matrix.strides[1] >= matrix.sizes[0];
  return by_columns ? std::optional(matrix.strides[1]) : std::nullopt;
}

// A matrix without dense rows or columns is first copied, and so aligned.
void CheckAligned(const char* name, const TensorMeta& matrix) {
  const int64_t inner = ColumnStride(matrix) ? 0 : 1;
  const Size step = matrix.strides[1 - inner];
  if (!matrix.is_non_overlapping_and_dense() &&
      (matrix.strides[inner] != 1 || step < matrix.sizes[inner])) {
    return;
  }
  const Size alignment = kAlignment / matrix.itemsize();
  FAUX_CHECK(matrix.offset % alignment == 0 &&
                 (matrix.sizes[1 - inner] == 1 || step % alignment == 0),
             "each row or column of ", name,
             " must start at a multiple of 16 bytes, but it is ", matrix);
}

// What cuBLASLt has kernels for.
void CheckCublasLt(const TensorMeta& a, const TensorMeta& b, Dtype out_dtype,
                   Scaling scaling, int capability) {
  const bool any_order = capability >= 100 && capability < 120;
  FAUX_CHECK(any_order || (!ColumnStride(a) && ColumnStride(b)),
             "self must be row-major and mat2 column-major, not ", a, " and ",
             b);
  FAUX_CHECK(!IsMicroscaling(scaling) || capability >= 100,
             "microscaling needs compute capability 10.0 or later");
  CheckAligned("self", a);
  CheckAligned("mat2", b);
  const DtypeSet operands = kFloat8_e4m3fn | kFloat8_e5m2 | kFloat4;
  DtypeSet results = kHalfFloats | kFloat;
  if (scaling == kTensor) {
    results = results | kFloat8_e4m3fn | a.dtype | b.dtype;
  }
  FAUX_CHECK(
      operands.has(a.dtype) && operands.has(b.dtype) && results.has(out_dtype),
      "cuBLAS cannot multiply ", DtypeName(a.dtype), " by ", DtypeName(b.dtype),
      " into ", DtypeName(out_dtype));
}

void CheckCutlass(const TensorMeta& a, const TensorMeta& b, OptionalTensor bias,
                  Dtype out_dtype) {
  FAUX_CHECK_VALUE(kHalfFloats.has(out_dtype) ||
                       (release::kRowScalingGivesFloat && out_dtype == kFloat),
                   "scaling by rows cannot give ", DtypeName(out_dtype));
  FAUX_CHECK(b.dtype == kFloat8_e4m3fn,
             "scaling by rows needs mat2 of float8_e4m3fn, not ",
             DtypeName(b.dtype));
  FAUX_CHECK(a.strides[1] == 1 && a.strides[0] >= a.sizes[1] &&
                 b.strides[0] == 1 && b.strides[1] >= b.sizes[0],
             "scaling by rows needs self row-major and mat2 column-major, not ",
             a, " and ", b);
  FAUX_CHECK(bias == nullptr || (bias->dim() == 1 && bias->strides[0] == 1),
             "scaling by rows needs a dense vector as bias, not ", *bias);
}

void CheckCudaKernel(const TensorMeta& a, const TensorMeta& b,
                     OptionalTensor bias, Dtype out_dtype, Scaling scaling,
                     int capability) {
  const bool hopper = capability / 10 == 9;
  FAUX_CHECK(scaling < kBlock1x128 || hopper,
             "blocks of 128 need compute capability 9");
  // Elsewhere, CUTLASS does the scaling by rows.
  if (scaling == kRow && !hopper) CheckCutlass(a, b, bias, out_dtype);
  CheckCublasLt(a, b, out_dtype, scaling, capability);
}

bool BothFit(const TensorMeta& a, const TensorMeta& b,
             const TensorMeta& scale_a, const TensorMeta& scale_b,
             Scaling scaling) {
  return Fits(a, scale_a, scaling) &&
         Fits(Transpose(b, 0, 1), Transpose(scale_b, 0, -1), scaling);
}

// On a processor with AMX, oneDNN takes over, and knows other dtypes.
bool IsForOneDnn(const Environment& environment, const TensorMeta& a,
                 const TensorMeta& b, const TensorMeta& scale_a,
                 const TensorMeta& scale_b) {
  return __builtin_cpu_supports("amx-int8") && environment.mkldnn_enabled &&
         a.dtype == b.dtype && scale_a.numel() == 1 && scale_b.numel() == 1;
}

void CheckCpuDtypes(bool by_onednn, Dtype factors, OptionalTensor bias,
                    Dtype product) {
  constexpr DtypeSet kOfOneDnn =
      kHalfFloats | kFloat | Dtype::Float8_e4m3fn | Dtype::Float8_e5m2;
  FAUX_CHECK(
      !by_onednn || (kOfOneDnn.has(factors) &&
                     (kOfOneDnn | Dtype::Char | Dtype::Byte).has(product)),
      "on this processor, oneDNN cannot multiply ", DtypeName(factors), " to ",
      DtypeName(product));
  const DtypeSet biases = by_onednn ? kOfOneDnn : kReal | kWideUnsigned | kBool;
  FAUX_CHECK(bias == nullptr || biases.has(bias->dtype),
             "this processor cannot add the bias ", *bias);
}

void CheckCpuOperands(const TensorMeta& a, const TensorMeta& b,
                      const TensorMeta& scale_a, const TensorMeta& scale_b,
                      OptionalTensor bias) {
  FAUX_CHECK_VALUE(
      !release::kCpuScalesRows || BothFit(a, b, scale_a, scale_b, kTensor) ||
          (BothFit(a, b, scale_a, scale_b, kRow) && scale_a.strides[1] == 1),
      "the CPU cannot scale ", a, " and ", b, " by ", scale_a, " and ",
      scale_b);
  FAUX_CHECK(
      release::kCpuScalesRows || (scale_a.numel() == 1 && scale_b.numel() == 1),
      "the CPU takes one scale for each matrix, not ", scale_a, " and ",
      scale_b);
  FAUX_CHECK(kFloat8.has(a.dtype) && kFloat8.has(b.dtype),
             "matrices must be float8, not ", DtypeName(a.dtype), " and ",
             DtypeName(b.dtype));
  if (bias == nullptr) return;
  FAUX_CHECK(bias->numel() == b.sizes[1], "bias must be ", b.sizes[1],
             " numbers, not ", *bias);
  CheckExpandsTo("bias", *bias, {a.sizes[0], b.sizes[1]});
}

TensorMeta ScaledMm(const TensorMeta& self, const TensorMeta& mat2,
                    const TensorMeta& scale_a, const TensorMeta& scale_b,
                    OptionalTensor bias, OptionalTensor scale_result,
                    std::optional<Dtype> out_dtype, bool use_fast_accum,
                    const Environment& environment) {
  CheckMultipliable(self, mat2);
  TensorMeta product = Empty({self.sizes[0], mat2.sizes[1]},
                             self.options(out_dtype.value_or(self.dtype)));
  FAUX_CHECK(scale_result == nullptr ||
                 (scale_result->numel() == 1 && scale_result->dtype == kFloat),
             "scale_result must be one float32, not ", *scale_result);
  if (!self.is_cuda()) {
    CheckCpuOperands(self, mat2, scale_a, scale_b, bias);
    CheckCpuDtypes(IsForOneDnn(environment, self, mat2, scale_a, scale_b),
                   self.dtype, bias, product.dtype);
    return product;
  }
  const int capability = environment.cuda.capability;
  FAUX_CHECK(capability >= kFirstFloat8Capability,
             "float8 products need compute capability 8.9 or later");
  const Scalings scalings = InferScalings(self, mat2, scale_a, scale_b);
  CheckCudaOperands(self, mat2, use_fast_accum, ThrowRuntimeError);
  CheckCudaBias(bias, product, ThrowRuntimeError);
  if (!self.empty() && !mat2.empty()) {
    CheckCudaKernel(self, mat2, bias, product.dtype, scalings.first,
                    capability);
  }
  return product;
}

TensorMeta WriteProduct(const TensorMeta& out, const TensorMeta& product,
                        const TensorMeta& self, const Traits& traits = {}) {
  TensorMeta written = WriteOut(out, product, traits);
  if (self.is_cuda() && !self.empty() && !product.empty()) {
    CheckAligned("out", written);
  }
  return written;
}

// Without `out_dtype`, the product takes the dtype of `out`.
TensorMeta ScaledMmOut(const TensorMeta& self, const TensorMeta& mat2,
                       const TensorMeta& scale_a, const TensorMeta& scale_b,
                       OptionalTensor bias, OptionalTensor scale_result,
                       std::optional<Dtype> out_dtype, bool use_fast_accum,
                       const TensorMeta& out, const Environment& environment) {
  FAUX_CHECK_VALUE(!release::kCpuScalesRows || self.is_cuda() ||
                       out_dtype.value_or(out.dtype) == out.dtype,
                   "out is ", DtypeName(out.dtype), " but out_dtype is ",
                   DtypeName(out_dtype.value_or(out.dtype)));
  return WriteProduct(
      out,
      ScaledMm(self, mat2, scale_a, scale_b, bias, scale_result,
               out_dtype.value_or(out.dtype), use_fast_accum, environment),
      self);
}

void CheckContraction(const TensorMeta& a, const TensorMeta& b, Dims dims) {
  FAUX_CHECK_VALUE(dims.empty() || dims.size() == 2,
                   "contraction_dim must have two entries, not ", dims);
  FAUX_CHECK_VALUE(dims.empty() ? a.size(1) == b.size(0)
                                : a.size(dims[0]) == b.size(dims[1]),
                   "cannot multiply matrices with sizes ", Sizes(a.sizes),
                   " and ", Sizes(b.sizes));
}

TensorMeta ScaledMmV2(const TensorMeta& self, const TensorMeta& mat2,
                      TensorList scale_a, Dims recipe_a, Dims swizzle_a,
                      TensorList scale_b, Dims recipe_b, Dims swizzle_b,
                      OptionalTensor bias, std::optional<Dtype> out_dtype,
                      Dims contraction_dim, bool use_fast_accum,
                      const Environment& environment) {
  if (!release::kCpuScalesRows) CheckKernelDevice(self.device, c10::kCUDA);
  const int capability = environment.cuda.capability;
  FAUX_CHECK_IMPLEMENTED(
      !self.is_cuda() || capability >= kFirstFloat8Capability,
      "float8 products need compute capability 8.9 or later");
  FAUX_CHECK_VALUE(self.dim() == 2 && mat2.dim() == 2,
                   "self and mat2 must be matrices, but have sizes ",
                   Sizes(self.sizes), " and ", Sizes(mat2.sizes));
  TensorMeta product = Empty({self.sizes[0], mat2.sizes[1]},
                             self.options(out_dtype.value_or(self.dtype)));
  if (self.is_cuda() && (self.empty() || product.empty())) return product;
  CheckContraction(self, mat2, contraction_dim);
  if (!self.is_cuda()) {
    const Scaling scaling = ParseRecipe(self, scale_a, recipe_a, swizzle_a);
    const Scaling other = ParseRecipe(mat2, scale_b, recipe_b, swizzle_b);
    // The kernel takes scales that are not contiguous.
    const TensorMeta left = Empty(scale_a[0].sizes, scale_a[0].options());
    const TensorMeta right = Empty(scale_b[0].sizes, scale_b[0].options());
    FAUX_CHECK_VALUE(other == scaling &&
                         (scaling == kTensor || scaling == kRow) &&
                         BothFit(self, mat2, left, right, scaling),
                     "the CPU cannot scale by the recipes ", recipe_a, " and ",
                     recipe_b, " with ", scale_a[0], " and ", scale_b[0]);
    FAUX_CHECK_VALUE(
        scaling != kRow || self.empty() || product.empty() ||
            (scale_a[0].strides[1] == 1 && scale_b[0].strides[1] == 1),
        "the last stride of both scales must be 1, but they are ", scale_a[0],
        " and ", scale_b[0]);
    for (const Dims swizzle : {swizzle_a, swizzle_b}) {
      FAUX_CHECK_VALUE(swizzle.empty() || swizzle[0] == 0,
                       "the CPU takes no swizzle, such as ", swizzle);
    }
    FAUX_CHECK_VALUE(
        bias == nullptr || (bias->numel() == mat2.sizes[1] &&
                            (kHalfFloats | kFloat).has(bias->dtype)),
        "bias must be ", mat2.sizes[1], " floats of up to 32 bits, not ",
        *bias);
    CheckCpuOperands(self, mat2, left, right, bias);
    return product;
  }
  CheckCudaOperands(self, mat2, use_fast_accum, ThrowValueError);
  CheckCudaBias(bias, product, ThrowValueError);
  const Scalings scalings = {ParseRecipe(self, scale_a, recipe_a, swizzle_a),
                             ParseRecipe(mat2, scale_b, recipe_b, swizzle_b)};
  FAUX_CHECK_VALUE(std::ranges::count(kScalings, scalings) > 0 &&
                       recipe_a.size() == recipe_b.size(),
                   "recipes ", recipe_a, " and ", recipe_b, " do not combine");
  FAUX_CHECK_IMPLEMENTED(scalings.first < kBlock1x128 || capability / 10 == 9,
                         "blocks of 128 need compute capability 9");
  FAUX_CHECK_IMPLEMENTED(self.dtype != kFloat4 ||
                             scalings.first != kBlock1x32 ||
                             capability / 10 == 10,
                         "float4 in blocks of 32 needs compute capability 10");
  CheckScaleV2(self, scale_a[0], scalings.first, /*second_operand=*/false);
  CheckScaleV2(Transpose(mat2, 0, 1), scale_b[0], scalings.second,
               /*second_operand=*/true);
  CheckCudaKernel(self, mat2, bias, product.dtype, scalings.first, capability);
  return product;
}

TensorMeta ScaledMmV2Out(const TensorMeta& self, const TensorMeta& mat2,
                         TensorList scale_a, Dims recipe_a, Dims swizzle_a,
                         TensorList scale_b, Dims recipe_b, Dims swizzle_b,
                         OptionalTensor bias, std::optional<Dtype> out_dtype,
                         Dims contraction_dim, bool use_fast_accum,
                         const TensorMeta& out,
                         const Environment& environment) {
  if (release::kCpuScalesRows && !self.is_cuda())
    CheckDtype("out", out, out_dtype.value_or(self.dtype));
  const TensorMeta product =
      ScaledMmV2(self, mat2, scale_a, recipe_a, swizzle_a, scale_b, recipe_b,
                 swizzle_b, bias, out_dtype.value_or(out.dtype),
                 contraction_dim, use_fast_accum, environment);
  FAUX_CHECK_VALUE(
      out.dtype == product.dtype || self.empty() || product.empty(), "out is ",
      DtypeName(out.dtype), " but out_dtype is ", DtypeName(product.dtype));
  return WriteProduct(out, product, self, {.out_dtype = OutDtype::kAny});
}

FAUX_RULES(rules) {
  rules.Add("_scaled_mm", ScaledMm);
  rules.Add("_scaled_mm.out", ScaledMmOut);
  rules.Add("_scaled_mm_v2", ScaledMmV2);
  rules.Add("_scaled_mm_v2.out", ScaledMmV2Out);

  rules.Describe("_scaled_mm",
                 {.flops = SumsOverLast<0>, .blas_workspaces = Blas});
  rules.Describe("_scaled_mm_v2", {.flops = SumsOverLast<0>});
}

}  // namespace
}  // namespace faux::internal
