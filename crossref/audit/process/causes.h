// Runs the steps of an audit, groups their findings by cause, and works each
// new one up into a small reproducer.

#ifndef FAUX_CROSSREF_AUDIT_PROCESS_CAUSES_H_
#define FAUX_CROSSREF_AUDIT_PROCESS_CAUSES_H_

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "crossref/audit/checks/checks.h"
#include "crossref/audit/process/trial_runner.h"

namespace faux::internal {

class Causes {
 public:
  Causes(AuditContext& context, TrialRunner& runner)
      : context_(context), runner_(runner) {}

  // Like TrialRunner::Rehearse, and a crash or a hang becomes a finding.
  std::optional<std::string> Rehearse(const Trial& trial);

  // False if the check did not run to its end.
  bool Collect(const Trial& trial, Check check);

  void Skip(const Operator& op, std::string reason) {
    AddSkipped(report_, {op.name(), std::move(reason), 1});
  }
  void Note(const Operator& op, std::string text) {
    AddNote(report_, {op.name(), std::move(text)});
  }

  // A crash that did not happen again when its step ran alone.
  void AddStrayCrash(const Trial& example, const Ending& ending);

  const Report& report() const { return report_; }
  // The crashes and hangs that are no errors.
  int odd_deaths() const { return odd_deaths_; }

 private:
  void AddDeath(Trial trial, const Ending& ending, Phase phase);
  void Add(const Trial& trial, Check check, Finding finding);
  void Count(const Trial& trial, size_t index);

  // Its finding with this cause, if the trial has one.
  std::optional<Finding> Recur(const Trial& trial, Check check,
                               const std::string& cause);
  // Null if it is no fault.
  std::optional<Finding> Investigate(Trial trial, Check check, Finding finding);
  Finding WithReproducers(Finding finding, const Trial& trial,
                          bool vary = false) const;

  AuditContext& context_;
  TrialRunner& runner_;
  Report report_;
  int odd_deaths_ = 0;
  // The index of each cause's finding; none for a cause that is no fault.
  std::map<std::string, std::optional<size_t>> known_;
};

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_PROCESS_CAUSES_H_
