// Distances between the rows of one matrix (pdist) or of two (cdist).

#include <optional>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/linalg.h"

namespace faux::internal {
namespace {

// The values of `compute_mode`: when to use a matrix product for p = 2.
enum UseProduct : uint8_t { kIfLarge = 0, kAlways = 1, kNever = 2 };
constexpr int64_t kLargeRowCount = 25;

SizeVector CdistSizes(const TensorMeta& x1, const TensorMeta& x2) {
  CheckMinRank("x1", x1, 2);
  CheckMinRank("x2", x2, 2);
  FAUX_CHECK(x1.size(-1) == x2.size(-1), "x1 has ", x1.size(-1),
             " columns, but x2 has ", x2.size(-1));
  return Concat(Broadcast(BatchSizes(x1), BatchSizes(x2)),
                {x1.size(-2), x2.size(-2)});
}

TensorMeta Cdist(const TensorMeta& x1, const TensorMeta& x2, double p,
                 std::optional<int64_t> compute_mode) {
  TensorMeta distances = Empty(CdistSizes(x1, x2), x1.options());
  FAUX_CHECK(x1.is_floating() && x2.is_floating(),
             "x1 and x2 must be floating, not ", DtypeName(x1.dtype), " and ",
             DtypeName(x2.dtype));
  FAUX_CHECK(p >= 0, "p must not be negative, but is ", p);
  const int64_t mode = compute_mode.value_or(kIfLarge);
  FAUX_CHECK(mode >= kIfLarge && mode <= kNever,
             "compute_mode must be 0, 1 or 2, not ", mode);
  if (distances.empty() || x1.empty()) return distances;
  const bool by_product =
      p == 2 && mode != kNever &&
      (mode == kAlways || Max(x1.size(-2), x2.size(-2)) > kLargeRowCount);
  CheckKernelDtype(x1, by_product ? kFloating : kFullFloats);
  CheckSameDtype("x1", x1, "x2", x2);
  return distances;
}

TensorMeta CdistBackward(const TensorMeta& grad, const TensorMeta& x1,
                         const TensorMeta& x2, double p,
                         const TensorMeta& cdist) {
  CheckMinRank("x1", x1, 2, ThrowIndexError);
  CheckMinRank("x2", x2, 2, ThrowIndexError);
  SizeVector sizes = CdistSizes(x1, x2);
  const Size count = Product(sizes);
  if (count == 0 || x1.empty()) return EmptyLike(x1);
  if (p != 0 || !x1.is_cuda()) CheckKernelDtype(x1, kFullFloats);
  if (p != 0) {
    for (const TensorMeta* other : {&grad, &x2, &cdist}) {
      CheckSameDtype("an argument", *other, "x1", x1);
    }
    FAUX_CHECK(grad.numel() == count && cdist.numel() == count,
               "grad and cdist must have ", count, " elements, not ",
               grad.numel(), " and ", cdist.numel());
  }
  sizes.back() = x1.size(-1);
  return Empty(sizes, x1.options());
}

Size PairCount(const TensorMeta& self) {
  CheckContiguous("self", self);
  return self.size(0) * (self.size(0) - 1) / 2;
}

TensorMeta Pdist(const TensorMeta& self) {
  TensorMeta distances = Empty(PairCount(self), self.options());
  if (!distances.empty() && self.size(1) != 0) {
    CheckKernelDtype(self, kFullFloats);
  }
  return distances;
}

TensorMeta PdistBackward(const TensorMeta& grad, const TensorMeta& self,
                         double p, const TensorMeta& pdist) {
  CheckContiguous("self", self);
  CheckContiguous("pdist", pdist);
  const bool computes = p != 0 && !grad.empty() && !self.empty();
  if (computes || !self.is_cuda()) CheckKernelDtype(self, kFullFloats);
  if (self.is_cuda() ? computes : p != 0) {
    CheckMinRank("self", self, 2, ThrowIndexError);
    CheckMinRank("grad", grad, 1, ThrowIndexError);
    CheckSameDtype("grad", grad, "self", self);
    CheckSameDtype("pdist", pdist, "self", self);
  }
  if (computes) {
    CheckSizes("grad", grad, PairCount(self));
    CheckSizes("pdist", pdist, PairCount(self));
  }
  return Empty(self.sizes, self.options());
}

FAUX_RULES(rules) {
  rules.Add("_cdist_forward", Cdist);
  rules.Add("_cdist_backward", CdistBackward);
  rules.Add("_pdist_forward", Pdist);
  rules.Add("_pdist_backward", PdistBackward);
}

}  // namespace
}  // namespace faux::internal
