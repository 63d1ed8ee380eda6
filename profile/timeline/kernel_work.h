// What the time of a call on a GPU depends on.

#ifndef FAUX_PROFILE_TIMELINE_KERNEL_WORK_H_
#define FAUX_PROFILE_TIMELINE_KERNEL_WORK_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "fake/tensor/stack.h"
#include "meta_kernels/core/operator_facts.h"
#include "profile/timeline/size_estimator.h"

namespace faux::internal {

class Operator;

// The units of a GPU that do the arithmetic.
enum class Arithmetic : uint8_t {
  kHalf,
  kTf32,
  kFloat,
  kDouble,
  kByte,
  // Hopper and Blackwell run Ampere's instructions at a part of their rate.
  kOlderHalf
};

// Calls whose features lie close together run about as efficiently. Their
// meaning is a part of the format of calibrations.
using Features = std::array<float, 11>;

struct KernelWork {
  // Operators of one family can stand in for each other.
  std::string_view family;
  std::string_view op;
  c10::DeviceIndex device = 0;
  double flops = 0;
  Arithmetic arithmetic = Arithmetic::kFloat;
  double bytes = 0;
  // Parts that cannot overlap, as the time steps of an RNN.
  double rounds = 1;
  // Whether any kernel of its family is similar enough for an estimate.
  bool is_plain = false;
  // Whether the bytes go to the host, or come from it.
  bool is_transfer = false;
  Features features = {};
};

// What follows from an operator's schema and record alone.
class WorkModel {
 public:
  explicit WorkModel(const Operator& op);

  // Nothing if the call runs no kernel on a GPU.
  std::optional<KernelWork> Of(Values arguments, Values results, double flops,
                               SizeEstimator& estimate) const;
  // Whether the program stands still until the GPU has caught up.
  bool MakesHostWait(Values arguments) const;

 private:
  enum class Kind : uint8_t {
    kNoKernel,
    kOther,
    kCopy,
    kItem,
    kProduct,
    kConvolution,
    kAttention,
    kLaunch
  };

  const Operator& op_;
  Kind kind_ = Kind::kOther;
  std::string_view family_;
  bool reads_inputs_ = true;
  bool is_pointwise_ = false;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_TIMELINE_KERNEL_WORK_H_
