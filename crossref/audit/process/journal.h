// What an audit has done so far, in memory that outlives the process doing it.
// An audit that starts again after a crash takes each earlier step's result
// from here, and learns which step it must not run.

#ifndef FAUX_CROSSREF_AUDIT_PROCESS_JOURNAL_H_
#define FAUX_CROSSREF_AUDIT_PROCESS_JOURNAL_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "base/system.h"
#include "crossref/audit/checks/evidence.h"

namespace faux::internal {

struct Ending {
  enum class Kind : uint8_t {
    kDone,
    kCrash,
    kHang,
    // A GPU's way to refuse values, which ends its use by the process.
    kAssertion,
    // There had been too many crashes or hangs.
    kNotRun,
    // These end a whole audit.
    kValueError,
    kOtherError,
    kCannotRunHere,
  };

  bool done() const { return kind == Kind::kDone; }

  Kind kind = Kind::kDone;
  // The result, or what happened.
  std::string text;
};

class Journal {
 public:
  // The keys that are no step's.
  static constexpr uint64_t kNoStep = 0;
  static constexpr uint64_t kWholeAudit = 1;
  static constexpr uint64_t kStrayCrash = 2;
  static constexpr uint64_t kRequest = 3;

  struct Shared {
    // They count the steps that the present process has begun and ended.
    std::atomic<int64_t> begun;
    std::atomic<int64_t> ended;
    std::atomic<uint64_t> running;
    std::atomic<bool> finished;
    // The running step's call may be invalid, and so never end.
    std::atomic<bool> is_doubtful;
    // No new step is to run.
    bool winding_up;
    Evidence evidence;
  };

  Journal() : file_(sizeof(Shared)) {}
  // The journal whose path() that is, from another process.
  explicit Journal(const std::string& path) : file_(path, sizeof(Shared)) {}

  std::string path() const { return file_.path(); }
  Shared& shared() { return *static_cast<Shared*>(file_.head()); }

  // How the step of this name ended in an earlier process, or else what `run`
  // returns. Steps may nest.
  Ending Step(std::string_view name, absl::FunctionRef<std::string()> run);

  // Record shows in Find only after the next Load.
  void Record(uint64_t key, const Ending& ending);
  void Load();
  std::optional<Ending> Find(uint64_t key) const;

  void Finish(const Ending& ending);

 private:
  SharedFile file_;
  int64_t loaded_ = sizeof(Shared);
  std::map<uint64_t, Ending> known_;
};

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_PROCESS_JOURNAL_H_
