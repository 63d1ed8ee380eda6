// linalg.lstsq. Its functional form passes empty tensors to the out= form.

#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/linalg.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

std::string DriverFor(const TensorMeta& a,
                      std::optional<std::string_view> given) {
  std::string driver =
      absl::AsciiStrToLower(given.value_or(a.is_cuda() ? "gels" : "gelsy"));
  const bool cpu_only =
      driver == "gelsy" || driver == "gelsd" || driver == "gelss";
  FAUX_CHECK(driver == "gels" || (cpu_only && !a.is_cuda()),
             "there is no driver ", driver, " on ", a.device.type());
  return driver;
}

// What LAPACK fills. Those that the driver does not compute are undefined.
struct Buffers {
  // It holds B at first, so it may have more rows than the solution.
  TensorMeta solution;
  TensorMeta residuals;
  TensorMeta rank;
  TensorMeta singular_values;
};

Buffers BuffersFor(const TensorMeta& a, const TensorMeta& b,
                   std::string_view driver) {
  const bool vectors = HoldsVectors(a, b);
  const TensorMeta columns = vectors ? Unsqueeze(b, -1) : b;
  CheckRank("b", columns, a.dim());
  const Size height = a.size(-2);
  FAUX_CHECK(columns.size(-2) == height, "self has ", height,
             " rows, but b has ", columns.size(-2));
  const SizeVector batch = Broadcast(BatchSizes(a), BatchSizes(columns));
  const Size rows = Max(height, a.size(-1));
  const Dtype real = c10::toRealValueType(a.dtype);
  const bool by_svd = driver == "gelsd" || driver == "gelss";
  FAUX_CHECK(release::kLstsqBySvdTakesNoColumns || !by_svd || a.empty() ||
                 Product(batch) == 0 || !columns.empty(),
             driver, " needs a column in b, which has sizes ", Sizes(b.sizes));

  Buffers buffers;
  buffers.solution =
      vectors ? Empty(Concat(batch, rows), a.options())
              : ColumnMajor(Concat(batch, {rows, b.size(-1)}), a.options());
  if (height > a.size(-1) && driver != "gelsy") {
    if (by_svd) {
      ThrowDataDependent({driver, " gives residuals only at full rank"});
    }
    buffers.residuals = Empty(Concat(batch, columns.size(-1)), a.options(real));
  }
  if (driver != "gels") buffers.rank = Empty(BatchSizes(a), a.options(kLong));
  if (by_svd) buffers.singular_values = PerDiagonalElement(a, real);
  return buffers;
}

FourTensors LstsqOut(const TensorMeta& a, const TensorMeta& b,
                     std::optional<double> rcond,
                     std::optional<std::string_view> given_driver,
                     const TensorMeta& solution, const TensorMeta& residuals,
                     const TensorMeta& rank, const TensorMeta& values) {
  CheckMinRank("self", a, 2);
  CheckRank("b", b, a.dim() - 1, a.dim());
  CheckSameDtype("self", a, "b", b);
  const std::string driver = DriverFor(a, given_driver);
  // The default of rcond comes from the dtype.
  FAUX_CHECK(rcond || kLapackDtypes.has(a.dtype), "rcond has no default for ",
             DtypeName(a.dtype));
  CheckKernelDtype(a, kLapackDtypes);
  const Buffers buffers = BuffersFor(a, b, driver);
  const auto usable = [](const TensorMeta& out, const TensorMeta& buffer) {
    return !buffer.defined() || ComputesInPlace(out, buffer);
  };
  const bool in_place = ComputesInPlace(solution, buffers.solution) &&
                        (solution.empty() || b.dim() != 2 || a.dim() != 2) &&
                        usable(rank, buffers.rank) &&
                        usable(values, buffers.singular_values);
  const Dtype real = c10::toRealValueType(a.dtype);
  if (in_place) {
    CheckDtype("rank", rank, kLong);
    CheckDtype("singular_values", values, real);
  }
  const auto write = [&](const TensorMeta& out, const TensorMeta& buffer,
                         Dtype dtype) {
    if (buffer.defined()) return WriteOut(out, buffer, kCopiesOut);
    TensorMeta emptied = WriteOut(
        out, Omitted(a.options(dtype)),
        {.out_dtype = OutDtype::kCastable, .overlap = Overlap::kUnchecked});
    return in_place && !release::kLstsqEmptiesUnusedOuts ? out : emptied;
  };
  const auto top = [&](TensorMeta buffer) {
    buffer.sizes[a.dim() - 2] = a.size(-1);
    return buffer;
  };
  return {in_place ? top(WriteLapackOut(solution, buffers.solution))
                   : write(solution, top(buffers.solution), a.dtype),
          write(residuals, buffers.residuals, real),
          write(rank, buffers.rank, kLong),
          write(values, buffers.singular_values, real)};
}

FAUX_RULES(rules) { rules.Add("linalg_lstsq.out", LstsqOut); }

}  // namespace
}  // namespace faux::internal
