// The lock of the language that hosts the engine, which is Python's GIL.

#ifndef FAUX_FAKE_TENSOR_HOST_LOCK_H_
#define FAUX_FAKE_TENSOR_HOST_LOCK_H_

#include <mutex>

#include "absl/functional/function_ref.h"

namespace faux::internal {

// Without a host, both functions only run `work`.
struct HostLock {
  using Runner = void (*)(absl::FunctionRef<void()> work);

  static HostLock& Get();

  // These work whether or not the thread has the lock.
  Runner holding;
  Runner releasing;
};

// For code that may call the host while it is locked. A thread that waits for
// it lets go of the host's lock, which the owner may need.
class YieldingMutex {
 public:
  void lock();
  void unlock() { mutex_.unlock(); }

 private:
  std::recursive_mutex mutex_;
};

}  // namespace faux::internal

#endif  // FAUX_FAKE_TENSOR_HOST_LOCK_H_
