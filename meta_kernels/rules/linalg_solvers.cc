// Linear systems, inverses and least squares.

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/linalg.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

// The sizes of X in AX = B, or in XA = B unless `left`.
SizeVector SolutionSizes(const TensorMeta& a, const TensorMeta& b,
                         bool left = true) {
  CheckSquare("A", a);
  CheckMinRank("B", b, 2);
  FAUX_CHECK(a.size(-1) == b.size(left ? -2 : -1), "A with sizes ",
             Sizes(a.sizes), " and B with sizes ", Sizes(b.sizes),
             " do not fit ", left ? "AX = B" : "XA = B");
  return Concat(Broadcast(BatchSizes(b), BatchSizes(a)), b.last_sizes(2));
}

// As in NumPy, B may hold vectors instead of matrices.
bool HoldsVectors(const TensorMeta& a, const TensorMeta& b) {
  return b.dim() == 1 || a.sizes_but_last(1).equals(b.sizes);
}

TensorMeta LuSolution(Sizes sizes, Options options, bool left) {
  TensorMeta solution = left ? ColumnMajor(sizes, options) : Empty(sizes, options);
  CheckLapackDtypeUnlessEmpty(solution);
  // XA = B is solved as its adjoint, whose conjugation is left pending.
  solution.conj = !left && solution.is_complex() && !solution.empty();
  return solution;
}

// The pending conjugation reaches `out` only if the kernel could work in it.
TensorMeta WriteLuSolution(const TensorMeta& out, const TensorMeta& solution) {
  TensorMeta written = WriteOut(out, solution);
  if (solution.conj && written.strides == solution.strides) {
    written.conj = !written.conj;
  }
  return written;
}

TensorMeta LuSolve(const TensorMeta& lu, const TensorMeta& pivots,
                   const TensorMeta& b, bool left) {
  CheckInexact("LU", lu);
  CheckSameDtype("LU", lu, "B", b);
  CheckDtype("pivots", pivots, kInt);
  const SizeVector sizes = SolutionSizes(lu, b, left);
  FAUX_CHECK_INDEX(pivots.dim() > 0, "pivots has no dimensions");
  CheckSizes("pivots", pivots, lu.sizes_but_last(1));
  return LuSolution(sizes, b.options(), left);
}

TensorMeta LuSolveOut(const TensorMeta& lu, const TensorMeta& pivots,
                      const TensorMeta& b, bool left, Unused /*adjoint*/,
                      const TensorMeta& out) {
  return WriteLuSolution(out, LuSolve(lu, pivots, b, left));
}

FourTensors Solve(const TensorMeta& a, const TensorMeta& b, bool left) {
  CheckInexact("A", a);
  CheckSameDtype("A", a, "B", b);
  CheckSquare("A", a);
  const bool vectors = HoldsVectors(a, b);
  SizeVector sizes = SolutionSizes(a, vectors ? Unsqueeze(b, -1) : b, left);
  FAUX_CHECK(left || !vectors, "B must hold matrices when left is False");
  if (vectors) sizes.pop_back();
  auto [lu, pivots, info] = LuFactor(a, /*pivot=*/true);
  return {vectors ? Empty(sizes, b.options())
                  : LuSolution(sizes, b.options(), left),
          std::move(lu), std::move(pivots), std::move(info)};
}

FourTensors SolveOut(const TensorMeta& a, const TensorMeta& b, bool left,
                     Unused /*check_errors*/, const TensorMeta& result_out,
                     const TensorMeta& lu_out, const TensorMeta& pivots_out,
                     const TensorMeta& info_out) {
  const auto [solution, lu, pivots, info] = Solve(a, b, left);
  return {WriteLuSolution(result_out, solution), WriteOut(lu_out, lu),
          WriteOut(pivots_out, pivots), WriteOut(info_out, info)};
}

TensorPair Inverse(const TensorMeta& a) {
  CheckSquare("A", a);
  CheckFullPrecision("A", a);
  return {ColumnMajor(a.sizes, a.options()), Info(a)};
}

TensorMeta CholeskyInverse(const TensorMeta& self) {
  CheckSquare("self", self);
  CheckKernelDtype(self, kLapackDtypes);
  return ColumnMajor(self.sizes, self.options());
}

TensorMeta CholeskyInverseOut(const TensorMeta& self, Unused /*upper*/,
                              const TensorMeta& out) {
  return WriteLapackOut(out, CholeskyInverse(self));
}

// Its caller has broadcast the two batches.
TensorMeta CholeskySolve(const TensorMeta& self, const TensorMeta& a) {
  CheckSizes("self", self, SolutionSizes(a, self));
  CheckKernelDtype(self, kLapackDtypes);
  CheckSameDtype("self", self, "A", a);
  CheckSizes("A", a, MatrixSizes(self, a.size(-1), a.size(-1)));
  return ColumnMajor(self.sizes, self.options());
}

TensorMeta LdlSolve(const TensorMeta& ld, const TensorMeta& pivots,
                    const TensorMeta& b, bool hermitian) {
  CheckSquare("LD", ld);
  CheckInexact("LD", ld);
  CheckSameDtype("LD", ld, "B", b);
  FAUX_CHECK_INDEX(b.dim() >= 2, "B has no matrices: ", Sizes(b.sizes));
  const SizeVector sizes = SolutionSizes(ld, b);
  CheckSizes("pivots", pivots, ld.sizes_but_last(1));
  FAUX_CHECK((kIntegers | kWideUnsigned).has(pivots.dtype),
             "pivots must be integers, not ", DtypeName(pivots.dtype));
  FAUX_CHECK(!(hermitian && ld.is_complex() && ld.is_cuda()) || ld.empty(),
             "CUDA cannot solve with complex Hermitian factors");
  CheckLapackDtypeUnlessEmpty(ld);
  return ColumnMajor(sizes, b.options());
}

TensorPair TriangularSolve(const TensorMeta& self, const TensorMeta& a) {
  CheckSameDtype("self", self, "A", a);
  TensorMeta solution = ColumnMajor(SolutionSizes(a, self), self.options());
  CheckKernelDtype(a, kLapackDtypes);
  TensorMeta coefficients =
      ColumnMajor(MatrixSizes(solution, a.size(-1), a.size(-1)), a.options());
  return {std::move(solution), std::move(coefficients)};
}

TensorMeta SolveTriangular(const TensorMeta& a, const TensorMeta& b,
                           Unused /*upper*/, bool left) {
  const SizeVector sizes = SolutionSizes(a, b, left);
  CheckKernelDtype(a, kLapackDtypes);
  // BLAS can conjugate only what it transposes, so the solution turns with it.
  const SizeVector expanded =
      Concat(Sizes(sizes).slice(0, sizes.size() - 2), a.last_sizes(2));
  const bool turns =
      a.conj && Transpose(Expand(a, expanded), -2, -1).is_contiguous();
  return turns ? Empty(sizes, a.options()) : ColumnMajor(sizes, a.options());
}

std::string LstsqDriver(const TensorMeta& a,
                        std::optional<std::string_view> given) {
  std::string driver =
      absl::AsciiStrToLower(given.value_or(a.is_cuda() ? "gels" : "gelsy"));
  const bool cpu_only =
      driver == "gelsy" || driver == "gelsd" || driver == "gelss";
  FAUX_CHECK(driver == "gels" || (cpu_only && !a.is_cuda()),
             "there is no driver ", driver, " on ", a.device.type());
  return driver;
}

// The solution, the residuals, the ranks and the singular values. The solution
// is the top of a buffer that also has room for B.
FourTensors Lstsq(const TensorMeta& a, const TensorMeta& b, Unused /*rcond*/,
                  std::optional<std::string_view> given_driver) {
  CheckMinRank("self", a, 2);
  CheckRank("b", b, a.dim() - 1, a.dim());
  CheckSameDtype("self", a, "b", b);
  const bool vectors = HoldsVectors(a, b);
  const TensorMeta columns = vectors ? Unsqueeze(b, -1) : b;
  CheckRank("b", columns, a.dim());
  const Size height = a.size(-2);
  const Size width = a.size(-1);
  FAUX_CHECK(columns.size(-2) == height, "self has ", height,
             " rows, but b has ", columns.size(-2));
  const std::string driver = LstsqDriver(a, given_driver);
  CheckFullPrecision("self", a);
  const bool by_svd = driver == "gelsd" || driver == "gelss";
  if (by_svd && height > width) {
    ThrowDataDependent({driver, " gives residuals only at full rank"});
  }
  const SizeVector batch = Broadcast(BatchSizes(a), BatchSizes(columns));
  const Size padded = Max(height, width);
  const Options real = a.options(c10::toRealValueType(a.dtype));
  TensorMeta solution =
      vectors ? Empty(Concat(batch, padded), a.options())
              : ColumnMajor(Concat(batch, {padded, b.size(-1)}), a.options());
  solution.sizes[batch.size()] = width;
  return {std::move(solution),
          driver == "gels" && height > width
              ? Empty(Concat(batch, columns.size(-1)), real)
              : Omitted(real),
          driver == "gels" ? Omitted(a.options(kLong))
                           : Empty(BatchSizes(a), a.options(kLong)),
          by_svd ? PerDiagonalElement(a, real.dtype) : Omitted(real)};
}

// The kernel works in the tensors given only if they are new and empty, as the
// functional form passes them. Else it copies to them.
FourTensors LstsqOut(const TensorMeta& a, const TensorMeta& b, Unused rcond,
                     std::optional<std::string_view> driver,
                     const TensorMeta& solution_out,
                     const TensorMeta& residuals_out,
                     const TensorMeta& rank_out, const TensorMeta& values_out) {
  const auto [solution, residuals, rank, values] = Lstsq(a, b, rcond, driver);
  const bool in_place = solution_out.empty() &&
                        solution_out.dtype == solution.dtype &&
                        ComputesInPlace(rank_out, rank) &&
                        ComputesInPlace(values_out, values);
  TensorMeta written = WriteLapackOut(solution_out, solution, in_place);
  if (in_place && solution.storage.nbytes > 0) {
    written.storage.nbytes =
        Max(written.storage.nbytes,
            written.offset * written.itemsize() + solution.storage.nbytes);
  }
  return {std::move(written), WriteOut(residuals_out, residuals, kCopiesOut),
          WriteOut(rank_out, rank, kCopiesOut),
          WriteOut(values_out, values, kCopiesOut)};
}

FAUX_RULES(rules) {
  rules.Add("linalg_lu_solve", LuSolve);
  rules.Add("linalg_lu_solve.out", LuSolveOut);
  rules.Add("_linalg_solve_ex", Solve);
  rules.Add("_linalg_solve_ex.result", SolveOut);
  rules.Add("linalg_inv_ex", Inverse);
  rules.Add("cholesky_inverse", CholeskyInverse);
  rules.Add("cholesky_inverse.out", CholeskyInverseOut);
  rules.Add("_cholesky_solve_helper", CholeskySolve);
  rules.Add("linalg_ldl_solve", LdlSolve);
  rules.Add("triangular_solve", TriangularSolve);
  rules.Add("linalg_solve_triangular", SolveTriangular);
  rules.Add("linalg_lstsq.out", LstsqOut);
}

}  // namespace
}  // namespace faux::internal
