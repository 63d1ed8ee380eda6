// GoogleTest matchers for reports, audits and code under CrossRef.
//
//   EXPECT_THAT(faux::Audit("mylib::scale", {x, 2.0}), faux::IsClean());
//   EXPECT_THAT([&] { model(x).sum().backward(); }, faux::PassesCrossRef());

#ifndef FAUX_CROSSREF_MATCHERS_H_
#define FAUX_CROSSREF_MATCHERS_H_

#include <algorithm>
#include <string>
#include <utility>

#include "c10/util/StringUtil.h"
#include "crossref/audit.h"
#include "crossref/crossref_mode.h"
#include "crossref/report.h"
#include "gmock/gmock.h"

namespace faux {

// A report with no errors, in which something was checked.
MATCHER(IsClean, negation ? "has errors" : "is clean") {
  if (arg.checked == 0) *result_listener << "in which nothing was checked";
  return arg.ok() && arg.checked > 0;
}

// A report with a finding in `field`, such as "strides".
MATCHER_P(HasFinding, field, "") {
  return std::ranges::any_of(arg.findings, [&](const Finding& finding) {
    return finding.field == field;
  });
}

namespace internal {

// An audit on a GPU starts the test program again, and takes over here.
class AuditServer final : public testing::Environment {
  void SetUp() override { ServeAuditIfAsked(); }
};

inline const testing::Environment* const kAuditServer =
    testing::AddGlobalTestEnvironment(new AuditServer);

inline bool Explain(const Report& report,
                    testing::MatchResultListener* listener) {
  *listener << "whose report is:\n" << report;
  return report.ok() && report.checked > 0;
}

MATCHER_P(PassesAuditWith, options,
          negation ? "fails its audit" : "passes its audit") {
  return Explain(AuditCall(arg, options), result_listener);
}

MATCHER_P(PassesCrossRefWith, options,
          negation ? "fails under CrossRef" : "passes CrossRef") {
  const CrossRefMode mode(options);
  arg();
  return Explain(mode.report(), result_listener);
}

}  // namespace internal

// A call in the notation of docs/reference/formats.md whose audit is clean.
inline auto PassesAudit(AuditOptions options = {}) {
  return internal::PassesAuditWith(std::move(options));
}

// A function that runs under CrossRefMode with no finding.
inline auto PassesCrossRef(CrossRefOptions options = {}) {
  options.keep_going = true;
  return internal::PassesCrossRefWith(std::move(options));
}

}  // namespace faux

#endif  // FAUX_CROSSREF_MATCHERS_H_
