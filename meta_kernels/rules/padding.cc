// Padding with a constant, by reflection, and by repeating the edge.

#include <algorithm>
#include <array>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/spatial.h"

namespace faux::internal {
namespace {

enum class Edge : uint8_t { kReflected, kRepeated };

// `padding` holds a pair for each dimension, from the last one backwards.
SizeVector PaddedSizes(const TensorMeta& self, Sizes padding) {
  SizeVector sizes = self.sizes;
  for (int64_t i = 0; i < std::ssize(padding); ++i) {
    sizes[self.dim() - 1 - i / 2] += padding[i];
  }
  return sizes;
}

TensorMeta ConstantPad(const TensorMeta& self, Sizes pad, const Scalar& value) {
  FAUX_CHECK(pad.size() % 2 == 0 && std::ssize(pad) <= 2 * self.dim(), "pad ",
             pad, " must hold pairs for at most ", self.dim(), " dimensions");
  TensorMeta cropped = self;
  for (int64_t i = 0; i < std::ssize(pad); ++i) {
    Size& size = cropped.sizes[self.dim() - 1 - i / 2];
    size += Min(pad[i], 0);
    FAUX_CHECK(size >= 0, "pad ", pad, " crops more than self has, with sizes ",
               Sizes(self.sizes));
  }
  if (std::ranges::all_of(pad, [](Size each) { return each <= 0; })) {
    return EmptyLike(cropped);
  }
  TensorMeta padded = Empty(PaddedSizes(self, pad), self.options(),
                            self.suggest_memory_format());
  if (!padded.empty() || !self.is_cuda()) {
    CheckScalarFits("value", value, self.dtype);
  }
  return padded;
}

void CheckPadding(Edge edge, const TensorMeta& self, Sizes padding,
                  int64_t rank) {
  CheckValueCount("padding", padding, 2 * rank);
  for (int64_t i = 0; edge == Edge::kReflected && i < 2 * rank; ++i) {
    FAUX_CHECK(padding[i] < self.size(-1 - i / 2), "padding ", padding,
               " reflects more than self has, with sizes ", Sizes(self.sizes));
  }
}

// Only the CPU passes a memory format. Its 3-d kernels do so even without a
// batch, where the format is that of 2-d images.
template <int64_t kRank>
bool PassesFormat(const TensorMeta& images) {
  return kRank > 1 && !images.is_cuda();
}

template <int64_t kRank>
MemoryFormat PaddedFormat(const TensorMeta& self) {
  return PassesFormat<kRank>(self) ? self.suggest_memory_format()
                                   : MemoryFormat::Contiguous;
}

template <int64_t kRank>
TensorMeta WritePadded(const TensorMeta& out, const TensorMeta& result) {
  CheckDtype("out", out, result.dtype);
  return WriteResized(out, result, PassesFormat<kRank>(result));
}

template <Edge kEdge, int64_t kRank>
TensorMeta Pad(const TensorMeta& self, Sizes padding) {
  CheckImages("self", self, kRank);
  CheckPadding(kEdge, self, padding, kRank);
  TensorMeta padded = Empty(PaddedSizes(self, padding), self.options(),
                            PaddedFormat<kRank>(self));
  const bool needs_all = kEdge == Edge::kReflected
                             ? release::kReflectionNeedsEverySize
                             : release::kReplicationNeedsEverySize;
  const auto is_left = [](Size size) { return size > 0; };
  FAUX_CHECK(needs_all ? std::ranges::all_of(padded.last_sizes(kRank), is_left)
                       : std::ranges::any_of(padded.last_sizes(kRank), is_left),
             "padding ", padding, " leaves nothing of self, with sizes ",
             Sizes(self.sizes));
  const TensorMeta& work = kEdge == Edge::kReflected ? padded : self;
  if (self.is_cuda() && work.empty()) return padded;
  CheckKernelDtype(self, kNumbers);
  CheckLaunchable("the result", padded);
  return padded;
}

template <Edge kEdge, int64_t kRank>
TensorMeta PadBackward(const TensorMeta& grad_output, const TensorMeta& self,
                       Sizes padding) {
  CheckValueCount("padding", padding, 2 * kRank);
  if (!self.is_cuda() && (kEdge == Edge::kRepeated || kRank < 3)) {
    CheckMinRank("self", self, kRank + 1, release::kPadBackwardRankError);
    CheckMinRank("grad_output", grad_output, std::min(self.dim(), kRank + 2),
                 release::kPadBackwardRankError);
  }
  CheckRank("self", self, kRank + 1, kRank + 2);
  CheckPadding(kEdge, self, padding, kRank);
  CheckSizes("grad_output", grad_output, PaddedSizes(self, padding));
  // This one kernel returns before it has chosen a format.
  if (kEdge == Edge::kReflected && kRank == 3 && !self.is_cuda() &&
      grad_output.empty()) {
    return EmptyLike(self, MemoryFormat::Contiguous);
  }
  if (!self.empty()) {
    CheckKernelDtype(self.is_cuda() ? self : grad_output, kFloating | kComplex);
    CheckSameDtype("grad_output", grad_output, "self", self);
    CheckLaunchable("grad_output", grad_output);
  }
  return EmptyLike(self, PaddedFormat<kRank>(self));
}

// Each pair names an operator and its out= form.
template <Edge kEdge, int64_t kRank, auto kWriteForward = WritePadded<kRank>>
void AddPadding(RuleRegistrar& rules, std::array<std::string_view, 2> forward,
                std::array<std::string_view, 2> backward) {
  rules.Add(forward[0], Pad<kEdge, kRank>);
  rules.Add(forward[1], WithOut<Pad<kEdge, kRank>, kWriteForward>::Run);
  rules.Add(backward[0], PadBackward<kEdge, kRank>);
  rules.Add(backward[1],
            WithOut<PadBackward<kEdge, kRank>, WritePadded<kRank>>::Run);
}

FAUX_RULES(rules) {
  using enum Edge;
  rules.Add("constant_pad_nd", ConstantPad);
  AddPadding<kReflected, 1>(
      rules, {"reflection_pad1d", "reflection_pad1d.out"},
      {"reflection_pad1d_backward", "reflection_pad1d_backward.grad_input"});
  AddPadding<kReflected, 2, WriteTypedCpuBatch>(
      rules, {"reflection_pad2d", "reflection_pad2d.out"},
      {"reflection_pad2d_backward", "reflection_pad2d_backward.grad_input"});
  AddPadding<kReflected, 3>(
      rules, {"reflection_pad3d", "reflection_pad3d.out"},
      {"reflection_pad3d_backward", "reflection_pad3d_backward.grad_input"});
  AddPadding<kRepeated, 1>(
      rules, {"replication_pad1d", "replication_pad1d.out"},
      {"replication_pad1d_backward", "replication_pad1d_backward.grad_input"});
  AddPadding<kRepeated, 2>(
      rules, {"replication_pad2d", "replication_pad2d.out"},
      {"replication_pad2d_backward", "replication_pad2d_backward.grad_input"});
  AddPadding<kRepeated, 3>(
      rules, {"replication_pad3d", "replication_pad3d.out"},
      {"replication_pad3d_backward", "replication_pad3d_backward.grad_input"});
}

}  // namespace
}  // namespace faux::internal
