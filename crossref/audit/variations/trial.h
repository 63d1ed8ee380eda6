// One variation of an audit's example, and how it runs.

#ifndef FAUX_CROSSREF_AUDIT_VARIATIONS_TRIAL_H_
#define FAUX_CROSSREF_AUDIT_VARIATIONS_TRIAL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "c10/core/GradMode.h"
#include "crossref/audit.h"
#include "crossref/internal/literals.h"
#include "crossref/values/run.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {

// How sure it is that a program would make a call.
enum class Doubt : uint8_t {
  kNone,
  // The real kernel may accept it only because it checks nothing. So a wrong
  // answer counts, and a crash does not.
  kGuessed,
  // Nothing that it shows is an error.
  kOdd,
};

// What the real kernel can show, so that an odd call is only a guessed one.
enum class Proof : uint8_t {
  kNone,
  // A result gains or loses the dimensions that the inputs do.
  kBatches,
  // A size of 1 gives the values that its expansion does.
  kBroadcasts,
};

struct Trial {
  const Operator& op() const { return *call.op; }

  ParsedCall call;
  // Like "channels-last" or "size 3 -> 0".
  std::string name = "the example";
  bool autocast = false;
  bool no_grad = false;
  // The real kernel need not implement what such a trial asks for.
  bool other_dtype = false;
  // Of the trials that try out one dtype each.
  std::optional<Dtype> uniform_dtype;
  // A backward formula may have been written for the example's sizes alone.
  bool other_sizes = false;
  // A GPU may assert on such values, which ends its use by the process.
  bool other_values = false;
  // The slower checks run on a few trials only.
  bool thorough = false;
  // It is large, so only the fake kernel is checked.
  bool light = false;
  Doubt doubt = Doubt::kNone;
  Proof proof = Proof::kNone;
};

// Whether it stands for an autograd.Function, whose name follows the prefix.
inline constexpr std::string_view kFunctionPrefix = "autograd_function::";
inline bool IsFunction(const Operator& op) {
  return op.name().starts_with(kFunctionPrefix);
}

// The metadata and values of the arguments. Missing ones take their defaults.
ParsedCall Capture(const Operator& op, Values arguments);

// T stands for float32.
ParsedCall ParseExample(std::string_view text, Device device = c10::kCPU);

// Throws c10::ValueError for a name that is no argument's.
void Pin(ParsedCall& call, const AuditOptions& options);

// Not in a fork of a process that has used it.
bool CanUseGpu(Device device);

// The device argument, or else that of the first tensor but CPU scalars.
Device DeviceOf(const ParsedCall& call);

// For each of TensorsOf(call), the position of its argument.
std::vector<size_t> PositionsOf(const ParsedCall& call);

// Whether the call has a tensor that cannot be varied, such as a sparse one.
bool HasOpaqueTensor(const ParsedCall& call);

// New real arguments. Equal literals over one storage become one tensor.
Stack Materialize(const ParsedCall& call);

// Lets autograd write to those that require gradients, and gives the leaves.
std::vector<at::Tensor> PrepareLeaves(const Operator& op, Stack& arguments);

// Autocast and grad mode as the trial has them.
class TrialScope {
 public:
  explicit TrialScope(const Trial& trial)
      : TrialScope(DeviceOf(trial.call), trial.autocast, !trial.no_grad) {}
  TrialScope(Device device, bool autocast, bool grad);
  TrialScope(const TrialScope&) = delete;
  TrialScope& operator=(const TrialScope&) = delete;
  ~TrialScope();

 private:
  const c10::DeviceType device_;
  const bool outer_autocast_;
  const c10::AutoGradMode grad_mode_;
};

// The real kernel, with no gradients asked for.
Run RunPlainly(ParsedCall call);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_VARIATIONS_TRIAL_H_
