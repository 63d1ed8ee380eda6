// A multiplication and an addition are one FLOP each. Only products count: no
// bias, scale, softmax or activation does, and a mask saves nothing.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "meta_kernels/costs/costs.h"

namespace faux::internal {
namespace {

using Flops = std::optional<double>;

Flops None(const FinishedCall& /*call*/) { return 0; }

// Each element of a result sums over the last dimension of this argument.
template <size_t kLeft>
Flops SumsOverLast(const FinishedCall& call) {
  return 2 * Count(call.results[0].sizes) * Count(call.tensor(kLeft).size(-1));
}

Flops Addbmm(const FinishedCall& call) {
  return 2 * Count(call.tensor(1).sizes) * Count(call.tensor(2).size(-1));
}

Flops Outer(const FinishedCall& call) {
  return 2 * Count(call.results[0].sizes);
}

// The groups are taken to cover the dimension that they cut.
Flops Grouped(const FinishedCall& call) {
  const TensorMeta& left = call.tensor(0);
  const TensorMeta& right = call.tensor(1);
  return 2 * Count(left.last_sizes(2)) * Count(right.size(-1)) *
         (left.dim() == 3 && right.dim() == 3 ? Count(left.size(0)) : 1);
}

// A weight's first dimension is the channels of `side`, and each element there
// meets all the rest of it. That holds for any groups.
double Convolve(const TensorMeta& side, const TensorMeta& weight) {
  return 2 * Count(side.sizes) * Count(Sizes(weight.sizes).slice(1));
}

Flops Direct(const FinishedCall& call) {
  return Convolve(call.results[0], call.tensor(1));
}

Flops Transposed(const FinishedCall& call) {
  return Convolve(call.tensor(0), call.tensor(1));
}

Flops Convolution(const FinishedCall& call) {
  return call.get<bool>(6) ? Transposed(call) : Direct(call);
}

Flops ConvolutionBackward(const FinishedCall& call) {
  const Mask wanted = call.get<Mask>(10);
  return Convolve(call.tensor(call.get<bool>(7) ? 1 : 0), call.tensor(2)) *
         ((wanted[0] ? 1 : 0) + (wanted[1] ? 1 : 0));
}

Flops SlowConvolutionBackward(const FinishedCall& call) {
  return Convolve(call.tensor(0), call.tensor(2)) *
         ((call.results[0].defined() ? 1 : 0) +
          (call.results[1].defined() ? 1 : 0));
}

// Query, key and value follow each other. Backward computes the scores again,
// and then two gradients for each of the two products.
template <bool kBackward, int kLengthDim, int kOffsets = -1>
Flops Attention(const FinishedCall& call) {
  if (kOffsets >= 0 && !call.call.arguments[kOffsets].is_none() &&
      !call.tensor(kOffsets).empty()) {
    return std::nullopt;
  }
  constexpr size_t kQuery = kBackward ? 1 : 0;
  const TensorMeta& query = call.tensor(kQuery);
  const double scores = Count(query.sizes_but_last(1)) *
                        Count(call.tensor(kQuery + 1).size(kLengthDim));
  return 2 * scores *
         (Count(query.size(-1)) * (kBackward ? 3 : 1) +
          Count(call.tensor(kQuery + 2).size(-1)) * (kBackward ? 2 : 1));
}

// Four projections, and attention over all heads.
Flops MultiHeadAttention(const FinishedCall& call) {
  const TensorMeta& query = call.tensor(0);
  return Count(query.sizes) *
         (8 * Count(query.size(-1)) + 4 * Count(call.tensor(1).size(-2)));
}

// Each token meets each matrix once. A cell has two, then perhaps two biases,
// then perhaps a projection.
double Recur(const TensorMeta& input, TensorList weights, size_t per_cell) {
  double elements = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    const bool is_bias = per_cell >= 4 && i % per_cell / 2 == 1;
    if (!is_bias) elements += Count(weights[i].sizes);
  }
  return 2 * Count(input.sizes_but_last(1)) * elements;
}

Flops CudnnRnn(const FinishedCall& call) {
  return Recur(call.tensor(0), call.get<TensorList>(1), call.get<int64_t>(2));
}

// The gradients of inputs and states are always computed.
Flops CudnnRnnBackward(const FinishedCall& call) {
  return Recur(call.tensor(0), call.get<TensorList>(1), call.get<int64_t>(2)) *
         (call.get<Mask>(21)[3] ? 2 : 1);
}

template <int kPasses>
Flops LstmLayer(const FinishedCall& call) {
  return kPasses * Recur(call.tensor(0), {call.tensor(1), call.tensor(2)}, 2);
}

FormulaTable MakeTable() {
  FormulaTable table;
  table.Add(
      SumsOverLast<0>,
      {"mm", "bmm", "dot", "vdot", "_int_mm", "_scaled_mm", "_scaled_mm_v2",
       "_weight_int4pack_mm", "_weight_int4pack_mm_for_cpu",
       "_weight_int8pack_mm", "_dyn_quant_matmul_4bit"});
  table.Add(SumsOverLast<1>,
            {"addmm", "_addmm_activation", "baddbmm", "addmv"});
  table.Add(Addbmm, {"addbmm"});
  table.Add(Outer, {"addr"});
  table.Add(Grouped,
            {"_grouped_mm", "_scaled_grouped_mm", "_scaled_grouped_mm_v2"});

  table.Add(Convolution, {"convolution", "_convolution"});
  table.Add(Direct,
            {"cudnn_convolution", "cudnn_convolution_relu",
             "cudnn_convolution_add_relu", "mkldnn_convolution",
             "_nnpack_spatial_convolution", "_slow_conv2d_forward",
             "slow_conv3d_forward", "slow_conv_dilated2d",
             "slow_conv_dilated3d", "_conv_depthwise2d", "conv_depthwise3d"});
  table.Add(Transposed, {"cudnn_convolution_transpose", "slow_conv_transpose2d",
                         "slow_conv_transpose3d"});
  table.Add(ConvolutionBackward, {"convolution_backward"});
  table.Add(SlowConvolutionBackward, {"_slow_conv2d_backward"});

  table.Add(Attention<false, -2>,
            {"_scaled_dot_product_flash_attention",
             "_scaled_dot_product_flash_attention_for_cpu",
             "_scaled_dot_product_efficient_attention",
             "_scaled_dot_product_cudnn_attention"});
  table.Add(Attention<true, -2>,
            {"_scaled_dot_product_flash_attention_backward",
             "_scaled_dot_product_flash_attention_for_cpu_backward",
             "_scaled_dot_product_efficient_attention_backward",
             "_scaled_dot_product_cudnn_attention_backward"});
  table.Add(Attention<false, -3, 3>, {"_flash_attention_forward"});
  table.Add(Attention<true, -3, 6>,
            {"_flash_attention_backward", "_efficient_attention_backward"});
  table.Add(Attention<false, -3, 4>, {"_efficient_attention_forward"});
  table.Add(Attention<false, -2, 4>, {"_cudnn_attention_forward"});
  table.Add(Attention<true, -2, 9>, {"_cudnn_attention_backward"});
  table.Add(MultiHeadAttention, {"_native_multi_head_attention"});

  table.Add(CudnnRnn, {"_cudnn_rnn"});
  table.Add(CudnnRnnBackward, {"_cudnn_rnn_backward"});
  table.Add(LstmLayer<1>, {"mkldnn_rnn_layer"});
  table.Add(LstmLayer<2>, {"mkldnn_rnn_layer_backward"});

  // These only move data.
  table.Add(None, {"_to_copy",
                   "clone",
                   "copy",
                   "fill",
                   "zero",
                   "cat",
                   "embedding",
                   "index",
                   "index_select",
                   "gather",
                   "flip",
                   "roll",
                   "tril",
                   "triu",
                   "_unsafe_view",
                   "_foreach_copy",
                   "_foreach_zero",
                   "scalar_tensor",
                   "_local_scalar_dense",
                   "_cudnn_rnn_flatten_weight"});
  return table;
}

}  // namespace

Formula FlopsFormula(std::string_view name) {
  static const auto& table = *new FormulaTable(MakeTable());
  return table.Find(name);
}

}  // namespace faux::internal
