// The checks that an audit runs on a trial. Shrinking runs them again, so each
// depends on its trial alone.

#ifndef FAUX_CROSSREF_AUDIT_CHECKS_CHECKS_H_
#define FAUX_CROSSREF_AUDIT_CHECKS_CHECKS_H_

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "crossref/audit.h"
#include "crossref/audit/checks/evidence.h"
#include "crossref/audit/variations/trial.h"
#include "crossref/internal/compare.h"
#include "crossref/internal/fake_side.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {

// PyTorch's own tracers, which only Python has.
struct Compiler {
  // The operator under AOT autograd, with dynamic sizes.
  std::function<void(Stack&)> (*compiled)(const Operator& op);
  // Only the error of a call on symbols. The size `unbacked` has no hint.
  Outcome (*on_symbols)(const Operator& op, Values arguments,
                        std::optional<int64_t> unbacked);
};

struct AuditContext {
  AuditOptions options;
  std::shared_ptr<const FakeSide> side;
  // How many warnings there have been.
  std::function<int64_t()> count_warnings;
  Evidence& evidence;
  // See AuditSetup.
  std::string imports;
  // Null outside Python.
  const Compiler* compiler = nullptr;
  // The tensors that require gradients in the example itself, by their index.
  std::set<size_t> demanded_gradients;
};

struct Check {
  const char* name;
  Report (*run)(const Trial&, AuditContext&);
};

// The fake side against the real kernel, forward and backward.
Report CheckFake(const Trial& trial, AuditContext& context);

// Leaves one finding for each fault that a comparison of one call has shown.
void DropConsequences(std::vector<Finding>& findings);

// The bounds, identities and strides of the sizes that depend on values, for a
// call that has had the outcome `real`.
Verdict CompareUnknownSizes(const Operator& op, Values arguments,
                            const Outcome& real);

// The fake kernel on symbols, with hints and without.
Report CheckSymbols(const Trial& trial, AuditContext& context);

// The devices of the fake kernel's results, for inputs on a GPU.
Report CheckOnFakeGpu(const Trial& trial, AuditContext& context);

// Values and gradients after functionalization, against those of eager mode.
Report CheckCompiled(const Trial& trial, AuditContext& context);

// Aliasing, mutation, the inplace_view tag and the results' device.
Report CheckSchema(const Trial& trial, AuditContext& context);
// What the schema declares, but no trial has shown.
Report CheckEvidence(const Trial& trial, AuditContext& context);
Report CheckDynamicSizes(const Trial& trial, AuditContext& context);
Report CheckClaimedDtypes(const Trial& trial, AuditContext& context);

// The functional, in-place and out= forms.
Report CheckForms(const Trial& trial, AuditContext& context);

// Values and gradients, against those of contiguous, physical inputs.
Report CheckLayouts(const Trial& trial, AuditContext& context);

Report CheckCompliance(const Trial& trial, AuditContext& context);

// The backward pass against finite differences.
Report CheckGradients(const Trial& trial, AuditContext& context);

// In dtypes below float64, where only gross mistakes show.
Report CheckGradientsRoughly(const Trial& trial, const AuditContext& context);

// Values and gradients, against those of the user's function.
Report CheckReference(const Trial& trial, AuditContext& context);

// Whether the trial is in a dtype that nobody has said is to work.
inline bool IsUnclaimedDtype(const Trial& trial, const AuditOptions& options) {
  return trial.other_dtype &&
         std::ranges::count(options.claimed_dtypes, trial.uniform_dtype) == 0;
}

inline bool IsAten(const Operator& op) {
  return op.name().starts_with("aten::");
}

// Whether autograd takes it apart.
inline bool IsComposite(const Operator& op) {
  using enum c10::DispatchKey;
  return op.handle().hasKernelForDispatchKey(CompositeImplicitAutograd) &&
         !op.handle().hasKernelForDispatchKey(CPU);
}

// Whether a tensor has taken another storage, or another place in its own.
inline bool HasMoved(const TensorMeta& before, const TensorMeta& now) {
  return now.sizes != before.sizes || now.strides != before.strides ||
         now.offset != before.offset || now.storage.id != before.storage.id;
}

inline Finding Breach(const Operator& op, const char* check,
                      std::string subject, const char* field,
                      std::string expected, std::string actual) {
  return {.op = op.name(),
          .subject = std::move(subject),
          .field = field,
          .real = std::move(expected),
          .fake = std::move(actual),
          .check = check};
}

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_CHECKS_CHECKS_H_
