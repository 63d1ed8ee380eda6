#include "crossref/values/compare_values.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ATen/ops/isclose.h"
#include "ATen/ops/isfinite.h"
#include "ATen/ops/view_as_real.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "c10/core/GradMode.h"
#include "crossref/internal/copies.h"
#include "fake/dispatch/mode.h"
#include "fake/sparse/sparse_tensor.h"
#include "fake/tensor/layouts.h"

namespace faux::internal {

namespace {

struct Placed {
  Item place;
  at::Tensor tensor;
};

std::vector<Placed> PlacedTensors(const Run& run) {
  std::vector<Placed> all;
  for (const bool is_result : {true, false}) {
    const Stack& values = is_result ? run.results : run.arguments;
    for (int position = 0; position < std::ssize(values); ++position) {
      int element = values[position].isList() ? 0 : -1;
      ForEachTensor(values[position], [&](const at::Tensor& tensor) {
        all.push_back({{.is_result = is_result,
                        .position = position,
                        .element = element < 0 ? -1 : element++},
                       tensor});
      });
    }
  }
  return all;
}

at::Tensor TensorAt(const std::vector<Placed>& all, const Item& place) {
  for (const auto& [other, tensor] : all) {
    if (other.is_result == place.is_result &&
        other.position == place.position && other.element == place.element) {
      return tensor;
    }
  }
  return {};
}

bool HasValues(const at::Tensor& tensor) {
  return tensor.defined() && !tensor.is_meta() &&
         kReadableDtypes.has(tensor.scalar_type()) &&
         (!HasOtherLayout(tensor.key_set()) || IsSparse(tensor.key_set()));
}

bool AreComparable(const at::Tensor& a, const at::Tensor& b) {
  return HasValues(a) && HasValues(b) && a.sizes() == b.sizes() &&
         a.is_complex() == b.is_complex();
}

// Contiguous on the CPU, with a last dimension for the parts of a complex
// number.
at::Tensor Widened(const at::Tensor& tensor, bool whole) {
  const at::Tensor dense = tensor.detach().to_dense().cpu();
  if (!dense.is_complex()) {
    return dense.to(whole ? kLong : kDouble).resolve_neg().contiguous();
  }
  return at::view_as_real(dense.to(kComplexDouble).resolve_conj().resolve_neg())
      .contiguous();
}

c10::ArrayRef<double> Doubles(const at::Tensor& wide) {
  return {wide.const_data_ptr<double>(), static_cast<size_t>(wide.numel())};
}

double LargestFinite(c10::ArrayRef<double> values) {
  double largest = 0;
  for (const double value : values) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

// The size of the ordinary values, from which a small one may have come by
// cancellation. Huge ones, such as those of a mask, do not set it.
double ScaleOf(c10::ArrayRef<double> values) {
  constexpr size_t kMostSamples = 4096;
  constexpr size_t kStep = 2654435761;
  std::set<double> sizes;
  for (size_t i = 0; i < std::min(values.size(), kMostSamples); ++i) {
    const double size = std::abs(values[i * kStep % values.size()]);
    if (std::isfinite(size) && size > 0) sizes.insert(size);
  }
  const double largest = LargestFinite(values);
  if (sizes.empty()) return largest > 0 ? largest : 1;
  const size_t rank =
      std::max(sizes.size() / 10, std::min<size_t>(3, (sizes.size() - 1) / 2));
  return std::min(largest,
                  32 * *std::next(sizes.begin(), static_cast<int64_t>(rank)));
}

// NaNs are equal, and infinitely far from all else.
double Distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : INFINITY;
}

double RelativeTolerance(Dtype dtype) {
  const Dtype real = c10::toRealValueType(dtype);
  if (real == kDouble) return 1e-7;
  if (real == kFloat) return 1e-4;
  if (real == kHalf) return 1e-2;
  return real == kBFloat16 ? 4e-2 : 0.25;
}

struct Difference {
  std::string expected;
  std::string actual;
};

template <typename Number, typename Differs>
std::optional<Difference> FirstDifference(const at::Tensor& expected,
                                          const at::Tensor& actual,
                                          const Differs& differs) {
  const Number* wanted = expected.const_data_ptr<Number>();
  const Number* given = actual.const_data_ptr<Number>();
  int64_t count = 0;
  int64_t first = 0;
  for (int64_t i = expected.numel() - 1; i >= 0; --i) {
    if (!differs(wanted[i], given[i])) continue;
    ++count;
    first = i;
  }
  if (count == 0) return std::nullopt;
  return Difference{
      absl::StrCat(wanted[first], IndexText(first, expected.sizes())),
      absl::StrCat(given[first], "; ", count, " of ", expected.numel(),
                   " values differ")};
}

// How far the expected values are from those of a more precise run. An element
// is judged by those that are not much larger.
class Rounding {
 public:
  // Errors above `most` come from an overflow, or from other random draws.
  Rounding(c10::ArrayRef<double> values, c10::ArrayRef<double> precise,
           double most)
      : scale_(ScaleOf(values)) {
    for (size_t i = 0; i < values.size(); ++i) {
      const double error = Distance(values[i], precise[i]);
      if (error == 0 || !std::isfinite(error) || error > most) continue;
      double& largest = by_exponent_[ExponentOf(values[i])];
      largest = std::max(largest, error);
    }
    double so_far = 0;
    for (auto& [exponent, error] : by_exponent_)
      error = so_far = std::max(so_far, error);
  }

  double scale() const { return scale_; }

  double At(double value) const {
    const auto after = by_exponent_.upper_bound(ExponentOf(8 * value));
    return after == by_exponent_.begin() ? 0 : std::prev(after)->second;
  }

 private:
  int ExponentOf(double value) const {
    return std::ilogb(std::max(std::abs(value), scale_));
  }

  const double scale_;
  std::map<int, double> by_exponent_;
};

// The actual values may be twice as far from the precise ones as the expected
// are, and one rounding more.
std::optional<Difference> ByDistance(const at::Tensor& expected,
                                     const at::Tensor& actual,
                                     const at::Tensor& precise,
                                     double epsilon) {
  const auto wanted = Doubles(expected);
  const auto given = Doubles(actual);
  const auto exact = Doubles(precise);
  const Rounding rounding(wanted, exact, INFINITY);
  for (size_t i = 0; i < exact.size(); ++i) {
    if (Distance(given[i], wanted[i]) == 0) continue;
    const double error = Distance(given[i], exact[i]);
    const double usual = rounding.At(wanted[i]);
    if (std::isfinite(error) &&
        error <= 2 * usual +
                     epsilon * std::max(std::abs(exact[i]), rounding.scale()))
      continue;
    return Difference{
        absl::StrCat("at most ", usual, " from a float64 run",
                     IndexText(static_cast<int64_t>(i), expected.sizes())),
        absl::StrCat(error, " from it")};
  }
  return std::nullopt;
}

std::optional<Difference> Differ(const at::Tensor& expected,
                                 const at::Tensor& actual,
                                 const at::Tensor& precise,
                                 const Judging& judging) {
  const std::optional<Tolerance>& tolerance = judging.tolerance;
  if (!AreComparable(expected, actual)) return std::nullopt;
  const Dtype dtype = expected.scalar_type();
  const bool whole =
      IsIntegralOrBool(dtype) && IsIntegralOrBool(actual.scalar_type());
  const at::Tensor wanted = Widened(expected, whole);
  const at::Tensor given = Widened(actual, whole);
  if (whole)
    return FirstDifference<int64_t>(wanted, given, std::not_equal_to());
  if (!tolerance && kHalfFloats.has(dtype) &&
      AreComparable(expected, precise)) {
    return ByDistance(wanted, given, Widened(precise, false),
                      dtype == kHalf ? 0x1p-10 : 0x1p-7);
  }
  const double usual =
      std::max(RelativeTolerance(dtype),
               RelativeTolerance(IsIntegralOrBool(actual.scalar_type())
                                     ? dtype
                                     : actual.scalar_type()));
  const Tolerance limit =
      tolerance ? *tolerance
                : Tolerance{usual, usual / 10 * ScaleOf(Doubles(wanted))};
  std::optional<Rounding> rounding;
  if (judging.allows_rounding && AreComparable(expected, precise)) {
    rounding.emplace(Doubles(wanted), Doubles(Widened(precise, false)),
                     usual * std::max(1.0, LargestFinite(Doubles(wanted))));
  }
  return FirstDifference<double>(wanted, given, [&](double a, double b) {
    const double distance = Distance(a, b);
    if (std::isinf(distance)) return true;
    const double excess = distance - limit.atol - limit.rtol * std::abs(a);
    if (!(excess > 0)) return false;
    const double noise = rounding ? rounding->At(a) : 0;
    // A value that is nothing but noise may come out at any size near that.
    return excess > (std::abs(a) < 16 * noise ? 64 : 4) * noise;
  });
}

template <typename Name>
std::vector<Finding> Differences(const Callee& callee, const Run& expected,
                                 const Run& actual, const Judging& judging,
                                 const Name& name) {
  if (expected.raised() || actual.raised()) return {};
  const RealScope real;
  const c10::NoGradGuard no_grad;
  const std::vector<Placed> given = PlacedTensors(actual);
  const std::vector<Placed> precise = judging.precise != nullptr
                                          ? PlacedTensors(*judging.precise)
                                          : std::vector<Placed>();
  std::vector<Finding> findings;
  for (const auto& [place, tensor] : PlacedTensors(expected)) {
    std::optional<Difference> difference = Differ(
        tensor, TensorAt(given, place), TensorAt(precise, place), judging);
    if (!difference) continue;
    findings.push_back({.op = std::string(callee.name),
                        .subject = name(place),
                        .field = place.is_result ? "values" : "mutation",
                        .real = std::move(difference->expected),
                        .fake = std::move(difference->actual)});
  }
  return findings;
}

}  // namespace

std::string IndexText(int64_t flat, at::IntArrayRef sizes) {
  std::vector<int64_t> index(sizes.size());
  for (size_t dim = sizes.size(); dim-- > 0; flat /= sizes[dim]) {
    index[dim] = flat % sizes[dim];
  }
  return absl::StrCat(" at [", absl::StrJoin(index, ", "), "]");
}

bool HasResultWithoutValues(const Run& run) {
  return std::ranges::any_of(TensorsIn(run.results),
                             [](const at::Tensor& tensor) {
                               return tensor.defined() && !HasValues(tensor);
                             });
}

std::vector<Finding> CompareValues(const Callee& callee, const Run& expected,
                                   const Run& actual, const Judging& judging) {
  return Differences(callee, expected, actual, judging,
                     [&](const Item& place) { return callee.NameOf(place); });
}

std::vector<Finding> CompareGradients(const Callee& callee, const Run& forward,
                                      const Run& expected, const Run& actual,
                                      const Judging& judging) {
  std::vector<Placed> leaves = PlacedTensors(forward);
  std::erase_if(leaves, [](const Placed& each) {
    return each.place.is_result || !each.tensor.requires_grad();
  });
  std::vector<Finding> findings =
      Differences(callee, expected, actual, judging, [&](const Item& place) {
        return place.position < std::ssize(leaves)
                   ? callee.NameOf(leaves[place.position].place)
                   : "an input";
      });
  for (Finding& finding : findings) {
    finding.field = "gradient";
    finding.phase = Phase::kBackward;
  }
  return findings;
}

}  // namespace faux::internal
