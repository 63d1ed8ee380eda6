#include "fake/substitutes/torchscript.h"

#include <memory>

#include "fake/dispatch/mode.h"
#include "fake/tensor/stack.h"
#include "fake/tensor/tensor.h"
#include "torch/csrc/jit/runtime/graph_executor.h"
#include "torch/csrc/jit/runtime/graph_executor_impl.h"
#include "torch/csrc/jit/runtime/interpreter.h"
#include "torch_patches/redirect.h"

namespace faux::internal {

using torch::jit::GraphExecutor;

torch::jit::Graph& GraphOf(GraphExecutor& executor);

// An explicit instantiation may name a private member.
template <auto kImpl, auto kGraph>
struct GraphAccess {
  friend torch::jit::Graph& GraphOf(GraphExecutor& executor) {
    return *((*(executor.*kImpl)).*kGraph);
  }
};
template struct GraphAccess<&GraphExecutor::pImpl,
                            &torch::jit::GraphExecutorImplBase::graph>;

namespace {

// Interprets a copy of the graph as it was written, and keeps nothing.
void Run(GraphExecutor* executor, Stack& stack) {
  bool is_fake = FakedGpu() != nullptr;
  ForEachTensor(Values(stack), [&](const at::Tensor& tensor) {
    is_fake |= IsFake(*tensor.unsafeGetTensorImpl());
  });
  if (!is_fake) return Original<Run>()(executor, stack);

  const std::shared_ptr<torch::jit::Graph> graph = GraphOf(*executor).copy();
  torch::jit::runRequiredPasses(graph);
  torch::jit::InterpreterState(torch::jit::Code(graph, "")).run(stack);
}

}  // namespace

void RedirectTorchScript() {
  RedirectMethod<Run>(&GraphExecutor::run, Reach::kLibTorchToo);
}

}  // namespace faux::internal
