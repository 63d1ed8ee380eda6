// Groups an audit's findings by cause, and works each new one up into a small
// reproducer.

#ifndef FAUX_CROSSREF_AUDIT_CAUSES_H_
#define FAUX_CROSSREF_AUDIT_CAUSES_H_

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "crossref/audit/checks.h"

namespace faux::internal {

inline constexpr const char* kWouldNotSurvive =
    "a kernel would not survive the call";

class Causes {
 public:
  // `admits` says whether a trial is safe to run.
  Causes(AuditContext& context, std::function<bool(const Trial&)> admits)
      : context_(context), admits_(std::move(admits)) {}

  void Collect(const Trial& trial, Check check);

  void Skip(const Operator& op, std::string reason) {
    AddSkipped(report_, {op.name(), std::move(reason), 1});
  }
  void Note(const Operator& op, std::string text) {
    AddNote(report_, {op.name(), std::move(text)});
  }

  const Report& report() const { return report_; }

 private:
  Report Run(const Trial& trial, Check check);
  // Its finding with this cause, if the trial has one.
  std::optional<Finding> Recur(const Trial& trial, Check check,
                               const std::string& cause);
  // Null if it is no fault.
  std::optional<Finding> Investigate(Trial trial, Check check, Finding finding);

  AuditContext& context_;
  const std::function<bool(const Trial&)> admits_;
  Report report_;
  // The index of each cause's finding; none for a cause that is no fault.
  std::map<std::string, std::optional<size_t>> known_;
};

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_CAUSES_H_
