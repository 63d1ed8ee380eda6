// Operators that fill a tensor with random numbers. rand, randn, randint and
// their _like forms are composites of these.

#include <cmath>
#include <limits>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/factories.h"

namespace faux::internal {
namespace {

constexpr int64_t kLowestLong = std::numeric_limits<int64_t>::min();

struct Limits {
  template <typename T>
  static Limits Of() {
    using Numbers = std::numeric_limits<T>;
    return {static_cast<double>(Numbers::lowest()),
            static_cast<double>(Numbers::max()), Numbers::digits};
  }

  bool has(double value) const { return value >= lowest && value <= highest; }

  double lowest;
  double highest;
  // The bits of the significand, or of the magnitude of an integer.
  int digits;
};

Limits LimitsOf(Dtype dtype) {
  switch (dtype) {
#define FAUX_LIMITS(Type, Name) \
  case Dtype::Name:             \
    return Limits::Of<Type>();
    AT_FORALL_SCALAR_TYPES_AND3(Bool, Half, BFloat16, FAUX_LIMITS)
    FAUX_LIMITS(uint16_t, UInt16)
    FAUX_LIMITS(uint32_t, UInt32)
    FAUX_LIMITS(uint64_t, UInt64)
#undef FAUX_LIMITS
    default:
      ThrowNotImplementedError({"not implemented for ", DtypeName(dtype)});
  }
}

// Kernels leave an empty tensor before they look at its dtype.
TensorMeta Sampled(const TensorMeta& self, DtypeSet dtypes) {
  if (self.empty()) return self;
  CheckNoInternalOverlap(self);
  CheckKernelDtype(self, dtypes);
  return self;
}

// Complex tensors are filled through a real view.
Dtype RealPartDtype(const TensorMeta& self) {
  FAUX_CHECK(!self.conj || self.empty(),
             "self is lazily conjugated; call resolve_conj first");
  return c10::toRealValueType(self.dtype);
}

void CheckPositive(const char* name, double value) {
  FAUX_CHECK(value > 0, name, " must be positive, not ", value);
}

void CheckFloating(const char* name, const TensorMeta& tensor) {
  FAUX_CHECK(tensor.is_floating(), name, " must be floating-point, not ",
             DtypeName(tensor.dtype));
}

TensorMeta Uniform(const TensorMeta& self, double from, double to) {
  if (self.is_complex() && self.empty()) return self;
  const Dtype dtype = RealPartDtype(self);
  CheckKernelDtype(self.options(dtype), kFloating);
  const Limits limits = LimitsOf(dtype);
  FAUX_CHECK(from <= to, "from ", from, " is above to ", to);
  FAUX_CHECK(limits.has(from) && limits.has(to) && limits.has(to - from),
             "the range from ", from, " to ", to, " does not fit in ",
             DtypeName(dtype));
  CheckNoInternalOverlap(self);
  return self;
}

void CheckDeviation(double std) {
  FAUX_CHECK(std >= 0, "std must not be negative, but is ", std);
}

TensorMeta Normal(const TensorMeta& self, Unused /*mean*/, double std) {
  CheckDeviation(std);
  RealPartDtype(self);
  return Sampled(self, kFloating | kComplex | kComplexHalf);
}

TensorMeta LogNormal(const TensorMeta& self, Unused /*mean*/, double std) {
  CheckPositive("std", std);
  return Sampled(self, kFloating);
}

TensorMeta Cauchy(const TensorMeta& self, Unused /*median*/, double sigma) {
  CheckPositive("sigma", sigma);
  CheckFloating("self", self);
  return Sampled(self, kFloating);
}

TensorMeta Exponential(const TensorMeta& self, double lambd) {
  CheckPositive("lambd", lambd);
  if (!self.empty()) CheckFloating("self", self);
  return Sampled(self, kFloating);
}

TensorMeta Geometric(const TensorMeta& self, double p) {
  FAUX_CHECK(p > 0 && p < 1, "p must lie strictly between 0 and 1, not ", p);
  return Sampled(self, kReal);
}

TensorMeta Bernoulli(const TensorMeta& self, double p) {
  FAUX_CHECK(p >= 0 && p <= 1, "p must lie between 0 and 1, not ", p);
  return Sampled(self, kReal | kBool);
}

TensorMeta BernoulliWithTensor(const TensorMeta& self, const TensorMeta& p) {
  if (self.empty()) return self;
  if (self.is_cuda()) CheckFloating("p", p);
  Sampled(self, kReal | kBool);
  CheckExpandsTo("p", p, self.sizes);
  if (!self.is_cuda()) CheckNoPartialOverlap(self, p);
  CheckKernelDtype(self.options(p.dtype),
                   {/*cpu=*/kFloating, /*cuda=*/kAnyDtype});
  return self;
}

TensorMeta BernoulliOut(const TensorMeta& self, Unused /*generator*/,
                        const TensorMeta& out) {
  return BernoulliWithTensor(Resized(out, self.sizes), self);
}

TensorMeta Random(const TensorMeta& self) {
  return Sampled(self, kReal | kBool);
}

// The least integer from `bound` on that a kernel may round to, in a float of
// that many digits.
double RoundedInwards(double bound, int digits) {
  const double spacing = std::ldexp(1, std::ilogb(bound + 1.5) - digits + 1);
  if (spacing <= 1) return bound;
  const double rounded = std::nearbyint((bound + 1) / spacing) * spacing;
  return rounded < bound ? rounded + spacing : bound;
}

TensorMeta RandomFromTo(const TensorMeta& self, Size from,
                        std::optional<Size> to) {
  CheckNoInternalOverlap(self);
  if (!to && from == kLowestLong) {
    Sampled(self, kReal - kHalf);
    FAUX_CHECK(self.empty() || self.is_floating() || self.dtype == kLong,
               "the full range of int64 does not fit in ",
               DtypeName(self.dtype));
    return self;
  }
  FAUX_CHECK(!to || from < *to, "from ", from, " must be below to ", *to);
  FAUX_CHECK(self.is_floating() || IsIntegralOrBool(self.dtype),
             "self must be real, not ", DtypeName(self.dtype));
  const Limits limits = LimitsOf(self.dtype);
  // Any range fits, so a symbolic one stays symbolic.
  if (self.dtype == kLong) return self;
  auto first = static_cast<double>(from.value());
  double last = to ? static_cast<double>(to->value()) - 1 : limits.highest;
  if (self.is_floating()) {
    first = RoundedInwards(first, limits.digits);
    last = to ? -RoundedInwards(-last - 1, limits.digits) - 1
              : std::ldexp(1, limits.digits);
  }
  const bool ordered = self.is_floating() && !to ? first < last : first <= last;
  FAUX_CHECK(ordered && limits.has(first) && limits.has(last),
             "the range from ", first, " to ", last, " does not fit in ",
             DtypeName(self.dtype));
  return self;
}

TensorMeta RandomTo(const TensorMeta& self, Size to) {
  return RandomFromTo(self, 0, to);
}

// The composite reads `high`, which does not shape the result.
TensorMeta RandintLike(const TensorMeta& self, const TensorMeta& high,
                       const FactoryOptions& options,
                       std::optional<MemoryFormat> memory_format) {
  FAUX_CHECK(high.is_cpu_scalar(), "high must be a 0-dim CPU tensor, not ",
             high);
  TensorMeta result = EmptyLike(self, options.Or(self.options()),
                                memory_format.value_or(MemoryFormat::Preserve));
  return PinIfAsked(RandomTo(result, 1), options);
}

TensorMeta RandintLikeWithGenerator(const TensorMeta& self,
                                    const TensorMeta& high,
                                    Unused /*generator*/,
                                    const FactoryOptions& options,
                                    std::optional<MemoryFormat> memory_format) {
  return RandintLike(self, high, options, memory_format);
}

TensorMeta RandpermOut(Size n, Unused /*generator*/, const TensorMeta& out) {
  FAUX_CHECK(n >= 0, "n ", n, " is negative");
  if (!out.is_cuda()) CheckKernelDtype(out, kReal);
  if (out.dtype != kLong) CheckScalarFits("n - 1", (n - 1).sym(), out.dtype);
  if ((kFullFloats | kHalf).has(out.dtype)) {
    FAUX_CHECK(n - 1 <= int64_t{1} << LimitsOf(out.dtype).digits,
               DtypeName(out.dtype), " cannot tell n = ", n, " values apart");
  }
  // CUDA counts up to n, and then shuffles if there is anything.
  if (out.is_cuda()) CheckKernelDtype(out, n == 0 ? kReal : kReal - kBFloat16);
  return Resized(out, {n});
}

// Steps of `out.normal_().mul_(std).add_(mean)`.
TensorMeta NormalInto(const TensorMeta& out, Sizes sizes, OptionalTensor mean,
                      OptionalTensor std) {
  FAUX_CHECK(std == nullptr || !std->is_complex(), "std must be real, not ",
             DtypeName(std->dtype));
  if (std != nullptr && !std->empty()) CheckKernelDtype(*std, kReal | kBool);
  const TensorMeta result = Normal(Resized(out, sizes), {}, 1);
  for (const TensorMeta* operand : {std, mean}) {
    if (operand == nullptr) continue;
    WriteInPlace(result, Elementwise({&result, operand}), kIteratorTraits);
  }
  return result;
}

TensorMeta NormalMeanOut(const TensorMeta& mean, double std,
                         Unused /*generator*/, const TensorMeta& out) {
  CheckDeviation(std);
  return NormalInto(out, Broadcast(mean.sizes, out.sizes), &mean, nullptr);
}

TensorMeta NormalStdOut(double mean, const TensorMeta& std,
                        Unused /*generator*/, const TensorMeta& out) {
  CheckScalarFits("mean", mean, out.dtype);
  return NormalInto(out, std.sizes, nullptr, &std);
}

TensorMeta NormalBothOut(const TensorMeta& mean, const TensorMeta& std,
                         Unused /*generator*/, const TensorMeta& out) {
  return NormalInto(out, Broadcast(mean.sizes, std.sizes), &mean, &std);
}

TensorMeta NormalMean(const TensorMeta& mean, double std) {
  return NormalMeanOut(mean, std, {}, Empty(mean.sizes, mean.options()));
}

TensorMeta NormalStd(double mean, const TensorMeta& std) {
  return NormalStdOut(mean, std, {}, Empty(std.sizes, std.options()));
}

TensorMeta NormalBoth(const TensorMeta& mean, const TensorMeta& std) {
  return NormalBothOut(mean, std, {}, Empty({0}, mean.options()));
}

FAUX_RULES(rules) {
  constexpr Traits kAnyDevice = {.devices = Devices::kCheckedByRule};
  rules.Add("uniform_", Uniform);
  rules.Add("normal_", Normal);
  rules.Add("log_normal_", LogNormal);
  rules.Add("cauchy_", Cauchy);
  rules.Add("exponential_", Exponential);
  rules.Add("geometric_", Geometric);
  rules.Add("bernoulli_.float", Bernoulli);
  rules.Add("bernoulli_.Tensor", BernoulliWithTensor, kAnyDevice);
  rules.Add("bernoulli.out", BernoulliOut, kAnyDevice);
  rules.Add("random_", Random);
  rules.Add("random_.from", RandomFromTo);
  rules.Add("random_.to", RandomTo);
  rules.Add("randint_like.Tensor", RandintLike, kAnyDevice);
  rules.Add("randint_like.Tensor_generator", RandintLikeWithGenerator,
            kAnyDevice);
  rules.Add("randperm.generator_out", RandpermOut);
  rules.Add("normal.Tensor_float", NormalMean);
  rules.Add("normal.float_Tensor", NormalStd);
  rules.Add("normal.Tensor_Tensor", NormalBoth);
  rules.Add("normal.Tensor_float_out", NormalMeanOut);
  rules.Add("normal.float_Tensor_out", NormalStdOut);
  rules.Add("normal.Tensor_Tensor_out", NormalBothOut);

  rules.Describe({"uniform_", "normal_", "log_normal_", "cauchy_",
                  "exponential_", "geometric_", "bernoulli_", "random_"},
                 {.values = ValueEffect::kOverwrites});
}

}  // namespace
}  // namespace faux::internal
