#ifndef FAUX_PROFILE_TIMELINE_SIZE_ESTIMATOR_H_
#define FAUX_PROFILE_TIMELINE_SIZE_ESTIMATOR_H_

#include <cstdint>

#include "c10/core/SymInt.h"

namespace faux::internal {

// Turns sizes into numbers, with no guard, and remembers how.
class SizeEstimator {
 public:
  // A symbol's hint, or else its upper bound, or else 0.
  int64_t operator()(const c10::SymInt& size);

  bool used_hint() const { return used_hint_; }
  bool used_bound() const { return used_bound_; }
  bool found_no_bound() const { return found_no_bound_; }

 private:
  bool used_hint_ = false;
  bool used_bound_ = false;
  bool found_no_bound_ = false;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_TIMELINE_SIZE_ESTIMATOR_H_
