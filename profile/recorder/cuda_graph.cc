#include "profile/recorder/cuda_graph.h"

#include <algorithm>

#include "base/check.h"
#include "fake/dispatch/autograd_engine.h"
#include "fake/dispatch/operator.h"
#include "fake/tensor/tensor.h"
#include "profile/recorder/recorder.h"

namespace faux::internal {
namespace {

bool WaitsForGpu(const Operator& op, Values arguments) {
  bool on_gpu = false;
  ForEachTensor(arguments,
                [&](const at::Tensor& tensor) { on_gpu |= tensor.is_cuda(); });
  if (op.name() == "aten::_to_copy") {
    const bool moves =
        arguments[3].isDevice() && arguments[3].toDevice().is_cuda() != on_gpu;
    return moves && !arguments[5].toBool();
  }
  if (op.name() == "aten::copy_") {
    const at::Tensor& target = arguments[0].toTensor();
    const at::Tensor& source = arguments[1].toTensor();
    return on_gpu && (target.is_cpu() || source.is_cpu()) &&
           !arguments[2].toBool();
  }
  return on_gpu && (op.handle().hasTag(at::Tag::data_dependent_output) ||
                    op.schema().name() == "aten::nonzero" ||
                    op.schema().name() == "aten::masked_select");
}

}  // namespace

void CudaGraph::BeginCapture() {
  StartWatching();
  for (Recorder* each : Recorder::OfThisThread()) each->SetCapturing(true);
}

void CudaGraph::EndCapture() {
  StopWatching();
  for (Recorder* each : Recorder::OfThisThread()) each->SetCapturing(false);
}

void CudaGraph::Replay() const {
  for (Recorder* each : Recorder::OfThisThread()) {
    for (const auto& [op, flops, backward, kernel] : work_) {
      each->CountWork(*op, flops, backward);
      if (kernel) each->RunKernel(*kernel, op->name(), /*is_in_graph=*/true);
    }
  }
  for (const auto& weak : written_) {
    if (const auto storage = weak.lock())
      FakeStorage::Find(storage.get())->Forget({});
  }
}

void CudaGraph::NoteWritten(const at::Tensor& tensor) {
  FakeStorage* storage = StorageOf(tensor);
  if (storage == nullptr || !tensor.is_cuda()) return;
  storage->Forget({});
  written_.push_back(tensor.storage().getWeakStorageImpl());
}

void CudaGraph::Observe(const Operator& op, Stack& stack,
                        absl::FunctionRef<void()> run) {
  const Plan& plan = op.plan();
  const size_t first = stack.size() - plan.arguments.size();
  const Stack arguments = Values(stack).slice(first).vec();
  FAUX_CHECK(!WaitsForGpu(op, arguments),
             "CUDA error: operation not permitted when stream is capturing. ",
             op.name(), " would wait for the GPU");
  const int64_t earlier = std::ssize(work_);
  run();
  const Values results = Values(stack).slice(first);
  ForEachInput(op, arguments, [&](const at::Tensor& tensor, Effect effect) {
    if (effect != Effect::kRead && !plan.changes_layout_only)
      NoteWritten(tensor);
  });
  if (Decomposes(op)) return;
  if (!plan.returns_views && !plan.writes)
    ForEachTensor(results,
                  [&](const at::Tensor& result) { NoteWritten(result); });
  const std::optional<double> flops =
      CostModel(op).Of(arguments, results, estimate_).flops;
  const bool has_parts =
      std::any_of(work_.begin() + earlier, work_.end(),
                  [](const Work& part) { return part.kernel.has_value(); });
  work_.push_back({&op, flops, IsInBackward(),
                   has_parts ? std::nullopt
                             : WorkModel(op).Of(arguments, results,
                                                flops.value_or(0), estimate_)});
}

}  // namespace faux::internal
