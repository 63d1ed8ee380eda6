#include "meta_kernels/rules/matmul_scaling.h"

#include <cstdint>

#include "meta_kernels/core/rule.h"

namespace faux::internal {
namespace {

constexpr int64_t kSwizzle32x4x4 = 1;

struct Recipe {
  DtypeSet matrix;
  Dtype scale;
};

// By Scaling.
constexpr Recipe kRecipes[] = {
    {kFloat8, kFloat},
    {kFloat8, kFloat},
    {kFloat4, c10::kFloat8_e4m3fn},
    {kFloat4 | c10::kFloat8_e4m3fn, c10::kFloat8_e8m0fnu},
    {c10::kFloat8_e4m3fn, kFloat},
    {c10::kFloat8_e4m3fn, kFloat},
};

}  // namespace

Scaling ParseRecipe(const TensorMeta& matrix, TensorList scales, Dims recipe,
                    Dims swizzle) {
  FAUX_CHECK_VALUE(!recipe.empty() && recipe.size() == scales.size() &&
                       recipe[0] >= 0 && recipe[0] < std::ssize(kRecipes),
                   "recipe ", recipe, " does not describe ", scales.size(),
                   " scales");
  const auto scaling = static_cast<Scaling>(recipe[0]);
  // NVFP4 may have a second scale for the whole tensor.
  const bool two_levels = scaling == Scaling::kBlock1x16 &&
                          recipe.size() == 2 && recipe[1] == 0 &&
                          scales[1].dtype == kFloat;
  const Recipe& needs = kRecipes[recipe[0]];
  FAUX_CHECK_VALUE((recipe.size() == 1 || two_levels) &&
                       needs.matrix.has(matrix.dtype) &&
                       scales[0].dtype == needs.scale,
                   "recipe ", recipe, " does not scale ",
                   DtypeName(matrix.dtype), " by ", DtypeName(scales[0].dtype));
  FAUX_CHECK_VALUE(!IsMicroscaling(scaling) ||
                       (!swizzle.empty() && swizzle[0] == kSwizzle32x4x4),
                   "recipe ", recipe, " needs swizzled scales, not ", swizzle);
  return scaling;
}

}  // namespace faux::internal
