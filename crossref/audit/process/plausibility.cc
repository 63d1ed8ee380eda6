#include "crossref/audit/process/plausibility.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "crossref/audit/variations/edits.h"
#include "crossref/values/compare_values.h"

namespace faux::internal {
namespace {

bool Batches(const Trial& trial, const ParsedCall& example) {
  const std::vector<at::Tensor> before = TensorsIn(RunPlainly(example).results);
  const std::vector<at::Tensor> after =
      TensorsIn(RunPlainly(trial.call).results);
  for (size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
    if (before[i].dim() != after[i].dim()) return true;
  }
  return false;
}

bool Broadcasts(const Trial& trial, const ParsedCall& example) {
  ParsedCall expanded = trial.call;
  const std::vector<const TensorLiteral*> wide = TensorsOf(example);
  for (size_t i = 0; i < wide.size(); ++i) {
    TensorMeta& meta = TensorsOf(expanded)[i]->meta;
    for (int64_t dim = 0; dim < meta.dim(); ++dim) {
      if (meta.sizes[dim] == wide[i]->meta.sizes[dim]) continue;
      meta.sizes[dim] = wide[i]->meta.sizes[dim];
      meta.strides[dim] = 0;
    }
  }
  const Run narrow = RunPlainly(trial.call);
  const Run whole = RunPlainly(expanded);
  const auto same_sizes = [](const at::Tensor& a, const at::Tensor& b) {
    return a.sizes() == b.sizes();
  };
  return !whole.raised() && !TensorsIn(whole.results).empty() &&
         std::ranges::equal(TensorsIn(narrow.results), TensorsIn(whole.results),
                            same_sizes) &&
         CompareValues(trial.op(), whole, narrow).empty();
}

// Nobody writes a check that raises one of these.
bool IsSlip(std::string_view ending) {
  return std::ranges::any_of(
      std::initializer_list<const char*>{"TypeError", "AttributeError",
                                         "NameError", "UnboundLocalError",
                                         "ZeroDivisionError"},
      [&](const char* type) {
        return ending.starts_with(std::string("raised ") + type);
      });
}

// No compiler relies on these.
bool IsHarmless(const Finding& finding) {
  const bool is_convention =
      (finding.check == "out" || finding.check == "forms") &&
      finding.field != "values" && finding.field != "sizes";
  return AcceptsInvalid(finding) || finding.field == "storage_bytes" ||
         is_convention || finding.check == "device" ||
         finding.phase == Phase::kForwardAd ||
         finding.fake == "always has its own storage";
}

// Bytes mostly pack numbers, in the one order in which a kernel has written
// them.
bool ScattersBytes(const Trial& trial) {
  if (trial.name == Trial().name || trial.name.starts_with("channels-last"))
    return false;
  return std::ranges::any_of(TensorsOf(trial.call),
                             [](const TensorLiteral* tensor) {
                               return tensor->meta.dtype == c10::kByte &&
                                      !tensor->meta.is_contiguous();
                             });
}

bool Hurts(const Finding& finding, const Trial& trial,
           const AuditOptions& options) {
  const bool is_claimed =
      std::ranges::count(options.claimed_dtypes, trial.uniform_dtype) > 0;
  const Doubt doubt = is_claimed ? Doubt::kNone : trial.doubt;
  if (!IsError(finding) || IsHarmless(finding) || doubt == Doubt::kOdd)
    return false;
  if (finding.check == "layout" && ScattersBytes(trial)) return false;
  if (finding.field == "hang" && trial.light) return false;
  if (finding.field == "crash" || finding.field == "hang")
    return doubt == Doubt::kNone;
  if (finding.field != "error" || is_claimed) return true;
  // A kernel may refuse on purpose what its author never meant to support.
  const bool is_other_call =
      doubt != Doubt::kNone || trial.other_dtype || trial.other_sizes;
  return !is_other_call || (finding.check == "fake" && IsSlip(finding.fake));
}

}  // namespace

bool IsProven(const Trial& trial, const ParsedCall& example) {
  return trial.proof == Proof::kBatches ? Batches(trial, example)
                                        : Broadcasts(trial, example);
}

Severity SeverityOf(const Finding& finding, const Trial& trial,
                    const AuditOptions& options) {
  return options.strict || Hurts(finding, trial, options) ? Severity::kError
                                                          : Severity::kWarning;
}

}  // namespace faux::internal
