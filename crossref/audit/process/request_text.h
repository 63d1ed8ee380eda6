// An audit's example and options, on their way to a new process.

#ifndef FAUX_CROSSREF_AUDIT_PROCESS_REQUEST_TEXT_H_
#define FAUX_CROSSREF_AUDIT_PROCESS_REQUEST_TEXT_H_

#include <string>
#include <utility>

#include "crossref/audit.h"
#include "crossref/internal/call_parser.h"

namespace faux::internal {

// Throws c10::Error for what has no notation.
std::string RequestText(const ParsedCall& call, const AuditOptions& options);

std::pair<ParsedCall, AuditOptions> ReadRequest(const std::string& text);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_PROCESS_REQUEST_TEXT_H_
