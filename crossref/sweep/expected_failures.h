// A strict list of known findings. A line is `OP FIELD: REASON`.

#ifndef FAUX_CROSSREF_SWEEP_EXPECTED_FAILURES_H_
#define FAUX_CROSSREF_SWEEP_EXPECTED_FAILURES_H_

#include <string>
#include <vector>

#include "crossref/sweep/sweep.h"

namespace faux::internal {

class ExpectedFailures {
 public:
  // Throws c10::ValueError for a line with no reason, or whose operator is not
  // among the targets.
  void Read(const std::string& path, const std::vector<Target>& targets);

  // Sets listed findings aside, and adds one for each listed that is gone.
  void Apply(OperatorResult& result) const;

 private:
  struct Entry {
    std::string op;
    std::string field;
    // Like "known.txt:3".
    std::string place;
  };

  std::vector<Entry> entries_;
};

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_SWEEP_EXPECTED_FAILURES_H_
