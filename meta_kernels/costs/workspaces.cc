// Estimates of what CUDA kernels and their libraries allocate beside their
// results. They follow measurements on Hopper with cuDNN 9.19.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string_view>

#include "meta_kernels/costs/costs.h"

namespace faux::internal {
namespace {

using Bytes = std::optional<double>;

constexpr int64_t kMiB = int64_t{1} << 20;

double BytesOf(const TensorMeta& tensor) {
  return Count(tensor.sizes) * Count(Size(tensor.itemsize()));
}

double IfCopied(const TensorMeta& tensor) {
  return tensor.is_contiguous() ? 0 : BytesOf(tensor);
}

template <size_t... kArguments>
Bytes ContiguousCopies(const FinishedCall& call) {
  return (IfCopied(call.tensor(kArguments)) + ...);
}

// It multiplies the gradient by the output first.
Bytes SoftmaxBackward(const FinishedCall& call) {
  return BytesOf(call.tensor(0)) + IfCopied(call.tensor(1));
}

// cuBLAS takes a matrix whose rows or columns are dense, and else a copy.
template <size_t kLeft>
Bytes MatrixCopies(const FinishedCall& call) {
  double bytes = 0;
  for (const size_t index : {kLeft, kLeft + 1}) {
    const TensorMeta& matrix = call.tensor(index);
    const auto dense = [&](int64_t inner, int64_t outer) {
      return (matrix.stride(inner) == 1 || matrix.size(inner) == 1) &&
             (matrix.stride(outer) >= matrix.size(inner) ||
              matrix.size(outer) == 1);
    };
    if (!dense(-1, -2) && !dense(-2, -1)) bytes += BytesOf(matrix);
  }
  return bytes;
}

// Long columns are summed in parts, by as many blocks as the GPU holds.
Bytes Sum(const FinishedCall& call) {
  const TensorMeta& input = call.tensor(0);
  const TensorMeta& result = call.results[0];
  const bool by_columns = input.dim() > 1 && result.dim() > 0 &&
                          result.size(-1) == input.size(-1) &&
                          input.stride(-1) == 1;
  const bool is_long = Count(input.sizes) >= 1024 * Count(result.sizes);
  return by_columns && is_long ? std::min(8 * Count(input.sizes), 132.0 * kMiB)
                               : 0;
}

// Keys and positions, twice.
Bytes Sort(const FinishedCall& call) {
  const TensorMeta& input = call.tensor(0);
  return 2 * (BytesOf(input) + 8 * Count(input.sizes));
}

// Many indices are sorted, and their gradients summed in segments.
Bytes EmbeddingBackward(const FinishedCall& call) {
  const double indices = Count(call.tensor(1).sizes);
  const double segments =
      indices / 10 + std::min(indices, Count(call.get<Size>(2)));
  return IfCopied(call.tensor(0)) +
         (indices <= 3072
              ? 0
              : 32 * indices + 4 * segments * Count(call.tensor(0).size(-1)));
}

// The query's gradient accumulates in float32. With grouped heads, those of key
// and value are first computed for each head of the query.
Bytes AttentionBackward(const FinishedCall& call) {
  const TensorMeta& query = call.tensor(1);
  const TensorMeta& key = call.tensor(2);
  const double rows = Count(query.sizes_but_last(1));
  const double group = key.empty() ? 1 : Count(query.size(-3) / key.size(-3));
  return 4 * (Count(query.sizes) + rows) +
         (group > 1 ? group * (BytesOf(key) + BytesOf(call.tensor(3))) : 0);
}

// Tensor cores want channels last, so cuDNN transposes all else, unless the
// convolution is depthwise or a plain product of matrices.
double Transposes(const TensorMeta& input, const TensorMeta& weight,
                  const TensorMeta& output) {
  const bool channels_last =
      input.suggest_memory_format() != MemoryFormat::Contiguous ||
      weight.suggest_memory_format() != MemoryFormat::Contiguous;
  const bool pointwise =
      Count(Sizes(weight.sizes).slice(2)) == 1 &&
      Sizes(input.sizes).slice(2) == Sizes(output.sizes).slice(2);
  if (channels_last || pointwise || weight.size(1) == 1) return 0;
  return BytesOf(input) + BytesOf(weight) + BytesOf(output);
}

Bytes Convolution(const FinishedCall& call) {
  return Transposes(call.tensor(0), call.tensor(1), call.results[0]);
}

Bytes ConvolutionBackward(const FinishedCall& call) {
  return Transposes(call.tensor(1), call.tensor(2), call.tensor(0));
}

// A copy of the weights, and scratch for the hidden states of all steps.
// Outside training it also holds what the reserve would.
template <size_t kMode>
Bytes Rnn(const FinishedCall& call) {
  constexpr double kKeptPerLayer[] = {2, 2, 6, 7};
  const TensorMeta& input = call.tensor(0);
  const bool batch_first = call.get<bool>(kMode + 4);
  const bool train = call.get<bool>(kMode + 6);
  const bool bidirectional = call.get<bool>(kMode + 7);
  const double kept = kKeptPerLayer[call.get<int64_t>(kMode)] *
                          Count(call.get<Size>(kMode + 3)) -
                      1;
  const double states = (bidirectional ? 15 : 5.5) + (train           ? 0
                                                      : bidirectional ? 2 * kept
                                                                      : kept);
  double weights = 0;
  for (const TensorMeta& weight : call.get<TensorList>(1)) {
    weights += BytesOf(weight);
  }
  return weights + (batch_first ? BytesOf(input) : 0) +
         states * Count(input.sizes_but_last(1)) *
             Count({call.get<Size>(kMode + 1), input.itemsize()});
}

FormulaTable MakeTable() {
  FormulaTable table;
  table.Add(ContiguousCopies<0>,
            {"_softmax", "_log_softmax", "native_layer_norm", "_fused_rms_norm",
             "nll_loss_forward"});
  table.Add(ContiguousCopies<0, 1>,
            {"_log_softmax_backward_data", "native_layer_norm_backward",
             "_fused_rms_norm_backward"});
  table.Add(SoftmaxBackward, {"_softmax_backward_data"});
  table.Add(MatrixCopies<0>, {"mm", "bmm"});
  table.Add(MatrixCopies<1>, {"addmm", "_addmm_activation", "baddbmm"});
  table.Add(Sum, {"sum", "mean"});
  table.Add(Sort, {"sort"});
  table.Add(EmbeddingBackward, {"embedding_dense_backward"});
  table.Add(AttentionBackward,
            {"_scaled_dot_product_flash_attention_backward",
             "_scaled_dot_product_efficient_attention_backward",
             "_scaled_dot_product_cudnn_attention_backward"});
  table.Add(Convolution, {"convolution", "_convolution"});
  table.Add(ConvolutionBackward, {"convolution_backward"});
  table.Add(Rnn<6>, {"_cudnn_rnn"});
  table.Add(Rnn<10>, {"_cudnn_rnn_backward"});
  return table;
}

}  // namespace

Formula TemporaryBytesFormula(std::string_view name) {
  static const auto& table = *new FormulaTable(MakeTable());
  return table.Find(name);
}

bool CallsBlas(std::string_view name) {
  static const auto& names = *new std::set<std::string_view>{
      "mm",         "addmm",   "_addmm_activation",
      "bmm",        "baddbmm", "addbmm",
      "addmv",      "dot",     "_grouped_mm",
      "_scaled_mm", "_int_mm", "_native_multi_head_attention"};
  return names.contains(name);
}

BlasWorkspaces WorkspacesOf(std::string_view name, const FinishedCall& call) {
  constexpr int64_t kBeforeHopper = 8 * kMiB + kMiB / 8;
  const bool fuses_bias = (name == "addmm" || name == "_addmm_activation") &&
                          call.tensor(0).dim() == 1;
  return {.blas = call.call.environment().cuda.capability >= 90 ? 32 * kMiB
                                                                : kBeforeHopper,
          .blas_lt = fuses_bias ? kMiB : 0};
}

}  // namespace faux::internal
