#include "crossref/audit/process/isolation.h"

#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "base/check.h"
#include "crossref/audit/checks/checks.h"
#include "crossref/audit/process/children.h"
#include "crossref/audit/report/report_json.h"
#include "crossref/audit/variations/trial.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {

namespace {

using enum Ending::Kind;

Ending InNewProcess(const AuditSetup& setup, Launcher spawner) {
  struct Refusal {
    std::string reason;
  };
  spawner.start = [start = spawner.start](Journal& journal) {
    ProcessId child = 0;
    const Outcome outcome = Attempt([&] { child = start(journal); });
    if (outcome.raised()) throw Refusal{outcome.error_message};
    return child;
  };
  try {
    return Supervise(spawner, setup.options.timeout_seconds, setup.poll);
  } catch (const Refusal& refusal) {
    return {kCannotRunHere, refusal.reason};
  }
}

Ending InFork(const Example& example, const AuditSetup& setup) {
  const auto job = [&](Journal& journal) {
    ServeAudit(example, setup, journal);
  };
  return Supervise(Forking(*example.call.op, setup.options.show_output, job),
                   setup.options.timeout_seconds, setup.poll);
}

Report Isolated(const Example& example, const AuditSetup& setup,
                const std::optional<Launcher>& spawner) {
  Ending ending = {kCannotRunHere};
  const bool spawns = setup.options.isolation == Isolation::kSpawn;
  FAUX_CHECK_VALUE(spawner || !spawns,
                   "only Python and a test that includes crossref/matchers.h "
                   "can spawn a process for an audit");
  if (spawner && (spawns || example.device.is_cuda())) {
    ending = InNewProcess(setup, *spawner);
  } else {
    ending = InFork(example, setup);
  }
  if (ending.done()) return Unpacked(ending.text);
  FAUX_CHECK_VALUE(ending.kind != kValueError, ending.text);
  FAUX_CHECK(ending.kind == kCannotRunHere && !spawns, "the audit of ",
             example.call.op->name(), " failed: ", ending.text);
  Journal journal;
  Report report = AuditHere(example, setup, journal, /*supervised=*/false);
  AddSkipped(report, {example.call.op->name(),
                      "it ran in this process, which a crash would have "
                      "ended: " +
                          ending.text,
                      1});
  return report;
}

}  // namespace

Example GivenExample(ParsedCall call) {
  const Device device = DeviceOf(call);
  return {std::move(call), device};
}

Report RunAudit(const Example& example, const AuditSetup& given,
                const std::optional<Launcher>& spawner) {
  const auto start = std::chrono::steady_clock::now();
  FAUX_CHECK_VALUE(given.options.timeout_seconds > 0,
                   "the timeout must be above 0, not ",
                   given.options.timeout_seconds);
  AuditSetup setup = given;
  if (const auto imports = CurrentHost().imports)
    setup.imports += imports(*example.call.op);
  Report report;
  if (setup.options.isolation == Isolation::kNone) {
    Journal journal;
    report = AuditHere(example, setup, journal, /*supervised=*/false);
  } else {
    report = Isolated(example, setup, spawner);
  }
  report.op = example.call.op->name();
  report.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
          .count();
  return report;
}

void ServeAudit(const Example& example, const AuditSetup& setup,
                Journal& journal) {
  if (example.device.is_cuda() && !CanUseGpu(example.device)) {
    return journal.Finish(
        {kCannotRunHere, "a child process could not use the GPU"});
  }
  journal.Load();
  Report report;
  const Outcome outcome = Attempt([&] {
    report = AuditHere(example, setup, journal, /*supervised=*/true);
  });
  if (!outcome.raised()) return journal.Finish({kDone, Packed(report)});
  journal.Finish(
      {outcome.error_type == "ValueError" ? kValueError : kOtherError,
       outcome.error_message});
}

}  // namespace faux::internal
