// Audits an operator on all of its examples.

#ifndef FAUX_CROSSREF_AUDIT_SUITE_SWEEP_H_
#define FAUX_CROSSREF_AUDIT_SUITE_SWEEP_H_

#include <string>
#include <vector>

#include "crossref/audit/process/auditor.h"
#include "crossref/audit/report/report_json.h"
#include "crossref/internal/call_parser.h"

namespace faux::internal {

struct Target {
  const Operator* op;
  // With none, one is guessed from the schema.
  std::vector<ParsedCall> examples;
};

// The pins of `setup` are as PinsFor takes them. `device` is that of a guess.
Report AuditTarget(const Target& target, AuditSetup setup, Device device);

// The operator's arguments among `pins`, each of which is ARG or OP:ARG.
std::vector<std::string> PinsFor(const Operator& op,
                                 const std::vector<std::string>& pins);

// For an audit that could not take place.
Report FailedAudit(const std::string& op, const char* field,
                   std::string expected, std::string actual);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_SUITE_SWEEP_H_
