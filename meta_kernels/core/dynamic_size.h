// Sizes that depend on values.
//
//   return Empty({DynamicSize(0, self.numel())}, self.options());

#ifndef FAUX_META_KERNELS_CORE_DYNAMIC_SIZE_H_
#define FAUX_META_KERNELS_CORE_DYNAMIC_SIZE_H_

#include <cstdint>
#include <optional>

#include "meta_kernels/core/size.h"

namespace faux::internal {

// Raises DataDependentError, unless this thread has StandInSizes.
Size DynamicSize(Size low, std::optional<Size> high);

// While it lives, DynamicSize answers with a number within its bounds. The two
// choices give different numbers, so what they agree on does not depend on
// values.
class StandInSizes {
 public:
  enum class Choice : uint8_t { kFirst, kSecond };

  explicit StandInSizes(Choice choice);
  StandInSizes(const StandInSizes&) = delete;
  StandInSizes& operator=(const StandInSizes&) = delete;
  ~StandInSizes();

  bool used() const { return used_; }

 private:
  friend Size DynamicSize(Size low, std::optional<Size> high);

  StandInSizes* const outer_;
  const Choice choice_;
  bool used_ = false;
};

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_CORE_DYNAMIC_SIZE_H_
