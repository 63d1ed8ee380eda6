#include "meta_kernels/core/dynamic_size.h"

#include <optional>
#include <utility>

#include "meta_kernels/core/check.h"

namespace faux::internal {
namespace {

thread_local StandInSizes* stand_ins = nullptr;

}  // namespace

Size DynamicSize(Size low, std::optional<Size> high) {
  FAUX_CHECK_VALUE(low >= 0 && high.value_or(low) >= low,
                   "no size lies between ", low, " and ", high.value_or(low));
  if (stand_ins == nullptr) {
    ThrowDataDependent(
        {"a result's size depends on values, which a fake tensor does not "
         "have"});
  }
  stand_ins->used_ = true;
  // Sizes 0 and 1 take special paths, so they come last.
  const Size most = Max(low, 2) + 1;
  const Size first = Min(most, high.value_or(most));
  return stand_ins->choice_ == StandInSizes::Choice::kFirst
             ? first
             : Max(low, first - 1);
}

StandInSizes::StandInSizes(Choice choice)
    : outer_(std::exchange(stand_ins, this)), choice_(choice) {}

StandInSizes::~StandInSizes() { stand_ins = outer_; }

}  // namespace faux::internal
