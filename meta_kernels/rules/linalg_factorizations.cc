// Cholesky, LU, LDL and QR factorizations, and determinants.

#include <string_view>
#include <utility>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/linalg.h"

namespace faux::internal {
namespace {

// Whether a factorization failed depends on values, but no result does.
void CheckErrors(const TensorMeta& info) {
  CheckDtype("info", info, kInt);
  CheckContiguous("info", info);
}

TensorPair CholeskyEx(const TensorMeta& self) {
  CheckSquare("self", self);
  CheckInexact("self", self);
  CheckLapackDtypeUnlessEmpty(self);
  return {ColumnMajor(self.sizes, self.options()), Info(self)};
}

TensorMeta Cholesky(const TensorMeta& self) {
  if (self.empty()) return Empty(self.sizes, self.options());
  CheckSquare("self", self);
  CheckKernelDtype(self, kLapackDtypes);
  return ColumnMajor(self.sizes, self.options());
}

// P, L and U.
TensorTriple UnpackedLu(const TensorMeta& lu, bool factors, bool permutation) {
  const Size rows = lu.size(-2);
  const Size inner = DiagonalLength(lu);
  if (permutation && rows * Product(BatchSizes(lu)) != 0) {
    CheckKernelDtype(lu, AndOnCpu(kNumbers | kBool, release::kUnsignedToMove));
  }
  const auto part = [&](bool wanted, Size height, Size width) {
    return wanted ? Empty(MatrixSizes(lu, height, width), lu.options())
                  : Omitted(lu.options());
  };
  return {part(permutation, rows, rows), part(factors, rows, inner),
          part(factors, inner, lu.size(-1))};
}

TensorTriple LuUnpack(const TensorMeta& lu, const TensorMeta& pivots,
                      bool unpack_data, bool unpack_pivots) {
  CheckMinRank("LU_data", lu, 2);
  if (unpack_pivots) {
    CheckDtype("LU_pivots", pivots, kInt);
    CheckSizes("LU_pivots", pivots, Concat(BatchSizes(lu), DiagonalLength(lu)));
  }
  if (unpack_data && !lu.empty()) {
    CheckKernelDtype(lu, kNumbers | kBool | kComplexHalf);
  }
  return UnpackedLu(lu, unpack_data, unpack_pivots);
}

TensorTriple Lu(const TensorMeta& a, bool pivot) {
  return UnpackedLu(std::get<0>(LuFactor(a, pivot)), /*factors=*/true, pivot);
}

TensorTriple LdlFactor(const TensorMeta& self) {
  CheckSquare("self", self);
  CheckInexact("self", self);
  return LuFactor(self, /*pivot=*/true);
}

TensorTriple Det(const TensorMeta& a) {
  CheckSquare("A", a);
  CheckInexact("A", a);
  auto [lu, pivots, info] = LuFactor(a, /*pivot=*/true);
  FAUX_CHECK(!kFloat8.has(a.dtype),
             "float8 cannot take the sign of the pivots");
  return {Empty(BatchSizes(a), a.options()), std::move(lu), std::move(pivots)};
}

FourTensors Slogdet(const TensorMeta& a) {
  CheckFullPrecision("A", a);
  auto [sign, lu, pivots] = Det(a);
  return {std::move(sign),
          Empty(BatchSizes(a), a.options(c10::toRealValueType(a.dtype))),
          std::move(lu), std::move(pivots)};
}

TensorPair Qr(const TensorMeta& a, std::string_view mode) {
  CheckMinRank("A", a, 2);
  CheckInexact("A", a);
  FAUX_CHECK(mode == "reduced" || mode == "complete" || mode == "r",
             "mode must be reduced, complete or r, not ", mode);
  CheckKernelDtype(a, kLapackDtypes);
  const Size inner = mode == "complete" ? a.size(-2) : DiagonalLength(a);
  return {mode == "r"
              ? Omitted(a.options())
              : ColumnMajor(MatrixSizes(a, a.size(-2), inner), a.options()),
          ColumnMajor(MatrixSizes(a, inner, a.size(-1)), a.options())};
}

TensorPair Geqrf(const TensorMeta& self) {
  CheckMinRank("self", self, 2);
  CheckKernelDtype(self, kLapackDtypes);
  return {ColumnMajor(self.sizes, self.options()),
          PerDiagonalElement(self, self.dtype)};
}

TensorPair GeqrfOut(const TensorMeta& self, const TensorMeta& a,
                    const TensorMeta& tau) {
  const auto [reflectors, scales] = Geqrf(self);
  const bool in_place =
      ComputesInPlace(a, reflectors) && ComputesInPlace(tau, scales) &&
      !(release::kEmptyLapackOutsKeepStrides && a.sizes == reflectors.sizes);
  return {WriteLapackOut(a, reflectors, in_place),
          WriteOut(tau, scales, kCopiesOut)};
}

void CheckReflectorScales(const TensorMeta& input, const TensorMeta& tau) {
  CheckSizes("tau", tau, Concat(BatchSizes(input), tau.size(-1)));
  CheckSameDtype("tau", tau, "input", input);
}

TensorMeta HouseholderProduct(const TensorMeta& input, const TensorMeta& tau) {
  CheckMinRank("input", input, 2);
  FAUX_CHECK(input.size(-2) >= input.size(-1),
             "input must not be wider than tall, but has sizes ",
             Sizes(input.sizes));
  FAUX_CHECK(input.size(-1) >= tau.size(-1), "tau has ", tau.size(-1),
             " reflectors, but input has only ", input.size(-1), " columns");
  CheckReflectorScales(input, tau);
  CheckKernelDtype(input, kLapackDtypes);
  return ColumnMajor(input.sizes, input.options());
}

TensorMeta HouseholderProductOut(const TensorMeta& input, const TensorMeta& tau,
                                 const TensorMeta& out) {
  return WriteLapackOut(out, HouseholderProduct(input, tau));
}

TensorMeta Ormqr(const TensorMeta& input, const TensorMeta& tau,
                 const TensorMeta& other, bool left) {
  CheckMinRank("input", input, 2);
  CheckMinRank("other", other, 2);
  const Size order = input.size(-2);
  FAUX_CHECK(tau.size(-1) == DiagonalLength(input), "tau must have ",
             DiagonalLength(input), " reflectors, not ", tau.size(-1));
  CheckReflectorScales(input, tau);
  CheckSizes("other", other,
             left ? MatrixSizes(input, order, other.size(-1))
                  : MatrixSizes(input, other.size(-2), order));
  CheckSameDtype("other", other, "input", input);
  CheckKernelDtype(input, kLapackDtypes);
  return ColumnMajor(other.sizes, input.options());
}

TensorMeta OrmqrOut(const TensorMeta& input, const TensorMeta& tau,
                    const TensorMeta& other, bool left, Unused /*transpose*/,
                    const TensorMeta& out) {
  CheckSameDtype("out", out, "input", input);
  return WriteLapackOut(out, Ormqr(input, tau, other, left));
}

FAUX_RULES(rules) {
  rules.Add("_linalg_check_errors", CheckErrors);
  rules.Add("linalg_cholesky_ex", CholeskyEx,
            {.overlap = Overlap::kWithItself});
  if (release::kHasOldCholesky) rules.Add("cholesky", Cholesky, kCopiesOut);
  rules.Add("linalg_lu_factor_ex", LuFactor);
  rules.Add("lu_unpack", LuUnpack);
  rules.Add("linalg_lu", Lu);
  rules.Add("linalg_ldl_factor_ex", LdlFactor);
  rules.Add("_linalg_det", Det);
  rules.Add("_linalg_slogdet", Slogdet);
  rules.Add("linalg_qr", Qr);
  rules.Add("geqrf", Geqrf);
  rules.Add("geqrf.a", GeqrfOut);
  rules.Add("linalg_householder_product", HouseholderProduct);
  rules.Add("linalg_householder_product.out", HouseholderProductOut);
  rules.Add("ormqr", Ormqr);
  rules.Add("ormqr.out", OrmqrOut);
}

}  // namespace
}  // namespace faux::internal
