#include "fake/internal/autograd_engine.h"

#include "torch/csrc/autograd/engine.h"

namespace faux::internal {

bool IsInBackward() {
  return torch::autograd::get_current_graph_task_id() != -1;
}

void StartAutogradThreads() {
  torch::autograd::Engine::get_default_engine()
      .initialize_device_threads_pool();
}

}  // namespace faux::internal
