// Recurrent layers, quantiles and the STFT, on symbolic lengths.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ATen/TensorOperators.h"
#include "ATen/ops/constant_pad_nd.h"
#include "ATen/ops/fft_fft.h"
#include "ATen/ops/fft_ifft.h"
#include "ATen/ops/fft_irfft.h"
#include "ATen/ops/fft_rfft.h"
#include "ATen/ops/pad.h"
#include "ATen/ops/unfold_backward.h"
#include "ATen/ops/view_as_complex.h"
#include "ATen/ops/view_as_real.h"
#include "base/check.h"
#include "fake/dispatch/mode.h"
#include "fake/substitutes/substitutes.h"
#include "meta_kernels/core/dtypes.h"

namespace faux::internal {
namespace {

using c10::SymInt;

bool Holds(const c10::SymBool& condition) {
  return condition.expect_true(__FILE__, __LINE__);
}

// A contiguous tensor with another size there, which gradients pass through.
at::Tensor Stretched(const at::Tensor& tensor, int64_t dim,
                     const SymInt& size) {
  c10::SymDimVector sizes(tensor.sym_sizes());
  sizes[dim] = size;
  return tensor.select(dim, 0).unsqueeze(dim).expand_symint(sizes).clone(
      MemoryFormat::Contiguous);
}

std::optional<int64_t> IntegerOf(const c10::IValue& value) {
  return value.toOptional<int64_t>();
}

}  // namespace

// LibTorch's kernel runs on a short sequence, and its results are stretched. A
// profile would then count too little.
MaybeResults Recurrent(const Operator& op, Values arguments) {
  const at::Tensor& given = arguments[0].toTensor();
  const bool batch_first = arguments[8].toBool();
  if (!given.is_cpu() || given.dim() != 3 ||
      (CurrentMode() != nullptr && CurrentMode()->IsObserved()))
    return std::nullopt;
  const at::Tensor input = batch_first ? given.transpose(0, 1) : given;
  const SymInt length = input.sym_size(0);
  const SymInt batch = input.sym_size(1);
  // Only oneDNN's LSTM needs the batch as a number.
  const bool shrinks_batch = arguments[1].isList() && !batch.maybe_as_int();
  if (length.maybe_as_int() && !shrinks_batch) return std::nullopt;
  bool fits =
      length.sym_gt(0).guard_or_true(__FILE__, __LINE__) &&
      (!shrinks_batch || batch.sym_gt(0).guard_or_true(__FILE__, __LINE__));
  ForEachTensor(arguments[1], [&](const at::Tensor& state) {
    fits = fits && state.dim() == 3 && Holds(state.sym_size(1).sym_eq(batch));
  });
  if (!fits) return std::nullopt;

  const auto with_batch = [&](const c10::IValue& value, const SymInt& size) {
    return MapTensors(value, [&](const at::Tensor& tensor) {
      return shrinks_batch ? Stretched(tensor, 1, size) : tensor;
    });
  };
  Stack sample = arguments.vec();
  sample[0] = with_batch(Stretched(input, 0, 2), 2);
  sample[1] = with_batch(sample[1], 2);
  sample[8] = false;
  Stack results = Called(op.name(), std::move(sample));
  for (c10::IValue& result : results) result = with_batch(result, batch);
  const at::Tensor output = Stretched(results[0].toTensor(), 0, length);
  results[0] = batch_first ? output.transpose(0, 1) : output;
  return results;
}

// It sorts, and gathers at ranks whose values do not matter here.
MaybeResults Quantile(const Operator& op, Values arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  const c10::IValue& q = arguments[1];
  const std::optional<int64_t> given_dim = IntegerOf(arguments[2]);
  const std::string_view interpolation = arguments[4].toStringView();
  const bool is_valid_q = q.isTensor()
                              ? q.toTensor().dim() <= 1 &&
                                    q.toTensor().dtype() == self.dtype() &&
                                    q.toTensor().device() == self.device()
                              : q.toDouble() >= 0 && q.toDouble() <= 1;
  const bool interpolates =
      interpolation == "linear" || interpolation == "midpoint";
  const bool rounds = interpolation == "lower" || interpolation == "higher" ||
                      interpolation == "nearest";
  if (!is_valid_q || !(interpolates || rounds) || self.dim() == 0 ||
      (self.scalar_type() != kFloat && self.scalar_type() != kDouble))
    return std::nullopt;
  FAUX_CHECK(Holds(self.sym_numel().sym_gt(0)), op.name(),
             " needs elements, but the sizes are ", self.sym_sizes());

  c10::SymDimVector sizes;
  at::Tensor rows = given_dim ? self : self.flatten();
  const int64_t dim = c10::maybe_wrap_dim(given_dim.value_or(0), self.dim());
  for (int64_t i = 0; i < self.dim(); ++i) {
    const bool is_reduced = !given_dim || i == dim;
    if (!is_reduced || arguments[3].toBool())
      sizes.push_back(is_reduced ? 1 : self.sym_size(i));
  }
  if (given_dim && dim != self.dim() - 1)
    rows = self.unsqueeze(-1).transpose(dim, -1);
  sizes.push_back(rows.sym_size(-1));
  const at::Tensor sorted = std::get<0>(rows.sort()).view_symint(sizes);
  const bool has_list = q.isTensor() && q.toTensor().dim() == 1;
  sizes.back() = has_list ? q.toTensor().sym_size(0) : 1;
  const at::Tensor ranks = self.new_empty_symint(sizes, at::dtype(kLong));
  at::Tensor values = sorted.gather(-1, ranks);
  if (interpolates) {
    const at::Tensor weights = self.new_empty_symint(sizes);
    values.lerp_(sorted.gather(-1, ranks),
                 q.isTensor() ? weights + q.toTensor() : weights);
  }
  if (has_list) values.unsqueeze_(0).transpose_(0, -1);
  return Stack{values.squeeze_(-1)};
}

// Only the overload with `center` and `pad_mode`, which the other calls.
MaybeResults Stft(const Operator& /*op*/, Values arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  const int64_t n_fft = arguments[1].toInt();
  const int64_t hop = IntegerOf(arguments[2]).value_or(n_fft / 4);
  const int64_t width = IntegerOf(arguments[3]).value_or(n_fft);
  const at::Tensor window =
      arguments[4].isNone() ? at::Tensor() : arguments[4].toTensor();
  const bool is_complex =
      self.is_complex() || (window.defined() && window.is_complex());
  const bool onesided = arguments[8].toOptional<bool>().value_or(!is_complex);
  const bool fits_window =
      !window.defined() || (window.dim() == 1 && window.sym_size(0) == width &&
                            window.device() == self.device());
  if (self.dim() < 1 || self.dim() > 2 || hop <= 0 || width <= 0 ||
      width > n_fft || !fits_window || (is_complex && onesided) ||
      !(self.is_floating_point() || self.is_complex()) ||
      arguments[9].toOptional<bool>() != true || !arguments[10].isNone())
    return std::nullopt;

  at::Tensor signal = self.dim() == 1 ? self.unsqueeze(0) : self;
  if (arguments[5].toBool()) {
    signal = at::pad(signal.unsqueeze(0), {n_fft / 2, n_fft / 2},
                     arguments[6].toStringView())
                 .squeeze(0);
  }
  if (!Holds(signal.sym_size(1).sym_ge(n_fft))) return std::nullopt;
  at::Tensor frames = signal.as_strided_symint(
      {signal.sym_size(0), 1 + (signal.sym_size(1) - n_fft) / hop, n_fft},
      {signal.sym_stride(0), hop * signal.sym_stride(1), signal.sym_stride(1)});
  if (window.defined()) {
    frames = frames * at::constant_pad_nd(window, {0, n_fft - width});
  } else if (width < n_fft) {
    frames = frames * self.new_empty({n_fft});
  }
  const at::Tensor spectra =
      (onesided ? at::fft_rfft(frames) : at::fft_fft(frames)).transpose_(1, 2);
  return Stack{self.dim() == 1 ? spectra.squeeze_(0) : spectra};
}

// LibTorch's also reads the window's values, to refuse one that leaves gaps.
MaybeResults Istft(const Operator& /*op*/, Values arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  const int64_t n_fft = arguments[1].toInt();
  const int64_t hop = IntegerOf(arguments[2]).value_or(n_fft / 4);
  const int64_t width = IntegerOf(arguments[3]).value_or(n_fft);
  const at::Tensor window =
      arguments[4].isNone() ? at::Tensor() : arguments[4].toTensor();
  const bool gives_complex = arguments[9].toBool();
  if (!self.is_complex() || self.dim() < 2 || self.dim() > 3 || hop <= 0 ||
      hop > width || width > n_fft)
    return std::nullopt;
  const bool onesided = arguments[7].isNone() ? self.sym_size(-2) != n_fft
                                              : arguments[7].toBool();
  const bool fits_window =
      !window.defined() || (window.dim() == 1 && window.sym_size(0) == width &&
                            window.device() == self.device() &&
                            (gives_complex || !window.is_complex()));
  if (!fits_window || (onesided && gives_complex) ||
      self.sym_size(-2) != (onesided ? n_fft / 2 + 1 : n_fft) ||
      !Holds(self.sym_numel().sym_gt(0)))
    return std::nullopt;

  // As in LibTorch's, the real view makes the gradient contiguous.
  const at::Tensor given =
      at::view_as_complex(at::view_as_real(self.resolve_conj()));
  const at::Tensor spectra =
      (self.dim() == 2 ? given.unsqueeze(0) : given).transpose(1, 2);
  at::Tensor frames =
      gives_complex ? at::fft_ifft(spectra)
                    : at::fft_irfft(spectra.slice(-1, 0, n_fft / 2 + 1), n_fft);
  at::Tensor weights =
      window.defined()
          ? at::constant_pad_nd(window, {0, n_fft - width})
          : frames.new_empty(
                {n_fft}, at::dtype(c10::toRealValueType(self.scalar_type())));
  frames = frames * weights;
  const SymInt whole = n_fft + hop * (spectra.sym_size(1) - 1);
  const int64_t start = arguments[5].toBool() ? n_fft / 2 : 0;
  const SymInt length =
      arguments[8].isNone() ? whole - 2 * start : arguments[8].toSymInt();
  if (!Holds(length.sym_gt(0))) return std::nullopt;
  at::Tensor signal = at::unfold_backward_symint(
      frames, {spectra.sym_size(0), whole}, 1, n_fft, hop);
  signal = at::constant_pad_nd_symint(
               signal, {SymInt(-start), length + start - whole}) /
           weights.sum();
  return Stack{self.dim() == 2 ? signal.squeeze(0) : signal};
}

}  // namespace faux::internal
