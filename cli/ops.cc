#include <iostream>
#include <map>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "cli/commands.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {

int ListOperators(const std::string& text) {
  constexpr std::string_view kFixesSizes = "fixes-sizes";
  std::map<std::string_view, int> counts;
  for (const Operator* op : AllOperators()) {
    const std::string_view status = StatusOf(op->plan());
    const bool fixes = FixesSizes(absl::StripPrefix(op->name(), "aten::"));
    if (!op->name().starts_with("aten::") ||
        !(absl::StrContains(op->name(), text) || status == text ||
          (fixes && text == kFixesSizes))) {
      continue;
    }
    ++counts[status];
    std::cout << absl::StrFormat("%-64s %s%s%s\n", op->name(), status,
                                 fixes ? " " : "", fixes ? kFixesSizes : "");
  }
  for (const auto& [status, count] : counts) {
    std::cerr << count << " " << status << "\n";
  }
  return 0;
}

}  // namespace faux::internal
