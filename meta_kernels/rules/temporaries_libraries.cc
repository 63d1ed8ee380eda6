// The workspaces of cuFFT and cuSOLVER, and the copies that PyTorch makes for
// them.

#include <algorithm>
#include <bit>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/temporaries.h"

namespace faux::internal {
namespace {

int64_t LargestPrimeFactor(int64_t number) {
  int64_t factor = 2;
  // Above 127, only that matters.
  while (factor < number && factor <= 127) {
    if (number % factor == 0) {
      number /= factor;
    } else {
      ++factor;
    }
  }
  return number;
}

// As a multiple of the signal's bytes in complex numbers. One kernel takes a
// short signal in shared memory.
double PlanFactor(int64_t length, bool is_real) {
  const bool is_rough = LargestPrimeFactor(length) > 127;
  // Bluestein's algorithm convolves signals of twice the length.
  if (is_rough && length > (is_real && length % 2 == 0 ? 8192 : 4096))
    return is_real ? 2.5 : 4.05;
  if (length > 32768) return is_real ? 0.5 : 1;
  if (!is_real || length <= 1024 ||
      std::has_single_bit(static_cast<uint64_t>(length)))
    return 0;
  return is_rough ? 1 : 0.5;
}

// `signal` is the side with the whole length, and `spectrum` a complex one.
double TransformBytes(const FinishedCall& call, const TensorMeta& signal,
                      const TensorMeta& spectrum) {
  const TensorMeta& input = call.tensor(0);
  const auto dims = call.get<Sizes>(1);
  if (dims.empty() || input.empty()) return 0;
  // The other dimensions must fold into one batch, and a real signal must be
  // dense.
  const int64_t last = dims.back().value();
  const bool is_real = !signal.is_complex();
  const bool is_inside = input.dim() > std::ssize(dims) + 1 &&
                         input.stride(last) != 1 &&
                         input.stride(last) * input.size(last) < input.numel();
  const bool is_copied =
      is_inside || (input.dim() > 2 && !input.is_non_overlapping_and_dense()) ||
      (!input.is_complex() && input.stride(last) != 1 &&
       (std::ssize(dims) > 1 || last == input.dim() - 1));
  double factor = 0;
  for (const Size dim : dims)
    factor = std::max(factor, PlanFactor(signal.size(dim.value()).value(),
                                         is_real && dim == last));
  if (is_real && input.is_complex() &&
      (dims.size() > 1 ||
       !std::has_single_bit(static_cast<uint64_t>(signal.size(last).value()))))
    factor = std::max(factor, 0.5);
  return (is_copied ? BytesOf(input) : 0) +
         factor * Count(signal.sizes) * Count(Size(spectrum.itemsize()));
}

Bytes ComplexTransformBytes(const FinishedCall& call) {
  return TransformBytes(call, call.tensor(0), call.tensor(0));
}

Bytes ForwardTransformBytes(const FinishedCall& call) {
  return TransformBytes(call, call.tensor(0), call.results[0]);
}

// cuFFT overwrites its input.
Bytes InverseTransformBytes(const FinishedCall& call) {
  return BytesOf(call.tensor(0)) +
         TransformBytes(call, call.results[0], call.tensor(0));
}

double MatrixBytes(const TensorMeta& matrices) {
  return Count(matrices.last_sizes(2)) * Count(Size(matrices.itemsize()));
}

double BytesUnlessByColumns(const TensorMeta& matrices) {
  return matrices.stride(-2) == 1 && matrices.is_non_overlapping_and_dense()
             ? 0
             : BytesOf(matrices);
}

Bytes LuSolveBytes(const FinishedCall& call) {
  return BytesUnlessByColumns(call.tensor(0)) + BytesOf(call.results[0]);
}

// BLAS takes a matrix whose rows or columns are dense.
template <size_t kMatrix>
Bytes MatrixCopy(const FinishedCall& call) {
  const TensorMeta& matrix = call.tensor(kMatrix);
  return matrix.stride(-1) == 1 || matrix.stride(-2) == 1 ? 0 : BytesOf(matrix);
}

Bytes ResultCopy(const FinishedCall& call) { return BytesOf(call.results[0]); }

// Reflections are applied in panels of 1,024 rows.
double PanelBytes(const TensorMeta& matrices) {
  return 2 * kMiB + 1024 * std::max(SizeOf(matrices, -1), 256.0) *
                        Count(Size(matrices.itemsize()));
}

Bytes ReflectionBytes(const FinishedCall& call) {
  return PanelBytes(call.tensor(0));
}

Bytes LeastSquaresBytes(const FinishedCall& call) {
  const TensorMeta& matrices = call.tensor(0);
  return BytesOf(matrices) +
         std::max(PanelBytes(matrices), 2 * MatrixBytes(matrices));
}

// Small matrices are taken all at once, each with a large workspace.
Bytes EigenvalueBytes(const FinishedCall& call) {
  const TensorMeta& matrices = call.tensor(0);
  const bool at_once = matrices.dim() > 2 && SizeOf(matrices, -1) <= 32;
  const bool only_values = call.results[1].empty();
  const double workspace =
      at_once ? 91 * BytesOf(matrices)
              : (only_values ? 1.07 : 4.15) * MatrixBytes(matrices);
  return workspace + (only_values ? BytesOf(matrices) : 0);
}

Bytes SingularValueBytes(const FinishedCall& call) {
  const TensorMeta& matrices = call.tensor(0);
  const bool is_square = matrices.size(-1) == matrices.size(-2);
  return BytesOf(matrices) +
         std::max(2.07 * MatrixBytes(matrices), is_square ? 0.0 : 3.0 * kMiB);
}

// Five powers, and as many sums of them.
Bytes ExponentialBytes(const FinishedCall& call) {
  return (call.tensor(0).dim() > 2 ? 10 : 12) * BytesOf(call.tensor(0));
}

FAUX_RULES(rules) {
  rules.Temporaries({"_fft_c2c"}, ComplexTransformBytes);
  rules.Temporaries({"_fft_r2c"}, ForwardTransformBytes);
  rules.Temporaries({"_fft_c2r"}, InverseTransformBytes);
  rules.Temporaries({"linalg_inv_ex"}, CopiesOf<0, 2>);
  rules.Temporaries({"cholesky_inverse", "linalg_lu", "linalg_ldl_solve"},
                    CopiesOf<0>);
  rules.Temporaries({"_cholesky_solve_helper"}, CopiesOf<1>);
  rules.Temporaries({"_linalg_solve_ex", "ormqr"}, ResultCopy);
  rules.Temporaries({"mv", "linalg_solve_triangular"}, MatrixCopy<0>);
  rules.Temporaries({"addmv"}, MatrixCopy<1>);
  rules.Temporaries({"linalg_lu_solve"}, LuSolveBytes);
  rules.Temporaries({"geqrf", "linalg_qr"}, ReflectionBytes);
  rules.Temporaries({"linalg_lstsq"}, LeastSquaresBytes);
  rules.Temporaries({"_linalg_eigh"}, EigenvalueBytes);
  rules.Temporaries({"_linalg_svd"}, SingularValueBytes);
  rules.Temporaries({"linalg_matrix_exp"}, ExponentialBytes);
}

}  // namespace
}  // namespace faux::internal
