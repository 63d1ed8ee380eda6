#include "crossref/audit/process/request_text.h"

#include <string>
#include <utility>

#include "base/check.h"
#include "crossref/audit/report/reproducer.h"
#include "crossref/audit/variations/trial.h"
#include "nlohmann/json.hpp"

namespace faux {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AuditOptions, subject, seed, vary, contracts,
                                   claimed_dtypes, gradients, pin, pin_values,
                                   accepts_invalid_is_note, strict)

namespace internal {

std::string RequestText(const ParsedCall& call, const AuditOptions& options) {
  FAUX_CHECK(!options.reference && !HasOpaqueTensor(call),
             "a reference function or a sparse tensor cannot be sent to a new "
             "process");
  return nlohmann::json::array({TextOf(call, /*values=*/true), options}).dump();
}

std::pair<ParsedCall, AuditOptions> ReadRequest(const std::string& text) {
  const auto [line, options] =
      nlohmann::json::parse(text).get<std::pair<std::string, AuditOptions>>();
  ParsedCall call = ParseExample(line);
  Pin(call, options);
  return {std::move(call), options};
}

}  // namespace internal

}  // namespace faux
