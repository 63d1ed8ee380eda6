// What a cross-reference found, and what it could not check.
//
//   if (!mode.report().ok()) std::cerr << mode.report();

#ifndef FAUX_CROSSREF_REPORT_H_
#define FAUX_CROSSREF_REPORT_H_

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace faux {

enum class Phase : uint8_t { kForward, kBackward };

// One way in which the fake kernel differed from the real one in one call.
struct Finding {
  // Like "aten::add.Tensor".
  std::string op;
  // The operator with its inputs, in the notation of docs/formats.md.
  std::string call;
  Phase phase = Phase::kForward;
  // Like "output 0", "input self" (after the call), or "call".
  std::string subject;
  // One of: error, outputs, kind, value, sizes, strides, offset, dtype, device,
  // conj, neg, requires_grad, aliasing, identity, storage_bytes.
  std::string field;
  std::string real;
  std::string fake;
};

// Calls of one operator that went unchecked for one reason.
struct Skipped {
  std::string op;
  std::string reason;
  int64_t count = 0;
};

struct Report {
  bool ok() const { return findings.empty(); }
  // The sum of the counts in `skipped`.
  int64_t unchecked() const;

  std::vector<Finding> findings;
  std::vector<Skipped> skipped;
  // How many calls were compared.
  int64_t checked = 0;
};

std::ostream& operator<<(std::ostream& out, const Finding& finding);
std::ostream& operator<<(std::ostream& out, const Report& report);

namespace internal {
// All of a report but its findings.
std::ostream& PrintSummary(std::ostream& out, const Report& report);
}  // namespace internal

}  // namespace faux

#endif  // FAUX_CROSSREF_REPORT_H_
