// Applies the formulas of operators' records to boxed calls.

#ifndef FAUX_PROFILE_RECORDER_CALL_COST_H_
#define FAUX_PROFILE_RECORDER_CALL_COST_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "fake/tensor/stack.h"
#include "meta_kernels/core/operator_facts.h"
#include "profile/timeline/size_estimator.h"

namespace faux::internal {

class Operator;

struct CallCost {
  // Empty with no formula.
  std::optional<double> flops;
  // These are zero unless the call is on CUDA.
  int64_t temporary_bytes = 0;
  BlasWorkspaces workspaces;
  c10::Device device = c10::kCPU;
};

// Then its parts have the cost.
bool Decomposes(const Operator& op);

// For a kernel in Python, before it returns: the FLOPs of its call, besides
// those of the calls that it has made.
void GiveFlops(const Operator& op, std::optional<double> flops);

class CostModel {
 public:
  explicit CostModel(const Operator& op);

  CallCost Of(Values arguments, Values results, SizeEstimator& estimate) const;

 private:
  const Operator& op_;
  bool does_no_arithmetic_ = false;
  Formula flops_ = nullptr;
  Formula temporaries_ = nullptr;
  BlasWorkspaces (*workspaces_)(const FinishedCall&) = nullptr;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_RECORDER_CALL_COST_H_
