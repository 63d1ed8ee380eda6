// What lies behind faux::Profile: it follows storages and calls, and tells from
// their use what each storage holds.

#ifndef FAUX_PROFILE_RECORDER_RECORDER_H_
#define FAUX_PROFILE_RECORDER_RECORDER_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "fake/dispatch/features.h"
#include "fake/tensor/stack.h"
#include "profile/allocator/simulated_gpus.h"
#include "profile/allocator/workspace_settings.h"
#include "profile/recorder/assumptions.h"
#include "profile/recorder/call_cost.h"
#include "profile/recorder/modules.h"
#include "profile/report/profile_report.h"
#include "profile/timeline/kernel_work.h"
#include "profile/timeline/ledger.h"
#include "profile/timeline/time_sheet.h"

namespace faux::internal {

class Recorder final : public Observer {
 public:
  // Gives the user's current line, in a text that outlives the recorder.
  using SourceFinder = std::string_view (*)();

  struct Options {
    SourceFinder find_source = nullptr;
    // Threads may then be its guests. They take turns by the host's lock, which
    // whoever calls a method must hold.
    bool takes_guests = false;
    // Whether the mode's live storages are another process's, as after a fork.
    bool borrows_older = false;
  };

  // Starts to record.
  explicit Recorder(Options options);
  ~Recorder() override { StopWatching(); }

  static std::vector<Recorder*> OfThisThread();

  void Stop();
  Modules& modules() { return Here().modules; }
  // Whether this thread's new storages stand for another process's memory, and
  // so do not count.
  void SetBorrowing(bool borrowing) { Here().borrowing = borrowing; }
  // Whether they hold what is read from a file, and so are no activations.
  void SetLoading(bool loading) { Here().loading = loading; }
  // While it is, this thread's calls do not count. Its new storages do from the
  // end of the pause on.
  void SetPaused(bool paused);
  // While it is, this thread's calls take memory, and do their work in a
  // replay.
  void SetCapturing(bool capturing) { Here().capturing = capturing; }
  // The private pool that this thread allocates from, or 0.
  void SetPool(int64_t pool) { Here().pool = pool; }
  void CountWork(const Operator& op, std::optional<double> flops,
                 bool backward);
  // On this thread's stream.
  void RunKernel(const KernelWork& work, std::string_view op, bool is_in_graph);
  // Those that cuBLAS keeps.
  void FreeWorkspaces();
  void SetStream(c10::DeviceIndex index, int64_t stream);
  void Label(const at::Tensor& tensor, MemoryKind kind,
             std::string_view module);
  // Null unless the mode names a model of GPU.
  SimulatedGpus* gpus();
  void AddNote(const std::string& text);
  void NoteLayerInput(const std::string& module, const at::Tensor& input);
  void AddCollective(const std::string& name, int64_t bytes, int64_t ranks);
  // A kernel that takes one of `outputs` waits for its end, which it gives.
  double RunCollective(std::string_view name, Lane lane, double seconds,
                       const std::vector<at::Tensor>& outputs);
  // This thread's stream waits for the collectives that write to it.
  void WaitForCollectives(const at::Tensor& tensor);
  void WaitOnHost(double moment);
  TimeSheet& time_sheet() { return time_sheet_; }
  Lane CurrentLane(c10::DeviceIndex index) {
    return {index, Here().streams[index]};
  }
  // For a calibration.
  const std::optional<KernelWork>& latest_work() const { return latest_work_; }
  void HoldOutside(c10::DeviceIndex index, const std::string& holder,
                   int64_t bytes);
  void EndStep();
  ProfileReport Report();

  // Parts of a report, in time that does not grow with the run.
  int64_t LiveBytes(c10::Device device);
  int64_t PeakBytes(c10::Device device);
  std::vector<OperatorCost> Operators() const;
  std::vector<std::string> Notes() const;
  double backward_flops() const { return backward_flops_; }
  // How often a parameter was written to, for the first time since a backward
  // pass.
  int64_t updates() const { return updates_; }

  void Observe(const Operator& op, Stack& stack,
               absl::FunctionRef<void()> run) override;

 private:
  struct Entry {
    Block block;
    // Null for the meta device.
    Ledger* ledger = nullptr;
    // Before rounding.
    int64_t nbytes = 0;
    // Made by an optimizer from gradients or its state.
    bool from_update = false;
    bool from_pause = false;
    bool labelled = false;
    // When the latest collective that writes to it ends.
    double arrival = 0;
  };
  // The outermost call in progress.
  struct Context {
    Place place;
    bool backward = false;
    bool update = false;
    // That of its arguments.
    double arrival = 0;
  };
  struct Thread {
    int depth = 0;
    Context context;
    Modules modules;
    std::map<c10::DeviceIndex, int64_t> streams;
    bool borrowing = false;
    bool loading = false;
    bool paused = false;
    bool capturing = false;
    int64_t pool = 0;
    int64_t kernels = 0;
  };
  struct Row {
    CostModel model;
    WorkModel work;
    OperatorCost total;
  };
  // A library's name, its device, whether the thread is autograd's, and the
  // stream.
  using WorkspaceKey = std::tuple<std::string_view, Ledger*, bool, int64_t>;

  Thread& Here();
  void TakeTurn(absl::FunctionRef<void()> work);
  void OnNewStorage(FakeStorage& storage) override;
  void AddNew(FakeStorage& storage);
  void ForgetEnded();
  Ledger* LedgerOf(c10::Device device);
  // The one that ProfileReport::memory would choose, or null.
  const Ledger* FindLedger(c10::Device device);
  void NoteMode();
  void Allocate(Ledger& ledger, Block& block);
  void Free(Ledger& ledger, const Block& block);
  int64_t ReservedOn(const Ledger& ledger);
  Entry& Add(FakeStorage& storage, Block block);
  // Null if it has no fake storage. Valid until the next one is added.
  Entry* EntryOf(const at::Tensor& tensor);

  void Begin(const Operator& op, Values arguments);
  void NoteShape(const at::Tensor& tensor, Entry& entry);
  void NoteParameter(const at::Tensor& tensor);
  void NoteUpdate(const Operator& op, Values arguments);
  void NoteResults(const Operator& op, Values results);
  Row& RowOf(const Operator& op);
  void SampleWithTemporaries(const CallCost& cost);
  void NoteRecordedStream(Values arguments);
  // With `has_parts`, the calls that it has made were its kernels.
  void Finish(const Operator& op, Values arguments, Values results,
              bool has_parts);
  void KeepWorkspace(std::string_view library, Ledger& ledger, int64_t bytes);

  // The number of the call in progress, or of the next.
  int64_t call_ = 1;
  bool stopped_ = false;
  // They stay, since blocks point to the names of their modules.
  std::map<std::thread::id, Thread> threads_;
  std::pair<const std::thread::id, Thread>* latest_thread_ = nullptr;
  SizeEstimator estimate_;
  const WorkspaceSettings settings_ = WorkspaceSettings::Read();
  std::vector<std::shared_ptr<const AssumingAnswerer>> assuming_;
  std::deque<Ledger> ledgers_;
  absl::flat_hash_map<const FakeStorage*, Entry> entries_;
  std::map<WorkspaceKey, Block> workspaces_;
  absl::flat_hash_map<const Operator*, Row> rows_;
  const Options options_;
  std::optional<SimulatedGpus> gpus_;
  TimeSheet time_sheet_;
  std::optional<KernelWork> latest_work_;
  // With the order in which they came.
  absl::flat_hash_map<std::string, size_t> notes_;
  std::map<std::string, Collective> collectives_;
  std::map<std::string, int64_t> layer_inputs_;
  std::vector<TrainingStep> steps_;
  double flops_of_step_ = 0;
  double backward_flops_ = 0;
  int64_t updates_ = 0;
  bool awaits_update_ = false;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_RECORDER_RECORDER_H_
