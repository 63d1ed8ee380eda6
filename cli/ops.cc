#include <iostream>
#include <map>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "cli/commands.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {

int ListOperators(const std::string& text) {
  std::map<std::string_view, int> counts;
  for (const Operator* op : AllOperators()) {
    const std::string_view status = StatusOf(op->plan());
    if (!op->name().starts_with("aten::") ||
        !(absl::StrContains(op->name(), text) || status == text)) {
      continue;
    }
    ++counts[status];
    std::cout << absl::StrFormat("%-64s %s\n", op->name(), status);
  }
  for (const auto& [status, count] : counts) {
    std::cerr << count << " " << status << "\n";
  }
  return 0;
}

}  // namespace faux::internal
