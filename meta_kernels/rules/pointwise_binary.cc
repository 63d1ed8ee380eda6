// Pointwise operators of two operands.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/pointwise.h"

namespace faux::internal {
namespace {

using enum Promotion;

void CheckAlpha(const Call& call, Dtype common) {
  const Scalar& alpha = Parameter<Scalar>(call, 2);
  FAUX_CHECK(!alpha.isBoolean() || common == kBool,
             "a bool alpha needs a bool result, not ", DtypeName(common));
  FAUX_CHECK(!IsIntegralOrBool(common) || alpha.isIntegral(true),
             "alpha must be an integer for a result of ", DtypeName(common));
  FAUX_CHECK(c10::isComplexType(common) || !alpha.isComplex(),
             "alpha must be real for a result of ", DtypeName(common));
}

constexpr DtypeSet kArithmetic = kNumbers | kBool | kComplexHalf;

constexpr Pointwise kRows[] = {
    {"add.Tensor", kCommon, kArithmetic, "01", CheckAlpha},
    {"mul.Tensor", kCommon, kArithmetic},
    {"div.Tensor", kToFloat, kFloating | kComplex},
};

FAUX_RULES(rules) { AddPointwise(rules, kRows); }

}  // namespace
}  // namespace faux::internal
