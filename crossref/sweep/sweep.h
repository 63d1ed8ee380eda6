// Audits operators in child processes, so that a kernel that crashes or hangs
// is a finding.

#ifndef FAUX_CROSSREF_SWEEP_SWEEP_H_
#define FAUX_CROSSREF_SWEEP_SWEEP_H_

#include <chrono>
#include <string>
#include <vector>

#include "crossref/audit.h"
#include "crossref/internal/call_parser.h"

namespace faux::internal {

struct Target {
  const Operator* op;
  // With none, one is guessed from the schema.
  std::vector<ParsedCall> examples;
};

struct SweepOptions {
  AuditOptions audit;
  // Of guessed examples.
  Device device = c10::kCPU;
  // For each call.
  std::chrono::duration<double> timeout{60};
};

struct OperatorResult {
  std::string op;
  Report report;
  // Findings that a file of expected failures lists.
  std::vector<Finding> expected;
  double seconds = 0;
};

// The process must not have started threads, or CUDA.
OperatorResult AuditInChild(const Target& target, const SweepOptions& options);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_SWEEP_SWEEP_H_
