#include "crossref/audit/report/report_json.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "base/check.h"
#include "nlohmann/json.hpp"

namespace faux {

NLOHMANN_JSON_SERIALIZE_ENUM(Phase, {{Phase::kForward, "forward"},
                                     {Phase::kBackward, "backward"},
                                     {Phase::kForwardAd, "forward-mode AD"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Severity, {{Severity::kError, "error"},
                                        {Severity::kWarning, "warning"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, op, call, phase, check, subject,
                                   field, real, fake, count, variations,
                                   cpp_reproducer, python_reproducer, severity,
                                   suggested_fix)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Skipped, op, reason, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Note, op, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, op, seconds, checked, findings,
                                   skipped, notes)

}  // namespace faux

namespace faux::internal {

namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;
constexpr const char* kFormat = "faux-audit";
constexpr int kMostNesting = 16;

// In ASCII, so that no control character reaches a terminal.
std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

}  // namespace

bool AllClean(const SweepResults& results) {
  return std::ranges::all_of(
      results, [](const OperatorResult& result) { return result.report.ok(); });
}

std::string ToJson(const SweepResults& results) {
  Json operators = Json::array();
  for (const auto& [report, expected] : results) {
    Json& entry = operators.emplace_back(report);
    entry["ok"] = report.ok();
    entry["expected"] = expected;
  }
  const Json file = {{"format", kFormat},
                     {"version", kVersion},
                     {"ok", AllClean(results)},
                     {"operators", operators}};
  return Dump(file, 1) + "\n";
}

SweepResults FromJson(std::string_view text, std::string_view source) {
  try {
    const Json file =
        Json::parse(text, [&](int depth, Json::parse_event_t, Json&) {
          FAUX_CHECK_VALUE(depth <= kMostNesting, source,
                           " is not an audit's report: it nests too deeply");
          return true;
        });
    FAUX_CHECK_VALUE(file.is_object() && file.value("format", "") == kFormat,
                     source, " is not an audit's report: its format is not '",
                     kFormat, "'");
    FAUX_CHECK_VALUE(file.at("version") == kVersion, source,
                     " has format version ", file.at("version").dump(),
                     ", and this release reads version ", kVersion);
    SweepResults results;
    for (Json entry : file.at("operators").get_ref<const Json::array_t&>()) {
      OperatorResult& result = results.emplace_back();
      // Before findings had a severity, each was an error.
      for (const char* list : {"findings", "expected"}) {
        for (Json& finding : entry.at(list)) {
          finding.emplace("severity", "error");
          finding.emplace("suggested_fix", "");
        }
      }
      entry.get_to(result.report);
      entry.at("expected").get_to(result.expected);
    }
    return results;
  } catch (const Json::exception& error) {
    ThrowValueError(
        {source, " is not a whole report of an audit: ", error.what()});
  }
}

std::string Packed(const Report& report) { return Dump(report, -1); }

Report Unpacked(std::string_view text) {
  return Json::parse(text).get<Report>();
}

}  // namespace faux::internal
