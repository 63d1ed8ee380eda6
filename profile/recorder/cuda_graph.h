// A CUDA graph on fake CUDA. Its calls run once, when it is captured, and a
// replay does again what can be seen of them.

#ifndef FAUX_PROFILE_RECORDER_CUDA_GRAPH_H_
#define FAUX_PROFILE_RECORDER_CUDA_GRAPH_H_

#include <optional>
#include <vector>

#include "fake/dispatch/features.h"
#include "profile/recorder/call_cost.h"
#include "profile/timeline/kernel_work.h"

namespace faux::internal {

class CudaGraph final : public Observer {
 public:
  ~CudaGraph() override { StopWatching(); }

  void BeginCapture();
  void EndCapture();
  // Counts its work in this thread's profiles, and forgets the values that it
  // writes.
  void Replay() const;

  void Observe(const Operator& op, Stack& stack,
               absl::FunctionRef<void()> run) override;

 private:
  struct Work {
    const Operator* op;
    std::optional<double> flops;
    bool backward;
    std::optional<KernelWork> kernel;
  };

  void OnNewStorage(FakeStorage& /*storage*/) override {}
  void NoteWritten(const at::Tensor& tensor);

  std::vector<Work> work_;
  std::vector<c10::weak_intrusive_ptr<c10::StorageImpl>> written_;
  SizeEstimator estimate_;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_RECORDER_CUDA_GRAPH_H_
