// What a check found, and what it could not check.
//
//   if (!mode.report().ok()) std::cerr << mode.report();

#ifndef FAUX_CROSSREF_REPORT_H_
#define FAUX_CROSSREF_REPORT_H_

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace faux {

enum class Phase : uint8_t { kForward, kBackward, kForwardAd };

enum class Severity : uint8_t {
  // A user will be hurt: a wrong answer, a crash or a broken compile, on a call
  // that the real kernel accepts and that a program would plausibly make.
  kError,
  // It fails nothing.
  kWarning,
};

// One way in which a call differed from what it is checked against.
// docs/audits/auditing.md lists the checks and their fields.
struct Finding {
  // Like "aten::add.Tensor".
  std::string op;
  // The operator with its inputs, in the notation of docs/reference/formats.md.
  std::string call;
  Phase phase = Phase::kForward;
  // Like "output 0", "input self" (after the call), or "call".
  std::string subject;
  // Like "strides", "dtype", "aliasing" or "error".
  std::string field;
  // What the real kernel or the reference gave, or what a contract expects.
  std::string real;
  // What the thing being checked gave.
  std::string fake;
  // "fake" for a fake kernel against the real one, or such as "schema".
  std::string check = "fake";

  // An audit fills in the rest. It reports each cause once, with the number of
  // calls and the variations of the example that showed it.
  int64_t count = 1;
  std::vector<std::string> variations;
  // Statements to paste into a test, which fail while the fault is there.
  std::string cpp_reproducer;
  std::string python_reproducer;
  Severity severity = Severity::kError;
  // For an error in a fake kernel: one that was derived from the real kernel.
  std::string suggested_fix;
};

// Calls of one operator that went unchecked for one reason.
struct Skipped {
  std::string op;
  std::string reason;
  int64_t count = 0;
};

// Worth knowing, but no failure.
struct Note {
  std::string op;
  std::string text;
};

struct Report {
  // Whether no finding is an error.
  bool ok() const;
  // The sum of the counts in `skipped`.
  int64_t unchecked() const;

  std::vector<Finding> findings;
  std::vector<Skipped> skipped;
  // How many calls were compared.
  int64_t checked = 0;
  std::vector<Note> notes;
  // Of an audit: its operator, and how long it took.
  std::string op;
  double seconds = 0;
};

std::ostream& operator<<(std::ostream& out, const Finding& finding);
std::ostream& operator<<(std::ostream& out, const Report& report);

namespace internal {

const char* PhaseName(Phase phase);

// All of a report but its findings.
std::ostream& PrintSummary(std::ostream& out, const Report& report);

// These merge with an equal entry.
void AddSkipped(Report& report, const Skipped& skipped);
void AddNote(Report& report, const Note& note);
// All of `part` but its findings.
void AddSummary(Report& report, const Report& part);

// Whether the real kernel raised, and the fake side did not.
bool AcceptsInvalid(const Finding& finding);

inline bool IsError(const Finding& finding) {
  return finding.severity == Severity::kError;
}

// What tells it from an operator's other findings in the same field, such as
// "fake, output 0".
std::string PlaceOf(const Finding& finding);
// Equal for the findings that have one cause.
std::string CauseOf(const Finding& finding);

// An error in full, or a warning in one line. Neither ends its last line.
std::ostream& PrintBySeverity(std::ostream& out, const Finding& finding);

// 0 for a wrong answer, and more for what matters less. Warnings come last.
int RankOf(const Finding& finding);
inline constexpr int kLastRank = 3;

// Adds the audit of another example. Equal causes merge, and the findings stay
// in the order of their ranks.
void AddAudit(Report& report, Report part);

}  // namespace internal

}  // namespace faux

#endif  // FAUX_CROSSREF_REPORT_H_
