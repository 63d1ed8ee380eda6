// Chooses the operators of a sweep, and their examples.

#ifndef FAUX_CROSSREF_AUDIT_SUITE_TARGETS_H_
#define FAUX_CROSSREF_AUDIT_SUITE_TARGETS_H_

#include <string>
#include <vector>

#include "crossref/audit/suite/sweep.h"

namespace faux::internal {

struct Sources {
  // Shared libraries, whose new operators are audited.
  std::vector<std::string> libraries;
  // Files with a call on each line. They bring in the other operators of their
  // namespaces too, but for ATen.
  std::vector<std::string> example_files;
  // Each ATen operator that has a Meta kernel of its own.
  bool aten = false;
  // Of the tensors that name none.
  Device device = c10::kCPU;
  // All of their operators are audited.
  std::vector<std::string> namespaces;
};

// In the order of their names. Throws c10::ValueError for what it cannot read.
std::vector<Target> FindTargets(const Sources& sources);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_SUITE_TARGETS_H_
