#include "meta_kernels/core/dynamic_size.h"

#include <atomic>
#include <optional>
#include <utility>

#include "meta_kernels/core/check.h"

namespace faux::internal {
namespace {

thread_local StandInSizes* stand_ins = nullptr;

using Maker = std::optional<Size> (*)(Size, std::optional<Size>, const void*);
std::atomic<Maker> make_unknown = nullptr;

Size UnknownSize(Size low, std::optional<Size> high, const void* mask) {
  const Maker make = make_unknown.load();
  if (const auto size = make ? make(low, high, mask) : std::nullopt)
    return *size;
  ThrowDataDependent(
      {"a result's size depends on values, which a fake tensor does not have. "
       "Give the mode a size_hint, or symbols"});
}

}  // namespace

void SetUnknownSizeMaker(Maker make) { make_unknown = make; }

Size DynamicSize(Size low, std::optional<Size> high,
                 const TensorMeta* counted) {
  FAUX_CHECK_VALUE(low >= 0 && high.value_or(low) >= low,
                   "no size lies between ", low, " and ", high.value_or(low));
  if (stand_ins == nullptr) {
    return UnknownSize(low, high, counted ? counted->origin : nullptr);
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
