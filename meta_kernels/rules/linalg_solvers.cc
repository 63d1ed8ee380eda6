// Linear systems and inverses.

#include <utility>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/kernel_changes.h"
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

TensorMeta LuSolution(Sizes sizes, Options options, bool left) {
  TensorMeta solution =
      left ? ColumnMajor(sizes, options) : Empty(sizes, options);
  CheckLapackDtypeUnlessEmpty(solution);
  // XA = B is solved as its adjoint, whose conjugation is left pending.
  solution.conj = !left && solution.is_complex() && !solution.empty();
  return solution;
}

TensorMeta LuSolve(const TensorMeta& lu, const TensorMeta& pivots,
                   const TensorMeta& b, bool left) {
  CheckInexact("LU", lu);
  CheckSameDtype("LU", lu, "B", b);
  CheckDtype("pivots", pivots, kInt);
  const SizeVector sizes = SolutionSizes(lu, b, left);
  CheckMinRank("pivots", pivots, 1, ThrowIndexError);
  CheckSizes("pivots", pivots, lu.sizes_but_last(1));
  return LuSolution(sizes, b.options(), left);
}

TensorMeta LuSolveOut(const TensorMeta& lu, const TensorMeta& pivots,
                      const TensorMeta& b, bool left, Unused /*adjoint*/,
                      const TensorMeta& out) {
  return WriteConjugatedOut(out, LuSolve(lu, pivots, b, left));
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
  return {LuSolution(sizes, b.options(), left), std::move(lu),
          std::move(pivots), std::move(info)};
}

FourTensors SolveOut(const TensorMeta& a, const TensorMeta& b, bool left,
                     Unused /*check_errors*/, const TensorMeta& result_out,
                     const TensorMeta& lu_out, const TensorMeta& pivots_out,
                     const TensorMeta& info_out) {
  const auto [solution, lu, pivots, info] = Solve(a, b, left);
  return {WriteConjugatedOut(result_out, solution), WriteOut(lu_out, lu),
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
  for (const TensorMeta* operand : {&self, &a}) {
    CheckMinRank("self or A", *operand, 2,
                 operand->dim() == 0 ? ThrowIndexError : ThrowRuntimeError);
  }
  CheckKernelDtype(self, kLapackDtypes);
  CheckSizes("self", self, SolutionSizes(a, self));
  CheckSameDtype("self", self, "A", a);
  CheckSizes("A", a, MatrixSizes(self, a.size(-1), a.size(-1)));
  return ColumnMajor(self.sizes, self.options());
}

TensorMeta LdlSolve(const TensorMeta& ld, const TensorMeta& pivots,
                    const TensorMeta& b, bool hermitian) {
  CheckSquare("LD", ld);
  CheckInexact("LD", ld);
  CheckSameDtype("LD", ld, "B", b);
  CheckMinRank("B", b, 2, ThrowIndexError);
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

TensorPair TriangularSolveOut(const TensorMeta& self, const TensorMeta& a,
                              Unused /*upper*/, Unused /*transpose*/,
                              Unused /*unitriangular*/, const TensorMeta& x_out,
                              const TensorMeta& m_out) {
  const auto [solution, coefficients] = TriangularSolve(self, a);
  TensorMeta x = WriteOut(x_out, solution);
  TensorMeta m = WriteOut(m_out, coefficients);
  const bool in_place = IsColumnMajor(x) && IsColumnMajor(m) &&
                        !release::kEmptyLapackOutsKeepStrides;
  return {WriteLapackOut(x, solution, in_place),
          WriteLapackOut(m, coefficients, in_place)};
}

TensorMeta SolveTriangular(const TensorMeta& a, const TensorMeta& b,
                           Unused /*upper*/, bool left) {
  const SizeVector sizes = SolutionSizes(a, b, left);
  CheckKernelDtype(a, kLapackDtypes);
  // BLAS can conjugate only what it transposes, so the solution turns with it.
  const SizeVector expanded =
      Concat(Sizes(sizes).slice(0, sizes.size() - 2), a.last_sizes(2));
  const bool turns = a.conj && IsColumnMajor(Expand(a, expanded));
  return turns ? Empty(sizes, a.options()) : ColumnMajor(sizes, a.options());
}

TensorMeta SolveTriangularOut(const TensorMeta& a, const TensorMeta& b,
                              Unused upper, bool left, Unused /*unitriangular*/,
                              const TensorMeta& out) {
  TensorMeta written = WriteOut(out, SolveTriangular(a, b, upper, left));
  // BLAS then works on a clone of B, which nothing has cast.
  if (!written.is_contiguous() && !IsColumnMajor(written)) {
    CheckSameDtype("B", b, "A", a);
  }
  return written;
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
  rules.Add("linalg_ldl_solve", LdlSolve, {.overlap = Overlap::kWithItself});
  rules.Add("triangular_solve", TriangularSolve);
  rules.Add("triangular_solve.X", TriangularSolveOut);
  rules.Add("linalg_solve_triangular", SolveTriangular);
  rules.Add("linalg_solve_triangular.out", SolveTriangularOut);
}

}  // namespace
}  // namespace faux::internal
