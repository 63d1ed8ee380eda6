#include "crossref/audit.h"

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "crossref/audit/derive/suggestion.h"
#include "crossref/audit/process/children.h"
#include "crossref/audit/process/isolation.h"
#include "crossref/audit/process/request_text.h"
#include "crossref/audit/report/reproducer.h"
#include "crossref/audit/variations/trial.h"
#include "fake/dispatch/hook.h"

namespace faux {

namespace internal {

namespace {

// Whether this program comes by ServeAuditIfAsked when it starts.
bool can_respawn = false;

Report AuditParsed(ParsedCall call, const AuditOptions& options) {
  Pin(call, options);
  std::optional<Launcher> spawner;
  if (can_respawn) {
    spawner = {[&](Journal& journal) {
      return Respawning(RequestText(call, options), options.show_output)
          .start(journal);
    }};
  }
  return AuditAndSuggest(GivenExample(call), {.options = options}, spawner);
}

}  // namespace

void ServeAuditIfAsked() {
  can_respawn = true;
  const std::optional<Request> request = AskedOfThisProcess();
  if (!request) return;
  BecomeChild();
  Journal journal(request->journal_path);
  const Outcome outcome = Attempt([&] {
    auto [call, options] = ReadRequest(request->text);
    ServeAudit(GivenExample(std::move(call)), {.options = std::move(options)},
               journal);
  });
  if (outcome.raised())
    journal.Finish({Ending::Kind::kCannotRunHere, outcome.error_message});
  std::_Exit(0);
}

}  // namespace internal

Report Audit(std::string_view op, const std::vector<c10::IValue>& example,
             const AuditOptions& options) {
  return internal::AuditParsed(
      internal::Capture(internal::FindOperator(op), example), options);
}

Report AuditCall(std::string_view call, const AuditOptions& options) {
  return internal::AuditParsed(internal::ParseExample(call), options);
}

}  // namespace faux
