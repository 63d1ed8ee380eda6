// Derives an operator's fake kernel from experiments on its real one.

#ifndef FAUX_CROSSREF_AUDIT_DERIVE_DERIVE_H_
#define FAUX_CROSSREF_AUDIT_DERIVE_DERIVE_H_

#include <functional>
#include <string>
#include <vector>

#include "crossref/audit/variations/trial.h"
#include "crossref/report.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {

inline constexpr double kDerivationSeconds = 60;

struct Derivation {
  bool ok() const { return !python.empty(); }

  std::string op;
  // The evidence, or the reason for the refusal.
  std::string report;
  std::string python = {};
  // Empty too if a size depends on values, which a Meta kernel cannot say.
  std::string cpp = {};
};

// Throws c10::ValueError for examples that it cannot take. `poll` may throw.
Derivation Derive(const Operator& op, const std::vector<Stack>& examples,
                  double seconds, const std::function<void()>& poll = {});

// By its schema and the dispatcher's table.
bool LacksFakeKernel(const Operator& op);

// Throws c10::ValueError if there is a file that WriteKernels has not written.
void CheckIsOwnModule(const std::string& path);
// One Python module with those that are ok, and a comment on each other one.
void WriteKernels(const std::string& path,
                  const std::vector<Derivation>& derivations);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_DERIVE_DERIVE_H_
