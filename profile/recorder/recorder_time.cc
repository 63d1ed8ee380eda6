// The part of the Recorder that follows the timeline.

#include <algorithm>

#include "profile/recorder/recorder.h"

namespace faux::internal {

void Recorder::WaitOnHost(double moment) {
  time_sheet_.timeline().WaitOnHost(moment);
  if (gpus_) gpus_->Reach(time_sheet_.timeline().host());
}

void Recorder::RunKernel(const KernelWork& work, std::string_view op,
                         bool is_in_graph) {
  Thread& thread = Here();
  ++thread.kernels;
  if (op == "fauxtensor::launch")
    op = work.is_plain ? "Inductor's kernels" : "custom kernels";
  time_sheet_.AddKernel(work, thread.streams[work.device],
                        {op, thread.depth > 0 ? thread.context.place.module
                                              : thread.modules.Current()},
                        is_in_graph);
  // The queue may be full.
  WaitOnHost(0);
}

double Recorder::RunCollective(std::string_view name, Lane lane, double seconds,
                               const std::vector<at::Tensor>& outputs) {
  Thread& thread = Here();
  if (thread.paused) return 0;
  ++thread.kernels;
  time_sheet_.timeline().Wait(lane, thread.context.arrival);
  const double end =
      time_sheet_.AddCollective(lane, thread.streams[lane.first], seconds,
                                {modules().Keep(name), modules().Current()});
  for (const at::Tensor& output : outputs) {
    if (Entry* entry = EntryOf(output))
      entry->arrival = std::max(entry->arrival, end);
  }
  WaitOnHost(0);
  return end;
}

void Recorder::WaitForCollectives(const at::Tensor& tensor) {
  ForgetEnded();
  if (const Entry* entry = tensor.is_cuda() ? EntryOf(tensor) : nullptr)
    time_sheet_.timeline().Wait(CurrentLane(tensor.device().index()),
                                entry->arrival);
}

}  // namespace faux::internal
