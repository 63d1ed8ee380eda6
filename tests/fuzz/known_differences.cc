#include "tests/fuzz/known_differences.h"

#include <cstddef>
#include <fstream>
#include <iostream>
#include <map>

#include "base/check.h"

namespace faux::internal {

KnownDifferences::KnownDifferences(const std::string& path) {
  std::ifstream file(path);
  FAUX_CHECK_VALUE(file.is_open(), "cannot read ", path);
  std::string reason;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("  ")) {
      const std::string text = line.substr(2);
      entries_.push_back({reason, text, std::regex(text)});
    } else if (!line.empty() && !line.starts_with('#')) {
      reason = line;
    }
  }
  FAUX_CHECK_VALUE(entries_.size() <= Counts().size(), path, " has over ",
                   Counts().size(), " patterns");
}

bool KnownDifferences::Count(const Finding& finding, Counts& counts) const {
  const bool is_real = finding.real.starts_with("raised");
  const std::string text = c10::str(
      is_real ? "real " : "fake ", finding.op.substr(finding.op.find("::") + 2),
      " ", is_real ? finding.real : finding.fake, " in ", finding.call);
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (std::regex_search(text, entries_[i].pattern,
                          std::regex_constants::match_continuous)) {
      ++counts[i];
      return true;
    }
  }
  return false;
}

void KnownDifferences::PrintCounts(const Counts& counts) const {
  std::map<std::string, int64_t> by_reason;
  for (size_t i = 0; i < entries_.size(); ++i) {
    by_reason[entries_[i].reason] += counts[i];
  }
  for (const auto& [reason, count] : by_reason) {
    std::cout << count << " known: " << reason << "\n";
  }
}

std::vector<std::string> KnownDifferences::Unseen(const Counts& counts) const {
  std::vector<std::string> unseen;
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (counts[i] == 0) unseen.push_back(entries_[i].text);
  }
  return unseen;
}

}  // namespace faux::internal
