// Evenly spaced numbers. The out= kernels do the work, and leave the shape of
// an `out` that has the right number of elements.

#include <cmath>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/factories.h"
#include "meta_kernels/rules/kernel_changes.h"

namespace faux::internal {
namespace {

TensorMeta WithLength(const TensorMeta& out, Size length) {
  if (out.numel() != length) return Resized(out, {length});
  CheckNoInternalOverlap(out);
  return out;
}

void CheckBounds(double start, double end, double step) {
  FAUX_CHECK(step > 0 || step < 0, "step must not be ", step);
  FAUX_CHECK(std::isfinite(start) && std::isfinite(end), "start ", start,
             " and end ", end, " must be finite");
  FAUX_CHECK(step > 0 ? start <= end : start >= end, "step ", step,
             " leads away from end ", end, ", given start ", start);
}

double AsDouble(const char* name, const Scalar& value) {
  CheckScalarFits(name, value, kDouble);
  return value.toDouble();
}

Size AsSize(const char* name, const Scalar& value) {
  CheckScalarFits(name, value, kLong);
  return value.isSymInt() ? Size(value.toSymInt()) : Size(value.toLong());
}

Size AsLength(double length) {
  FAUX_CHECK(length >= 0 && length < 0x1p63, "a length of ", length,
             " is out of range");
  return static_cast<int64_t>(length);
}

// The distance from start to end and the step, both as positive integers.
std::tuple<Size, Size> IntegerSpan(const Scalar& start, const Scalar& end,
                                   const Scalar& step) {
  const Size span = AsSize("end", end) - AsSize("start", start);
  const Size stride = AsSize("step", step);
  FAUX_CHECK(stride != 0, "step must not be 0 as an integer");
  FAUX_CHECK(stride > 0 ? span >= 0 : span <= 0, "step ", stride,
             " leads away from end, which is at a distance of ", span);
  if (stride < 0) return {-span, -stride};
  return {span, stride};
}

constexpr KernelDtypes kArangeDtypes = AndOnCpu(kReal, release::kForArange);

bool AreIntegers(const Scalar& start, const Scalar& end, const Scalar& step) {
  return start.isIntegral(true) && end.isIntegral(true) &&
         step.isIntegral(true);
}

Size ArangeLength(const Scalar& start, const Scalar& end, const Scalar& step,
                  Dtype dtype) {
  if (c10::isComplexType(dtype) &&
      (start.isComplex() || end.isComplex() || step.isComplex())) {
    ThrowUnsupported({"a range of complex numbers has no rule"});
  }
  const bool integral = AreIntegers(start, end, step);
  // Floating-point division would specialize symbolic sizes.
  if (!integral || !(start.isSymInt() || end.isSymInt())) {
    const double first = AsDouble("start", start);
    const double last = AsDouble("end", end);
    const double stride = AsDouble("step", step);
    CheckBounds(first, last, stride);
    if (dtype != kLong || (!integral && release::kArangeKeepsFractions)) {
      return AsLength(std::ceil((last - first) / stride));
    }
  }
  const auto [span, stride] = IntegerSpan(start, end, step);
  return CeilDiv(span, stride);
}

TensorMeta ArangeOut(const Scalar& start, const Scalar& end, const Scalar& step,
                     const TensorMeta& out) {
  CheckKernelDtype(out, kArangeDtypes);
  return WithLength(out, ArangeLength(start, end, step, out.dtype));
}

TensorMeta Arange(const Scalar& start, const Scalar& end, const Scalar& step,
                  const FactoryOptions& options) {
  const Options chosen = options.Or(
      {AreIntegers(start, end, step) ? kLong : DefaultDtype(), c10::kCPU});
  CheckKernelDtype(chosen, kArangeDtypes);
  return PinIfAsked(
      Empty({ArangeLength(start, end, step, chosen.dtype)}, chosen), options);
}

TensorMeta ArangeFrom(const Scalar& start, const Scalar& end,
                      const FactoryOptions& options) {
  return Arange(start, end, 1, options);
}

TensorMeta ArangeTo(const Scalar& end, const FactoryOptions& options) {
  return Arange(0, end, 1, options);
}

// Unlike arange, range counts in the dtype that it accumulates in.
TensorMeta RangeOut(const Scalar& start, const Scalar& end, const Scalar& step,
                    const TensorMeta& out) {
  CheckKernelDtype(out, {/*cpu=*/kReal, /*cuda=*/kReal - kBFloat16});
  const double first = AsDouble("start", start);
  const double last = AsDouble("end", end);
  const double stride = AsDouble("step", step);
  CheckBounds(first, last, stride);
  if (!out.is_floating()) {
    const auto [span, whole_stride] = IntegerSpan(start, end, step);
    return WithLength(out, span / whole_stride + 1);
  }
  if (out.dtype == kDouble || (out.dtype == kFloat && !out.is_cuda())) {
    return WithLength(out, AsLength((last - first) / stride + 1));
  }
  const float span = static_cast<float>(last) - static_cast<float>(first);
  return WithLength(out, AsLength(span / static_cast<float>(stride) + 1));
}

TensorMeta UnitRangeOut(const Scalar& start, const Scalar& end,
                        const TensorMeta& out) {
  // This overload runs the CPU's kernel, whatever the device.
  if (out.is_cuda()) ThrowUnsupported({"range on CUDA needs a step"});
  return RangeOut(start, end, 1, out);
}

Scalar Endpoint(const char* /*name*/, const Scalar& value) { return value; }

Scalar Endpoint(const char* name, const TensorMeta& value) {
  return AnyValueOf(name, value);
}

// Each end is a Scalar or a TensorMeta.
template <typename Start, typename End>
TensorMeta LinspaceOut(const Start& start, const End& end, Size steps,
                       const TensorMeta& out) {
  const Scalar first = Endpoint("start", start);
  const Scalar last = Endpoint("end", end);
  FAUX_CHECK(steps >= 0, "steps ", steps, " is negative");
  TensorMeta result = WithLength(out, steps);
  if (steps == 1) return Fill(result, first);
  if (steps > 1) {
    CheckKernelDtype(out, kNumbers);
    CheckScalarFits("start", first, out.dtype);
    CheckScalarFits("end", last, out.dtype);
  }
  return result;
}

template <typename Start, typename End>
TensorMeta Linspace(const Start& start, const End& end, Size steps,
                    const FactoryOptions& options) {
  const bool complex =
      Endpoint("start", start).isComplex() || Endpoint("end", end).isComplex();
  const Options chosen =
      options.Or({complex ? c10::toComplexType(DefaultDtype()) : DefaultDtype(),
                  c10::kCPU});
  FAUX_CHECK(!complex || c10::isComplexType(chosen.dtype),
             "a complex start or end needs a complex dtype, not ",
             DtypeName(chosen.dtype));
  return PinIfAsked(LinspaceOut(start, end, steps, Empty({0}, chosen)),
                    options);
}

// A single step fills the result with this power, which must then fit.
template <typename Start>
Start FirstPower(const Start& start, Size steps, double base) {
  if constexpr (std::is_same_v<Start, Scalar>) {
    if (!start.isSymbolic() && !start.isComplex() && steps == 1) {
      return std::pow(base, start.toDouble());
    }
  }
  return start;
}

template <typename Start, typename End>
TensorMeta LogspaceOut(const Start& start, const End& end, Size steps,
                       double base, const TensorMeta& out) {
  if (steps == 1 && !c10::isComplexType(out.dtype)) {
    CheckScalarFits("start", Endpoint("start", start), kDouble);
  }
  return LinspaceOut(FirstPower(start, steps, base), end, steps, out);
}

template <typename Start, typename End>
TensorMeta Logspace(const Start& start, const End& end, Size steps, double base,
                    const FactoryOptions& options) {
  return Linspace(FirstPower(start, steps, base), end, steps, options);
}

// The other windows are composites of arange and arithmetic.
TensorMeta KaiserWindow(Size window_length, bool periodic, Unused /*beta*/,
                        const FactoryOptions& options) {
  const Options chosen = options.OrDefault();
  FAUX_CHECK(
      c10::isFloatingType(chosen.dtype) || c10::isComplexType(chosen.dtype),
      "a window needs a floating-point dtype, not ", DtypeName(chosen.dtype));
  TensorMeta window = Empty({window_length}, chosen);
  if (window_length > 1) {
    CheckKernelDtype(chosen, kFloating);
    // A periodic window is a symmetric one without its last element.
    if (periodic) window.storage.nbytes += window.itemsize();
  }
  return PinIfAsked(window, options);
}

TensorMeta KaiserWindowOfKind(Size window_length, bool periodic,
                              const FactoryOptions& options) {
  return KaiserWindow(window_length, periodic, {}, options);
}

TensorMeta PeriodicKaiserWindow(Size window_length,
                                const FactoryOptions& options) {
  return KaiserWindow(window_length, true, {}, options);
}

FAUX_RULES(rules) {
  rules.Add("arange", ArangeTo);
  rules.Add("arange.start", ArangeFrom);
  rules.Add("arange.start_step", Arange);
  rules.Add("arange.start_out", ArangeOut);
  rules.Add("range.out", RangeOut);
  rules.Add("range.out_", UnitRangeOut);
  rules.Add("linspace.out", LinspaceOut<Scalar, Scalar>);
  rules.Add("logspace.out", LogspaceOut<Scalar, Scalar>);
  rules.Add("kaiser_window", PeriodicKaiserWindow);
  rules.Add("kaiser_window.periodic", KaiserWindowOfKind);
  rules.Add("kaiser_window.beta", KaiserWindow);

  // The composites for these read the ends, which do not shape the result.
  using T = TensorMeta;
  using S = Scalar;
  constexpr Traits kAnyDevice = {.devices = Devices::kCheckedByRule};
  rules.Add("linspace.Tensor_Tensor", Linspace<T, T>, kAnyDevice);
  rules.Add("linspace.Tensor_Scalar", Linspace<T, S>, kAnyDevice);
  rules.Add("linspace.Scalar_Tensor", Linspace<S, T>, kAnyDevice);
  rules.Add("linspace.Tensor_Tensor_out", LinspaceOut<T, T>, kAnyDevice);
  rules.Add("linspace.Tensor_Scalar_out", LinspaceOut<T, S>, kAnyDevice);
  rules.Add("linspace.Scalar_Tensor_out", LinspaceOut<S, T>, kAnyDevice);
  rules.Add("logspace.Tensor_Tensor", Logspace<T, T>, kAnyDevice);
  rules.Add("logspace.Tensor_Scalar", Logspace<T, S>, kAnyDevice);
  rules.Add("logspace.Scalar_Tensor", Logspace<S, T>, kAnyDevice);
  rules.Add("logspace.Tensor_Tensor_out", LogspaceOut<T, T>, kAnyDevice);
  rules.Add("logspace.Tensor_Scalar_out", LogspaceOut<T, S>, kAnyDevice);
  rules.Add("logspace.Scalar_Tensor_out", LogspaceOut<S, T>, kAnyDevice);
}

}  // namespace
}  // namespace faux::internal
