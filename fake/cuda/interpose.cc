// Functions of LibTorch's C++ front end that need help with fake CUDA tensors.
// They take the originals' place as those in fake/internal/interpose.cc do.

#include "fake/internal/interpose.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <optional>
#include <variant>

#include "fake/cuda/rnn.h"
#include "fake/fake_mode.h"
#include "fake/internal/mode.h"
#include "torch/csrc/autograd/autograd.h"
#include "torch/nn/modules/rnn.h"

namespace faux::internal {
namespace {

using torch::autograd::variable_list;
using torch::nn::detail::RNNImplBase;
using torch::nn::detail::RNNOptionsBase;

// Outside a mode, autograd would look for the thread of a real GPU.
std::unique_ptr<FakeMode> ModeForBackward(const variable_list& roots) {
  if (CurrentFakeCuda() != nullptr ||
      std::ranges::none_of(roots, faux::IsFake)) {
    return nullptr;
  }
  return std::make_unique<FakeMode>(FakeModeOptions{.allow_real_inputs = true});
}

RnnShape ShapeOf(const RNNOptionsBase& options) {
  // In the order of the variant's alternatives.
  constexpr std::array kCells = {RnnCell::kLstm, RnnCell::kGru, RnnCell::kTanh,
                                 RnnCell::kRelu};
  return {.cell = kCells.at(options.mode().index()),
          .input_size = options.input_size(),
          .hidden_size = options.hidden_size(),
          .proj_size = options.proj_size(),
          .layers = options.num_layers(),
          .has_biases = options.bias(),
          .bidirectional = options.bidirectional(),
          .batch_first = options.batch_first()};
}

template <typename Module>
void Flatten(RNNImplBase<Module>* module, void (RNNImplBase<Module>::*ours)(),
             const variable_list& weights, size_t expected_count) {
  if (weights.size() == expected_count && !weights.empty() &&
      std::ranges::all_of(weights, faux::IsFake)) {
    const std::unique_ptr<FakeMode> mode =
        CurrentFakeCuda() == nullptr ? std::make_unique<FakeMode>() : nullptr;
    return FlattenFakeWeights(weights, ShapeOf(module->options_base));
  }
  // A pointer to a plain member starts with the function's address.
  using Function = void(RNNImplBase<Module>*);
  static auto* const original =
      Original(std::bit_cast<std::array<Function*, 2>>(ours)[0]);
  original(module);
}

}  // namespace
}  // namespace faux::internal

namespace torch::autograd {

void backward(const variable_list& tensors, const variable_list& grad_tensors,
              std::optional<bool> retain_graph, bool create_graph,
              const variable_list& inputs) {
  static auto* const original = faux::internal::Original(backward);
  const auto mode = faux::internal::ModeForBackward(tensors);
  original(tensors, grad_tensors, retain_graph, create_graph, inputs);
}

variable_list grad(const variable_list& outputs, const variable_list& inputs,
                   const variable_list& grad_outputs,
                   std::optional<bool> retain_graph, bool create_graph,
                   bool allow_unused) {
  static auto* const original = faux::internal::Original(grad);
  const auto mode = faux::internal::ModeForBackward(outputs);
  return original(outputs, inputs, grad_outputs, retain_graph, create_graph,
                  allow_unused);
}

}  // namespace torch::autograd

#define FAUX_FLATTEN_PARAMETERS(Module)                                 \
  template <>                                                           \
  void torch::nn::detail::RNNImplBase<Module>::flatten_parameters() {   \
    faux::internal::Flatten(this, &RNNImplBase::flatten_parameters,     \
                            flat_weights_, flat_weights_names_.size()); \
  }
FAUX_FLATTEN_PARAMETERS(torch::nn::LSTMImpl)
FAUX_FLATTEN_PARAMETERS(torch::nn::GRUImpl)
FAUX_FLATTEN_PARAMETERS(torch::nn::RNNImpl)
#undef FAUX_FLATTEN_PARAMETERS
