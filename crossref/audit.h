// Checks an operator on many variations of one example: its fake kernel against
// the real one, and the real one against its contracts.
//
//   const faux::Report report = faux::Audit("mylib::scale", {x, 2.0});
//   if (!report.ok()) std::cerr << report;

#ifndef FAUX_CROSSREF_AUDIT_H_
#define FAUX_CROSSREF_AUDIT_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ATen/core/ivalue.h"
#include "crossref/crossref_mode.h"  // IWYU pragma: export
#include "crossref/report.h"         // IWYU pragma: export

namespace faux {

// Where the kernels run.
enum class Isolation : uint8_t {
  // In a fork, or for a GPU in a new process.
  kAuto,
  // In a new process, for kernels whose own threads do not survive a fork.
  kSpawn,
  // In this process, as under a debugger. A crash ends it.
  kNone,
};

struct AuditOptions {
  Subject subject = Subject::kRules;
  // Chooses the values and the combinations of variations.
  uint64_t seed = 0;
  // If off, only the example itself runs.
  bool vary = true;
  // If off, only the fake kernel is checked, and nothing is compiled.
  bool contracts = true;
  // If given, just these must work in place of the example's dtype.
  std::vector<c10::ScalarType> claimed_dtypes;
  // If off, gradients are not set beside finite differences.
  bool gradients = true;
  // Gives the operator's results from its arguments, with operators that have
  // derivatives. Values and gradients are then checked against it.
  std::function<std::vector<c10::IValue>(const std::vector<c10::IValue>&)>
      reference;
  // The names of arguments that no variation changes.
  std::vector<std::string> pin;
  // Of those that keep their values and sizes, in any layout and precision.
  std::vector<std::string> pin_values;
  // Makes it a note that the fake kernel accepts what the real one rejects.
  bool accepts_invalid_is_note = false;
  Isolation isolation = Isolation::kAuto;
  // A call that takes longer has hung.
  double timeout_seconds = 60;
  // Passes what kernels print to standard error.
  bool show_output = false;
  // Makes each warning an error.
  bool strict = false;
};

// `op` is like "mylib::name" or "aten::add.Tensor", and `example` holds its
// arguments in order; those with defaults may be left off the end. The example
// and the random streams stay as they are. Throws c10::Error if the example
// does not fit the operator, or if both kernels refuse it. A kernel that
// crashes or hangs is a finding.
Report Audit(std::string_view op, const std::vector<c10::IValue>& example,
             const AuditOptions& options = {});

// The same for a call in the notation of docs/reference/formats.md, such as
// "mylib::scale(float32[2, 3], 2.0)".
Report AuditCall(std::string_view call, const AuditOptions& options = {});

namespace internal {

// In a process that an audit has spawned, does that audit and exits.
void ServeAuditIfAsked();

}  // namespace internal

}  // namespace faux

#endif  // FAUX_CROSSREF_AUDIT_H_
