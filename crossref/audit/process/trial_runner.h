// Everything in an audit that runs a kernel is a step of its journal, so that a
// crash or a hang is laid at the right call.

#ifndef FAUX_CROSSREF_AUDIT_PROCESS_TRIAL_RUNNER_H_
#define FAUX_CROSSREF_AUDIT_PROCESS_TRIAL_RUNNER_H_

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "crossref/audit/process/journal.h"
#include "crossref/audit/variations/trial.h"

namespace faux::internal {

class TrialRunner {
 public:
  // `poll` is called before each step. A `supervised` process may end itself.
  TrialRunner(Journal& journal, std::function<void()> poll, bool supervised)
      : journal_(journal), poll_(std::move(poll)), supervised_(supervised) {}

  // `what` tells it from the trial's other steps.
  Ending Run(std::string_view what, const Trial& trial,
             absl::FunctionRef<std::string()> run);

  // The real kernel alone. The text is its error, or empty if it returns.
  Ending Rehearse(const Trial& trial);

  bool Accepts(const Trial& trial) {
    const Ending ending = Rehearse(trial);
    return ending.done() && ending.text.empty();
  }

  // Makes later trials on a GPU try risky values on the CPU first, if the
  // example works there.
  void LearnWhetherCpuHelps(const Trial& example);

 private:
  bool CpuRefuses(const Trial& trial);
  void WaitForGpu(Device device);

  Journal& journal_;
  const std::function<void()> poll_;
  const bool supervised_;
  int assertions_ = 0;
  bool cpu_helps_ = false;
};

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_PROCESS_TRIAL_RUNNER_H_
