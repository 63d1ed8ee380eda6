#include "crossref/audit/process/supervisor.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace faux::internal {

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using enum Ending::Kind;

constexpr int kMostCheapRestarts = 200;
constexpr int kMostCostlyRestarts = 6;
constexpr int kMostExpectedCrashes = 1000;
constexpr int kMostHangs = 2;
// Beyond ten times the slowest step. Such a hang is only a warning.
constexpr double kSecondsOfDoubtfulStep = 4;
// A new process may have much to import, and the audit to prepare.
constexpr double kSecondsOutsideSteps = 300;

// Nothing if the child finished the audit.
std::optional<Ending> RunChild(const Launcher& launcher, Journal& journal,
                               double timeout,
                               const std::function<void()>& poll) {
  Journal::Shared& shared = journal.shared();
  shared.begun = shared.ended = 0;
  shared.running = Journal::kNoStep;
  const ProcessId child = launcher.start(journal);
  absl::Cleanup end_child = [&] { KillAndReap(child); };
  int64_t beats = -1;
  Clock::time_point last_beat = Clock::now();
  double slowest = 0;
  for (int pause = 1; !shared.finished; pause = std::min(pause + 1, 8)) {
    if (poll) poll();
    if (const std::optional<Death> death = DeathOf(child)) {
      std::move(end_child).Cancel();
      if (shared.finished) return std::nullopt;
      if (death->interrupted) throw AuditInterrupted();
      return {{kCrash, death->text}};
    }
    if (const int64_t now = shared.begun + shared.ended;
        std::exchange(beats, now) != now) {
      if (now > 1)
        slowest = std::max(slowest, Seconds(Clock::now() - last_beat).count());
      last_beat = Clock::now();
    }
    double limit = timeout;
    if (shared.running == Journal::kNoStep) {
      limit = std::max(timeout, kSecondsOutsideSteps);
    } else if (shared.is_doubtful && launcher.cheap) {
      limit =
          std::min(timeout, std::ceil(kSecondsOfDoubtfulStep + 10 * slowest));
    }
    if (Clock::now() - last_beat > Seconds(limit))
      return {{kHang, absl::StrCat("was still running after ", limit, " s")}};
    std::this_thread::sleep_for(std::chrono::milliseconds(pause));
  }
  if (launcher.stays) std::move(end_child).Cancel();
  return std::nullopt;
}

}  // namespace

Ending Supervise(const Launcher& launcher, double timeout,
                 const std::function<void()>& poll) {
  Journal journal;
  Journal::Shared& shared = journal.shared();
  int restarts_left = launcher.cheap ? kMostCheapRestarts : kMostCostlyRestarts;
  int hangs_left = kMostHangs;
  // The work's own limit of time then ends it.
  if (launcher.expects_crashes)
    restarts_left = hangs_left = kMostExpectedCrashes;
  // A crash that has yet to happen again, in a process that ran nothing else.
  std::optional<std::pair<uint64_t, Ending>> doubted;
  for (bool first = true;; first = false) {
    const std::optional<Ending> death =
        RunChild(launcher, journal, timeout, poll);
    journal.Load();
    const uint64_t step = shared.running;
    if (doubted && (!death || doubted->first != step))
      journal.Record(Journal::kStrayCrash, doubted->second);
    const bool was_doubted = std::exchange(doubted, std::nullopt).has_value();
    if (!death) {
      Ending whole = journal.Find(Journal::kWholeAudit).value();
      if (!was_doubted || !whole.done()) return whole;
      // The report was written before the stray crash was known as one.
      shared.finished = false;
      continue;
    }
    if (shared.begun == 0 && (first || shared.winding_up || !launcher.cheap)) {
      return {first ? kCannotRunHere : kOtherError,
              "the process of the audit " + death->text};
    }
    if (step == Journal::kNoStep) {
      journal.Record(Journal::kStrayCrash, *death);
    } else if (journal.Find(step)) {
      // The child has said why it gave up.
    } else if (launcher.cheap && !launcher.expects_crashes &&
               death->kind == kCrash && shared.ended > 0) {
      doubted = {step, *death};
    } else {
      journal.Record(step, *death);
    }
    // Only that of a doubtful call ends early.
    if (death->kind == kHang)
      hangs_left = shared.is_doubtful ? hangs_left - 1 : 0;
    --restarts_left;
    shared.winding_up = (restarts_left <= 0 && !doubted) || restarts_left < 0 ||
                        hangs_left <= 0;
  }
}

}  // namespace faux::internal
