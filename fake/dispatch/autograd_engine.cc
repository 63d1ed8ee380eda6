#include "fake/dispatch/autograd_engine.h"

#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "c10/core/AutogradState.h"
#include "c10/core/GradMode.h"
#include "fake/dispatch/real_inputs.h"
#include "torch/csrc/autograd/VariableTypeUtils.h"
#include "torch/csrc/autograd/engine.h"
#include "torch/csrc/autograd/functions/accumulate_grad.h"

namespace faux::internal {

namespace {

const torch::autograd::AccumulateGrad* AsStore(
    const torch::autograd::Node& node) {
  // Only these have the highest number, and the cast is slow.
  return node.sequence_nr() == UINT64_MAX
             ? dynamic_cast<const torch::autograd::AccumulateGrad*>(&node)
             : nullptr;
}

}  // namespace

std::optional<BackwardStep> CurrentBackwardStep() {
  const auto node = torch::autograd::get_current_node();
  if (node == nullptr) return std::nullopt;
  const auto* store = AsStore(*node);
  return BackwardStep{node->sequence_nr(),
                      store != nullptr ? store->variable : at::Tensor()};
}

bool IsInBackward() {
  return torch::autograd::get_current_graph_task_id() != -1;
}

bool IsDifferentiated(const c10::TensorImpl& tensor) {
  const auto* meta =
      static_cast<const torch::autograd::AutogradMeta*>(tensor.autograd_meta());
  if (meta == nullptr) return false;
  if (c10::GradMode::is_enabled() && meta->requires_grad()) return true;
  // Asking for a tangent takes a lock. A view may get one from its base.
  if (!meta->is_view_ && meta->fw_grad_ == nullptr) return false;
  return at::Tensor(
             c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::
                 reclaim_copy(const_cast<c10::TensorImpl*>(&tensor)))
      ._fw_grad(0)
      .defined();
}

bool ViewsNeedOnlyTheirBase() {
  return !c10::AutogradState::get_tls_state().get_view_replay_enabled();
}

[[gnu::flatten]] void NoteView(const at::Tensor& base, at::Tensor& view) {
  using enum torch::autograd::CreationMeta;
  const c10::AutogradState& state = c10::AutogradState::get_tls_state();
  const auto outside_inference = state.get_grad_mode() ? DEFAULT : NO_GRAD_MODE;
  view = torch::autograd::as_view(
      base, view, /*is_bw_differentiable=*/true, /*is_fw_differentiable=*/true,
      /*view_func=*/nullptr, /*rev_view_func=*/nullptr,
      state.get_inference_mode() ? INFERENCE_MODE : outside_inference);
}

at::Tensor RealLeafBelow(c10::ArrayRef<at::Tensor> roots) {
  std::vector<const torch::autograd::Node*> waiting;
  absl::flat_hash_set<const void*> seen = {nullptr};
  const auto reach = [&](const torch::autograd::Node* node) {
    if (seen.insert(node).second) waiting.push_back(node);
  };
  const auto has_data = [](const at::Tensor& leaf) {
    return IsPlainReal(*leaf.unsafeGetTensorImpl()) && !leaf.is_meta();
  };
  for (const at::Tensor& root : roots) {
    if (!root.defined()) continue;
    if (root.is_leaf() && root.requires_grad() && has_data(root)) return root;
    reach(root.grad_fn().get());
  }
  while (!waiting.empty()) {
    const torch::autograd::Node* node = waiting.back();
    waiting.pop_back();
    const auto* store = AsStore(*node);
    if (store != nullptr && has_data(store->variable)) return store->variable;
    for (const auto& edge : node->next_edges()) reach(edge.function.get());
  }
  return {};
}

void StartAutogradThreads() {
  torch::autograd::Engine::get_default_engine()
      .initialize_device_threads_pool();
}

}  // namespace faux::internal
