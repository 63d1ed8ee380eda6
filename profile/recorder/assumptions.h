// An answerer that assumes something tells profiles so through this.

#ifndef FAUX_PROFILE_RECORDER_ASSUMPTIONS_H_
#define FAUX_PROFILE_RECORDER_ASSUMPTIONS_H_

#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "fake/dispatch/features.h"

namespace faux::internal {

// Each profile of its mode has these among its notes.
class AssumingAnswerer : public Answerer {
 public:
  std::set<std::string> assumptions() const {
    const std::scoped_lock lock(mutex_);
    return assumptions_;
  }

 protected:
  void Assume(std::string text) const {
    const std::scoped_lock lock(mutex_);
    assumptions_.insert(std::move(text));
  }

 private:
  mutable std::mutex mutex_;
  mutable std::set<std::string> assumptions_;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_RECORDER_ASSUMPTIONS_H_
