// The invalid calls on which one side alone raises an error, each with its
// reason. differences.txt describes the file.

#ifndef FAUX_TESTS_FUZZ_KNOWN_DIFFERENCES_H_
#define FAUX_TESTS_FUZZ_KNOWN_DIFFERENCES_H_

#include <array>
#include <cstdint>
#include <regex>
#include <string>
#include <vector>

#include "crossref/report.h"

namespace faux::internal {

class KnownDifferences {
 public:
  // For each pattern. It has no pointers, so that processes can share it.
  using Counts = std::array<int64_t, 128>;

  KnownDifferences() = default;
  explicit KnownDifferences(const std::string& path);

  // Whether the difference is known.
  bool Count(const Finding& finding, Counts& counts) const;
  void PrintCounts(const Counts& counts) const;
  std::vector<std::string> Unseen(const Counts& counts) const;

 private:
  struct Entry {
    std::string reason;
    std::string text;
    std::regex pattern;
  };

  std::vector<Entry> entries_;
};

}  // namespace faux::internal

#endif  // FAUX_TESTS_FUZZ_KNOWN_DIFFERENCES_H_
