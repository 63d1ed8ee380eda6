// What a Profile has measured.

#ifndef FAUX_PROFILE_REPORT_PROFILE_REPORT_H_
#define FAUX_PROFILE_REPORT_PROFILE_REPORT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "c10/core/Device.h"

namespace faux {

enum class MemoryKind : uint8_t {
  kParameters,
  kGradients,
  kOptimizerState,
  // What forward and backward compute.
  kActivations,
  // Buffers, tensors from before the profile, and an optimizer's intermediates.
  kOther,
  // An estimate of what libraries and kernels allocate beside their results.
  kWorkspace,
};

inline constexpr std::array kMemoryKinds = {
    MemoryKind::kParameters,     MemoryKind::kGradients,
    MemoryKind::kOptimizerState, MemoryKind::kActivations,
    MemoryKind::kOther,          MemoryKind::kWorkspace};

// Like "optimizer_state".
std::string_view NameOf(MemoryKind kind);

// The bytes in use on one device at one moment.
struct MemorySample {
  int64_t& operator[](MemoryKind kind) {
    return bytes[static_cast<size_t>(kind)];
  }
  int64_t operator[](MemoryKind kind) const {
    return bytes[static_cast<size_t>(kind)];
  }
  int64_t total() const;

  // Calls count from 1. The start is 0.
  int64_t call = 0;
  std::array<int64_t, kMemoryKinds.size()> bytes = {};
  // What the allocator holds, used or not. 0 unless it is simulated.
  int64_t reserved = 0;
};

// Storages of one kind that one operator made in one module.
struct Allocations {
  MemoryKind kind = MemoryKind::kOther;
  // Or the name of a workspace. Empty for what no call of the profile made.
  std::string op;
  std::string module;
  int64_t count = 0;
  int64_t bytes = 0;
};

// Storages that differ only by the numbers in their modules' paths. `module` is
// then like "model.layers.0-31.mlp".
struct LiveTensors : Allocations {
  // Like "bfloat16[8, 4096]".
  std::string shape;
  // Like "train.py:12". Empty outside Python.
  std::string source;
};

// The first request that a GPU could not meet.
struct Shortage {
  int64_t call = 0;
  std::string op;
  std::string module;
  std::string source;
  int64_t requested_bytes = 0;
  // What tensors held before it.
  int64_t allocated_bytes = 0;
};

struct DeviceMemory {
  c10::Device device = c10::kCPU;
  MemorySample peak;
  // The call that reached the peak.
  std::string peak_op;
  std::string peak_module;
  // Largest first.
  std::vector<Allocations> at_peak;
  // The peak with no estimate in it, which may lie at another call.
  int64_t peak_tensor_bytes = 0;
  // At the end.
  MemorySample live;
  // A sample for each call. In a long run, the highest of each stretch.
  std::vector<MemorySample> timeline;
  // What `at_peak` holds, in more detail. Largest first.
  std::vector<LiveTensors> tensors_at_peak = {};

  // The rest is for a GPU whose model is known. What a process can use of it:
  int64_t capacity_bytes = 0;
  // Past a shortage, this is what the job would need.
  int64_t peak_reserved_bytes = 0;
  std::optional<Shortage> shortage = {};
  // What the context and NCCL hold, beside the allocator.
  int64_t outside_bytes = 0;
};

// All calls of one kind, such as "all_reduce".
struct Collective {
  std::string name;
  int64_t calls = 0;
  int64_t bytes = 0;
  // Of the largest group.
  int64_t ranks = 0;
};

// The work up to an optimizer's step, since the one before.
struct TrainingStep {
  int64_t last_call = 0;
  double flops = 0;
  // When the GPU ends it, from the start of the profile.
  double end_seconds = 0;
};

struct OperatorCost {
  // Like "aten::mm".
  std::string op;
  int64_t forward_calls = 0;
  int64_t backward_calls = 0;
  // Exact up to 2^53.
  double forward_flops = 0;
  double backward_flops = 0;
  // Those whose arithmetic is not counted.
  int64_t calls_without_formula = 0;
};

// The kernels of one operator or module, in a step.
struct TimeShare {
  std::string name;
  double seconds = 0;
  double calls = 0;
  // These count with the least time that the data sheet allows.
  double calls_without_estimate = 0;
};

// The mean of the latest steps after the first, without those that take far
// longer. With no such step it is the first, or else all the work.
struct StepTime {
  // Both are empty if no work reached a GPU.
  std::string gpu;
  std::string calibrated_on;
  // With communication, and waits for the other stages of a pipeline.
  double seconds = 0;
  double kernel_seconds = 0;
  // What the FLOPs would take at the data sheet's rates.
  double arithmetic_seconds = 0;
  // Of all collectives, hidden or not.
  double communication_seconds = 0;
  double bubble_seconds = 0;
  double launches = 0;
  // The costliest first.
  std::vector<TimeShare> operators = {};
  std::vector<TimeShare> modules = {};
  // Of the longest step that the mean leaves out, or else 0.
  double unusual_seconds = 0;
};

// A change with which a job would fit.
struct Advice {
  // Like "Use expandable segments".
  std::string change;
  // Of the peak that tensors take, or else of what the allocator reserves.
  int64_t saved_bytes = 0;
  // The sentences with its figures.
  std::string text;
};

struct ProfileReport {
  // With no index, the device of that type with the highest peak. Null for a
  // device that held nothing.
  const DeviceMemory* memory(c10::Device device) const;
  int64_t peak_bytes(c10::Device device) const;
  double forward_flops() const;
  double backward_flops() const;
  double flops() const { return forward_flops() + backward_flops(); }
  // These two need a `gpu`, and throw c10::Error without one.
  int64_t peak_reserved_bytes(c10::Device device) const;
  bool fits() const;
  // Whether memory ran out, or would. If not, and it does not fit, it has
  // doubts.
  bool runs_out() const;
  // At most three, and none unless memory ran out.
  std::vector<Advice> advice() const;

  std::string ToText() const;
  // The verdict, what holds the memory and the first notes, on one screen.
  std::string ToSummary() const;
  // See docs/reference/formats.md.
  std::string ToJson() const;
  // One page that needs no other file.
  std::string ToHtml() const;

  std::vector<DeviceMemory> devices;
  // Most FLOPs first.
  std::vector<OperatorCost> operators;
  // Sentences on what was bounded or left out.
  std::vector<std::string> notes;
  // The model that the mode's DeviceProfile names, if any. Its allocator was
  // simulated.
  std::string gpu = {};
  // Most bytes first.
  std::vector<Collective> collectives = {};
  std::vector<TrainingStep> steps = {};
  // How long the busiest GPU works in all, and the time with communication.
  double kernel_seconds = 0;
  double seconds = 0;
  StepTime step_time = {};
  // By the name of each module in a list, the bytes that a checkpoint would
  // keep.
  std::map<std::string, int64_t> layer_inputs = {};

  // The rest is for dry runs. Clauses that tell why it may not fit after all:
  std::vector<std::string> doubts = {};
  // A sentence on when memory would run out, if the run has stopped before.
  std::string forecast = {};
  // More sentences of the verdict, such as on how far the job ran.
  std::vector<std::string> remarks = {};
  // The peak of the process's own memory, which holds no fake tensor's data.
  int64_t process_bytes = 0;
};

}  // namespace faux

#endif  // FAUX_PROFILE_REPORT_PROFILE_REPORT_H_
