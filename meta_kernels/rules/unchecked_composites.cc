// The preconditions of composites that have no rule, and whose kernels trust
// their input.

#include <algorithm>
#include <limits>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/kernel_changes.h"

namespace faux::internal {

namespace {

using Number = NamedCall::Number;

void Split(const NamedCall& call) {
  const Number size = call.size("self", call.number("dim"));
  const Number piece = call.number("split_size");
  if (size && piece > 0) CheckRepeats(*size / piece.value_or(1));
}

void Diff(const NamedCall& call) {
  const Number dim = call.number("dim");
  CheckRepeats(
      std::min(call.number("n"),
               std::max({call.size("self", dim), call.size("prepend", dim),
                         call.size("append", dim)})));
}

// It loops over one dimension of the inputs, once they are expanded.
void Trilinear(const NamedCall& call) {
  const int64_t unrolled = call["unroll_dim"].integer.value();
  for (const auto& [input, expansion] :
       {std::pair("i1", "expand1"), {"i2", "expand2"}, {"i3", "expand3"}}) {
    const int64_t rank = call.tensor(input).dim() + call[expansion].length;
    int64_t dim = unrolled;
    for (const Size added : call[expansion].list<Size>()) {
      const int64_t wrapped = WrapDim(added.value(), rank);
      if (wrapped < unrolled) --dim;
      if (wrapped == unrolled) dim = -1;
    }
    if (dim >= 0) CheckRepeats(call.size(input, dim));
  }
}

void TensorSplit(const NamedCall& call) {
  CheckRepeats(call.number("sections"));
}

void Combinations(const NamedCall& call) { CheckRepeats(call.number("r")); }

void Histogramdd(const NamedCall& call) { CheckRepeats(call.size("self", -1)); }

void ConvTbc(const NamedCall& call) { CheckRepeats(call.size("weight", 0)); }

void CumprodBackward(const NamedCall& call) {
  if (release::kCumprodBackwardLoopsOnFakes)
    CheckRepeats(call.size("input", call.number("dim")));
}

void ReshapeFromTensor(const NamedCall& call) {
  CheckRepeats(call.size("shape", 0));
}

// Its loop never ends for an exponent that cannot be negated.
void MatrixPower(const NamedCall& call) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  call.CheckBetween("n", -kMost, kMost);
}

void ChunkCat(const NamedCall& call) {
  for (const TensorMeta& tensor : call["tensors"].tensors()) {
    FAUX_CHECK(tensor.dim() > 0, "tensors must have dimensions");
  }
}

template <int64_t kGates>
void CellBackward(const NamedCall& call) {
  for (const char* name : {"input_gates", "hidden_gates"}) {
    const int64_t width = call.size(name, 1).value_or(kGates);
    FAUX_CHECK(call.tensor(name).dim() == 2 && width % kGates == 0, name,
               " must be a matrix with a multiple of ", kGates, " columns");
  }
  for (const char* name : {"input_bias", "hidden_bias"}) {
    FAUX_CHECK(call[name].is_none() || call.tensor(name).dim() == 1, name,
               " must be a vector");
  }
}

void Lstm(const NamedCall& call) {
  CheckRepeats(call.number("num_layers"));
  const TensorList states = call["hx"].tensors();
  if (states.size() != 2) return;
  const Number hidden = NamedCall::SizeOf(states[0], 0);
  const Number cells = NamedCall::SizeOf(states[1], 0);
  FAUX_CHECK(!hidden || !cells || hidden == cells,
             "the two states of hx differ in their number of layers");
}

void QuantizedCell(const NamedCall& /*call*/) {
  ThrowUnsupported({"packed weights hold data"});
}

void GroupedAttention(const NamedCall& call) {
  FAUX_CHECK(call.number("enable_gqa") == 0 ||
                 (call.size("key", -3) != 0 && call.size("value", -3) != 0),
             "with enable_gqa, key and value must have heads");
}

void ZerosWithBatchDims(const NamedCall& call) {
  call.CheckBetween("self_num_batch_dims", 0, call.tensor("self").dim());
}

void AddBatchDim(const NamedCall& call) {
  FAUX_CHECK(call.tensor("self").dim() > 0, "self has no dimension");
}

void RemoveBatchDim(const NamedCall& call) {
  call.CheckBetween("out_dim", 0, call.tensor("self").dim());
}

void AlignTo(const NamedCall& call) {
  if (!call["order"].is_none())
    call.CheckBetween("ellipsis_idx", 0, call["order"].length);
}

void AlignTensors(const NamedCall& call) {
  FAUX_CHECK(call["tensors"].length > 0, "tensors is empty");
}

void ChannelShuffle(const NamedCall& call) {
  FAUX_CHECK(call.number("groups") != 0, "groups must be positive, not 0");
}

void BatchNormBackward(const NamedCall& call) {
  FAUX_CHECK(call.tensor("input").dim() > 1, "input must have channels");
}

FAUX_RULES(rules) {
  const auto require = [&](RuleRegistrar::Names names, Precondition check) {
    rules.Describe(names, {.precondition = check});
  };
  require({"unsafe_split"}, Split);
  require({"diff"}, Diff);
  require({"_trilinear"}, Trilinear);
  require({"tensor_split"}, TensorSplit);
  require({"combinations"}, Combinations);
  require({"histogramdd"}, Histogramdd);
  require({"conv_tbc", "conv_tbc_backward"}, ConvTbc);
  require({"cumprod_backward"}, CumprodBackward);
  require({"_reshape_from_tensor"}, ReshapeFromTensor);
  require({"matrix_power", "linalg_matrix_power"}, MatrixPower);
  require({"_chunk_cat"}, ChunkCat);
  require({"_thnn_differentiable_gru_cell_backward"}, CellBackward<3>);
  require({"_thnn_differentiable_lstm_cell_backward"}, CellBackward<4>);
  require({"lstm"}, Lstm);
  require({"quantized_lstm_cell", "quantized_gru_cell",
           "quantized_rnn_relu_cell", "quantized_rnn_tanh_cell"},
          QuantizedCell);
  require({"_scaled_dot_product_attention_math"}, GroupedAttention);
  require({"_new_zeros_with_same_feature_meta"}, ZerosWithBatchDims);
  require({"_add_batch_dim"}, AddBatchDim);
  require({"_remove_batch_dim"}, RemoveBatchDim);
  require({"align_to"}, AlignTo);
  require({"align_tensors"}, AlignTensors);
  require({"native_channel_shuffle"}, ChannelShuffle);
  require({"_batch_norm_impl_index_backward"}, BatchNormBackward);
}

}  // namespace

}  // namespace faux::internal
