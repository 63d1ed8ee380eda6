// Functions of LibTorch's C++ front end that need help with fake CUDA tensors.

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "fake/cuda/rnn.h"
#include "fake/cuda/stand_ins.h"
#include "fake/dispatch/mode_scope.h"
#include "fake/dispatch/real_inputs.h"
#include "fake/dispatch/wiring.h"
#include "fake/tensor/tensor.h"
#include "torch/csrc/autograd/autograd.h"
#include "torch/nn/modules/rnn.h"
#include "torch_patches/redirect.h"

namespace faux::internal {
namespace {

using torch::autograd::variable_list;
using torch::nn::detail::RNNImplBase;
using torch::nn::detail::RNNOptionsBase;

bool IsFakeTensor(const at::Tensor& tensor) {
  return IsFake(*tensor.unsafeGetTensorImpl());
}

std::unique_ptr<ModeScope> StartMode(bool allow_real_inputs) {
  return std::make_unique<ModeScope>(
      Wiring::Get().make_mode(ModeOwner::kUser, allow_real_inputs));
}

// Readies the thread for a backward pass, if that is on fake tensors.
class BackwardScope {
 public:
  explicit BackwardScope(const variable_list& roots) {
    const bool in_mode = FakedGpu() != nullptr;
    if (!in_mode && std::ranges::none_of(roots, IsFakeTensor)) return;
    if (!in_mode || CurrentMode()->is_users()) CheckBackwardIsFake(roots);
    // Outside a mode, autograd would look for the thread of a real GPU.
    if (!in_mode) mode_ = StartMode(/*allow_real_inputs=*/true);
  }

 private:
  std::unique_ptr<ModeScope> mode_;
};

variable_list AsInputs(variable_list tensors) {
  for (at::Tensor& tensor : tensors) tensor = AsInput(tensor);
  return tensors;
}

void Backward(const variable_list& roots, const variable_list& gradients,
              std::optional<bool> retain_graph, bool create_graph,
              const variable_list& inputs) {
  const BackwardScope scope(roots);
  Original<Backward>()(roots, AsInputs(gradients), retain_graph, create_graph,
                       AsInputs(inputs));
}

variable_list Grad(const variable_list& roots, const variable_list& inputs,
                   const variable_list& gradients,
                   std::optional<bool> retain_graph, bool create_graph,
                   bool allow_unused) {
  const BackwardScope scope(roots);
  return Original<Grad>()(roots, AsInputs(inputs), AsInputs(gradients),
                          retain_graph, create_graph, allow_unused);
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

// LibTorch's flatten_parameters compares the addresses of the weights. This is
// derived only to reach the protected members.
template <typename Module>
struct RnnAccess : RNNImplBase<Module> {
  static void Flatten(RNNImplBase<Module>* module) {
    const variable_list& weights = module->*&RnnAccess::flat_weights_;
    if (weights.empty() || !std::ranges::all_of(weights, IsFakeTensor) ||
        weights.size() != (module->*&RnnAccess::flat_weights_names_).size()) {
      return Original<Flatten>()(module);
    }
    const std::unique_ptr<ModeScope> mode =
        CurrentDeviceProfile() == nullptr
            ? StartMode(/*allow_real_inputs=*/false)
            : nullptr;
    FlattenFakeWeights(weights, ShapeOf(module->options_base));
  }

  static void RedirectFlatten() {
    RedirectMethod<Flatten>(&RNNImplBase<Module>::flatten_parameters);
  }
};

}  // namespace

void RedirectFrontEnd() {
  Redirect<Backward>(torch::autograd::backward);
  Redirect<Grad>(torch::autograd::grad);
  RnnAccess<torch::nn::LSTMImpl>::RedirectFlatten();
  RnnAccess<torch::nn::GRUImpl>::RedirectFlatten();
  RnnAccess<torch::nn::RNNImpl>::RedirectFlatten();
}

}  // namespace faux::internal
