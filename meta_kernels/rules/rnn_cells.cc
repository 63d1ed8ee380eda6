// One step of an LSTM or a GRU on CUDA, and one layer of an LSTM in oneDNN.

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/attention.h"
#include "meta_kernels/rules/rnn_costs.h"

namespace faux::internal {
namespace {

constexpr int64_t kLstmGates = 4;
constexpr int64_t kGruGates = 3;
// What a GRU keeps for backward, for each hidden feature.
constexpr int64_t kGruWorkspace = 5;

TensorMeta EmptyContiguous(const TensorMeta& like) {
  return Empty(like.sizes, like.options());
}

// The kernel dispatches on the first tensor, and is not launched when empty.
void CheckCellDtypes(const TensorMeta& first,
                     std::initializer_list<OptionalTensor> others) {
  CheckKernelDtype(first, kFloating);
  if (first.empty()) return;
  for (const OptionalTensor other : others) {
    if (other != nullptr) CheckSameDtype("an input", *other, "another", first);
  }
}

void CheckCell(const TensorMeta& input_gates, const TensorMeta& hidden_gates,
               const TensorMeta& state, OptionalTensor input_bias,
               OptionalTensor hidden_bias, int64_t gates) {
  CheckKernelDevice(input_gates.device, c10::kCUDA);
  CheckRank("input_gates", input_gates, 2);
  CheckSizes("hidden_gates", hidden_gates, input_gates.sizes);
  if (input_bias != nullptr) {
    FAUX_CHECK(hidden_bias != nullptr, "input_bias needs hidden_bias");
    CheckSizes("input_bias", *input_bias, {input_gates.size(1)});
    CheckSizes("hidden_bias", *hidden_bias, input_bias->sizes);
  }
  CheckRank("the state", state, 2);
  FAUX_CHECK(state.numel() == input_gates.numel() / gates, "the state has ",
             state.numel(), " elements, but the gates are for ",
             input_gates.numel() / gates);
  CheckCellDtypes(input_gates,
                  {&hidden_gates, &state, input_bias, hidden_bias});
}

TensorTriple LstmCell(const TensorMeta& input_gates,
                      const TensorMeta& hidden_gates, const TensorMeta& cx,
                      OptionalTensor input_bias, OptionalTensor hidden_bias) {
  CheckCell(input_gates, hidden_gates, cx, input_bias, hidden_bias, kLstmGates);
  return {EmptyContiguous(cx), EmptyContiguous(cx),
          EmptyContiguous(input_gates)};
}

TensorMeta BiasGradient(const TensorMeta& gates, bool has_bias) {
  return has_bias ? Empty({gates.size(1)}, gates.options()) : TensorMeta();
}

TensorTriple LstmCellBackward(OptionalTensor grad_hy, OptionalTensor grad_cy,
                              const TensorMeta& cx, const TensorMeta& cy,
                              const TensorMeta& workspace, bool has_bias) {
  CheckKernelDevice(cx.device, c10::kCUDA);
  if (grad_hy == nullptr && grad_cy == nullptr) return {};
  CheckRank("cx", cx, 2);
  CheckSizes("cy", cy, cx.sizes);
  if (grad_hy != nullptr) CheckSizes("grad_hy", *grad_hy, cx.sizes);
  if (grad_cy != nullptr) CheckSizes("grad_cy", *grad_cy, cx.sizes);
  CheckRank("workspace", workspace, 2);
  FAUX_CHECK(workspace.numel() == cx.numel() * kLstmGates,
             "workspace must have ", cx.numel() * kLstmGates, " elements, not ",
             workspace.numel());
  CheckCellDtypes(workspace, {grad_hy, grad_cy, &cx, &cy});
  return {EmptyContiguous(workspace), EmptyContiguous(cx),
          BiasGradient(workspace, has_bias)};
}

TensorPair GruCell(const TensorMeta& input_gates,
                   const TensorMeta& hidden_gates, const TensorMeta& hx,
                   OptionalTensor input_bias, OptionalTensor hidden_bias) {
  CheckCell(input_gates, hidden_gates, hx, input_bias, hidden_bias, kGruGates);
  return {EmptyContiguous(hx),
          Empty({hx.size(0), hx.size(1) * kGruWorkspace}, hx.options())};
}

std::tuple<TensorMeta, TensorMeta, TensorMeta, TensorMeta, TensorMeta>
GruCellBackward(const TensorMeta& grad_hy, const TensorMeta& workspace,
                bool has_bias) {
  CheckKernelDevice(grad_hy.device, c10::kCUDA);
  CheckRank("grad_hy", grad_hy, 2);
  CheckSizes("workspace", workspace,
             {grad_hy.size(0), grad_hy.size(1) * kGruWorkspace});
  CheckCellDtypes(grad_hy, {&workspace});
  const TensorMeta gates = Empty({grad_hy.size(0), grad_hy.size(1) * kGruGates},
                                 workspace.options());
  const TensorMeta bias = BiasGradient(gates, has_bias);
  return {gates, gates, EmptyContiguous(grad_hy), bias, bias};
}

// oneDNN reads the tensors' memory whatever their shapes, so sizes matter only
// through the number of elements.
void CheckHolds(const char* name, const TensorMeta& tensor, Size count) {
  FAUX_CHECK(tensor.numel() == count, name, " must have ", count,
             " elements, but has sizes ", Sizes(tensor.sizes));
}

// Returns the gradient of each bias.
TensorMeta CheckLstmLayer(const Environment& environment,
                          const TensorMeta& input, const TensorMeta& weight_ih,
                          const TensorMeta& weight_hh,
                          const TensorMeta& bias_ih, const TensorMeta& bias_hh,
                          const TensorMeta& hx, const TensorMeta& cx,
                          int64_t mode, Size hidden_size, bool has_biases) {
  CheckKernelDevice(input.device, c10::kCPU);
  const Size gates = kLstmGates * hidden_size;
  CheckHolds("the input weight", weight_ih, gates * input.size(2));
  CheckRank("input", input, 3);
  FAUX_CHECK(mode == 2, "mode must be 2, for an LSTM, not ", mode);
  CheckHolds("the hidden weight", weight_hh, gates * hidden_size);
  CheckHolds("hx_", hx, input.size(1) * hidden_size);
  CheckHolds("cx_", cx, input.size(1) * hidden_size);
  if (has_biases) CheckKernelDtype(bias_ih, kNumbers | kBool | kComplexHalf);
  FAUX_CHECK(input.dtype == kFloat ||
                 (input.dtype == kBFloat16 && environment.mkldnn_bfloat16) ||
                 (input.dtype == kHalf && environment.mkldnn_half),
             "oneDNN has no LSTM for ", DtypeName(input.dtype),
             " on this processor");
  FAUX_CHECK(input.dtype != kHalf || !environment.grad_enabled,
             "oneDNN runs an LSTM in float16 only while gradients are off");
  for (const TensorMeta* tensor : {&weight_ih, &weight_hh, &hx}) {
    CheckSameDtype("a weight or hx_", *tensor, "input", input);
  }
  FAUX_CHECK((input.dtype | kFloat).has(cx.dtype),
             "cx_ must be float32 or like input, not ", DtypeName(cx.dtype));
  if (!has_biases) return Empty({gates}, input.options(kFloat));
  const TensorMeta bias = Elementwise({&bias_ih, &bias_hh});
  CheckHolds("the biases' sum", bias, gates);
  FAUX_CHECK((input.dtype | kFloat).has(bias.dtype),
             "biases must be float32 or like input, not ",
             DtypeName(bias.dtype));
  return Empty(bias.sizes, input.options(kFloat));
}

// An estimate: the gates and outputs of each step, and the states with their
// gradients, each in whole pages.
Size LstmWorkspaceBytes(const TensorMeta& input, Size hidden_size) {
  constexpr int64_t kPage = 4096;
  const Size outputs = input.size(0) * input.size(1) * hidden_size;
  const Size states =
      2 * (input.size(0) + 1) * input.size(1) * Max(input.size(2), hidden_size);
  return RoundUp(kLstmGates * outputs * input.itemsize(), kPage) +
         RoundUp(outputs * input.itemsize(), kPage) +
         2 * RoundUp(states * input.itemsize(), kPage) +
         3 * RoundUp(states * int64_t{sizeof(float)}, kPage);
}

std::tuple<TensorMeta, TensorMeta, TensorMeta, TensorMeta> LstmLayer(
    const Environment& environment, const TensorMeta& input,
    const TensorMeta& weight_ih, const TensorMeta& weight_hh,
    const TensorMeta& bias_ih, const TensorMeta& bias_hh, const TensorMeta& hx,
    const TensorMeta& cx, Unused /*reverse*/, Unused /*batch_sizes*/,
    int64_t mode, Size hidden_size, Unused /*num_layers*/, bool has_biases) {
  CheckLstmLayer(environment, input, weight_ih, weight_hh, bias_ih, bias_hh, hx,
                 cx, mode, hidden_size, has_biases);
  return {Empty({input.size(0), input.size(1), hidden_size}, input.options()),
          EmptyContiguous(hx), EmptyContiguous(cx),
          environment.grad_enabled
              ? Empty({LstmWorkspaceBytes(input, hidden_size)},
                      input.options(kByte))
              : TensorMeta()};
}

std::tuple<TensorMeta, TensorMeta, TensorMeta, TensorMeta, TensorMeta,
           TensorMeta, TensorMeta>
LstmLayerBackward(const Environment& environment, const TensorMeta& input,
                  const TensorMeta& weight_ih, const TensorMeta& weight_hh,
                  const TensorMeta& bias_ih, const TensorMeta& bias_hh,
                  const TensorMeta& hx, const TensorMeta& cx,
                  const TensorMeta& output, Unused /*hy*/, Unused /*cy*/,
                  OptionalTensor grad_output, OptionalTensor grad_hy,
                  OptionalTensor grad_cy, Unused /*reverse*/, int64_t mode,
                  Size hidden_size, Unused /*num_layers*/, bool has_biases) {
  if (grad_output == nullptr && grad_hy == nullptr && grad_cy == nullptr) {
    return {};
  }
  const TensorMeta bias =
      CheckLstmLayer(environment, input, weight_ih, weight_hh, bias_ih, bias_hh,
                     hx, cx, mode, hidden_size, has_biases);
  CheckSizes("output", output, {input.size(0), input.size(1), hidden_size});
  const auto gradient = [](const TensorMeta& tensor) {
    return Empty(tensor.sizes, tensor.options(kFloat));
  };
  return {gradient(input), gradient(weight_ih), gradient(weight_hh), bias, bias,
          gradient(hx),    gradient(cx)};
}

template <int kPasses>
std::optional<double> LstmLayerFlops(const FinishedCall& call) {
  return kPasses *
         RecurrenceFlops(call.tensor(0), {call.tensor(1), call.tensor(2)}, 2);
}

FAUX_RULES(rules) {
  rules.Add("_thnn_fused_lstm_cell", LstmCell);
  rules.Add("_thnn_fused_lstm_cell_backward_impl", LstmCellBackward);
  rules.Add("_thnn_fused_gru_cell", GruCell);
  rules.Add("_thnn_fused_gru_cell_backward", GruCellBackward);
  rules.Add("mkldnn_rnn_layer", LstmLayer, {.estimated_result = 3});
  rules.Add("mkldnn_rnn_layer_backward", LstmLayerBackward);

  rules.Describe("mkldnn_rnn_layer", {.flops = LstmLayerFlops<1>});
  rules.Describe("mkldnn_rnn_layer_backward", {.flops = LstmLayerFlops<2>});
  rules.Replace({"_pack_padded_sequence"}, Substitute::kPack);
  rules.Replace({"_pack_padded_sequence_backward"}, Substitute::kPackBackward);
  rules.Replace({"_pad_packed_sequence"}, Substitute::kPad);
  rules.Replace({"gru.data", "lstm.data", "rnn_relu.data", "rnn_tanh.data"},
                Substitute::kPackedRnn);
  rules.Replace({"gru.input", "lstm.input", "rnn_relu.input", "rnn_tanh.input"},
                Substitute::kRecurrent);
}

}  // namespace
}  // namespace faux::internal
