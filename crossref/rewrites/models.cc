#include "crossref/rewrites/models.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/check.h"
#include "crossref/rewrites/compare_callables.h"
#include "crossref/values/altered_copies.h"
#include "fake/tensor/call_text.h"

namespace faux::internal {

namespace {

std::string DescribeInputs(Values inputs) {
  constexpr size_t kMostShown = 8;
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(inputs.size(), kMostShown); ++i) {
    parts.push_back(DescribeValue(inputs[i]));
  }
  if (inputs.size() > kMostShown) parts.emplace_back("...");
  return absl::StrCat("model(", absl::StrJoin(parts, ", "), ")");
}

}  // namespace

Report CompareModels(Callable reference, Callable candidate,
                     const std::vector<at::Tensor>& inputs,
                     const std::vector<std::string>& names,
                     const ModelOptions& options) {
  const Dtype low = options.low_precision.value_or(kHalf);
  FAUX_CHECK_VALUE(kFloating.has(low),
                   "low_precision must be a floating-point dtype, not ",
                   DtypeName(low));
  Callee callee("model");
  callee.input_names = names;
  Report report;
  const auto compare = [&](const Stack& arguments,
                           std::optional<Tolerance> tolerance) {
    Verdict verdict = CompareCallables(
        callee, reference, candidate, arguments,
        {.metadata = {.check_strides = options.check_strides,
                      .check_aliasing = options.check_aliasing},
         .tolerance = tolerance,
         .gradients = options.check_gradients});
    for (Finding& finding : verdict.findings) {
      finding.check = "model";
      finding.call = DescribeInputs(arguments);
    }
    AddToReport(callee, std::move(verdict), report);
  };
  const Stack arguments(inputs.begin(), inputs.end());
  compare(arguments, options.tolerance);
  if (options.low_precision)
    compare(CastCopies(nullptr, arguments, low), std::nullopt);
  return report;
}

}  // namespace faux::internal
