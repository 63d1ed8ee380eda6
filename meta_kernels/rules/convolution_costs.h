// The costs of convolutions.

#ifndef FAUX_META_KERNELS_RULES_CONVOLUTION_COSTS_H_
#define FAUX_META_KERNELS_RULES_CONVOLUTION_COSTS_H_

#include <algorithm>
#include <optional>

#include "meta_kernels/core/cost.h"

namespace faux::internal {

// A weight's first dimension is the channels of `side`, and each element there
// meets all the rest of it. That holds for any groups.
inline double ConvolveFlops(const TensorMeta& side, const TensorMeta& weight) {
  return 2 * Count(side.sizes) * Count(Sizes(weight.sizes).slice(1));
}

inline std::optional<double> DirectFlops(const FinishedCall& call) {
  return ConvolveFlops(call.results[0], call.tensor(1));
}

inline std::optional<double> TransposedFlops(const FinishedCall& call) {
  return ConvolveFlops(call.tensor(0), call.tensor(1));
}

inline std::optional<double> ConvolutionFlops(const FinishedCall& call) {
  return call.get<bool>(6) ? TransposedFlops(call) : DirectFlops(call);
}

inline std::optional<double> BackwardFlops(const FinishedCall& call) {
  const Mask wanted = call.get<Mask>(10);
  return ConvolveFlops(call.tensor(call.get<bool>(7) ? 1 : 0), call.tensor(2)) *
         ((wanted[0] ? 1 : 0) + (wanted[1] ? 1 : 0));
}

// What decides the engine that cuDNN mostly chooses on Hopper.
struct ConvolutionWork {
  ConvolutionWork(const TensorMeta& input, const TensorMeta& weight,
                  const TensorMeta& output)
      : depthwise(weight.size(1) == 1 && input.size(1) > 1),
        pointwise(Count(Sizes(weight.sizes).slice(2)) == 1 &&
                  Sizes(input.sizes).slice(2) == Sizes(output.sizes).slice(2)),
        narrow(input.size(1) <= 4) {
    const MemoryFormat format =
        input.suggest_memory_format() != MemoryFormat::Contiguous
            ? input.suggest_memory_format()
            : weight.suggest_memory_format();
    channels_last = format != MemoryFormat::Contiguous;
    for (const TensorMeta* each : {&input, &weight, &output}) {
      copies += each->is_contiguous(format) ? 0 : BytesOf(*each);
      transposes += BytesOf(*each);
    }
  }

  bool depthwise;
  bool pointwise;
  // It has as few channels as a picture.
  bool narrow;
  bool channels_last = false;
  // Of operands in another format.
  double copies = 0;
  // Tensor cores want channels last.
  double transposes = 0;
};

inline std::optional<double> ForwardWorkspace(const FinishedCall& call) {
  const ConvolutionWork work(call.tensor(0), call.tensor(1), call.results[0]);
  const bool is_direct =
      work.depthwise || work.pointwise || work.narrow || work.channels_last;
  return work.copies + (is_direct ? 0 : work.transposes);
}

// The weight's gradient is summed in parts, if it is too small to fill the GPU.
inline double PartsBytes(const ConvolutionWork& work, const FinishedCall& call,
                         double pixels) {
  const double part = 4 * Count(call.tensor(2).sizes);
  if (!call.get<Mask>(10)[1]) return 0;
  if (work.pointwise && !work.channels_last)
    return std::min(part * Count(call.tensor(1).size(0)), 16.0 * kMiB);
  const bool is_dense = call.get<Sizes>(4)[0] == 1 && !work.narrow;
  if (part > 4 * kMiB || pixels < (is_dense ? 256 : 2000)) return 0;
  const double most = is_dense && !work.channels_last ? 6 : 4;
  return std::min((work.narrow ? 2 : most) * kMiB, 32 * part);
}

inline std::optional<double> BackwardWorkspace(const FinishedCall& call) {
  const TensorMeta& output = call.tensor(0);
  const TensorMeta& input = call.tensor(1);
  const ConvolutionWork work(input, call.tensor(2), output);
  const double channels = std::max(Count(output.size(1)), 1.0);
  const double pixels = Count(output.sizes) / channels;
  // For so few, a plain kernel is chosen.
  const bool has_few_pixels =
      pixels <= 64 || (work.narrow && pixels < std::min(channels, 400.0));
  if (work.depthwise || (has_few_pixels && !work.pointwise)) return work.copies;
  const double parts = PartsBytes(work, call, pixels);
  if (work.channels_last || work.pointwise) return work.copies + parts;
  // Channels are padded to 16 bytes.
  const double padded =
      16 * Count(input.sizes) / std::max(Count(input.size(1)), 1.0);
  return work.copies + work.transposes + parts +
         (work.narrow ? std::max(padded - BytesOf(input), 0.0) : 0);
}

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_CONVOLUTION_COSTS_H_
