// Sizes that depend on values.
//
//   return Empty({DynamicSize(0, self.numel())}, self.options());

#ifndef FAUX_META_KERNELS_CORE_DYNAMIC_SIZE_H_
#define FAUX_META_KERNELS_CORE_DYNAMIC_SIZE_H_

#include <cstdint>
#include <optional>

#include "meta_kernels/core/size.h"
#include "meta_kernels/core/tensor_meta.h"

namespace faux::internal {

// A stand-in, or else a new symbol. With neither it raises DataDependentError.
// `counted` is the input whose nonzero elements the size counts, if any, so
// that two calls with one mask agree.
Size DynamicSize(Size low, std::optional<Size> high,
                 const TensorMeta* counted = nullptr);

// `make` gets the mask's origin, and returns nothing if there are no symbols.
void SetUnknownSizeMaker(std::optional<Size> (*make)(Size low,
                                                     std::optional<Size> high,
                                                     const void* mask));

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
  friend Size DynamicSize(Size low, std::optional<Size> high,
                          const TensorMeta* counted);

  StandInSizes* const outer_;
  const Choice choice_;
  bool used_ = false;
};

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_CORE_DYNAMIC_SIZE_H_
