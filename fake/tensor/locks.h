// The locks of what threads share. None stays taken in the child of a fork, as
// when a data loader starts its workers while another thread computes.

#ifndef FAUX_FAKE_TENSOR_LOCKS_H_
#define FAUX_FAKE_TENSOR_LOCKS_H_

#include <atomic>
#include <cstdint>
#include <mutex>

#include "absl/functional/function_ref.h"

namespace faux::internal {

// The lock of the language that hosts the engine, which is Python's GIL.
// Without a host, both functions only run `work`.
struct HostLock {
  using Runner = void (*)(absl::FunctionRef<void()> work);

  static HostLock& Get();

  // These work whether or not the thread has the lock.
  Runner holding;
  Runner releasing;
};

// A fork waits until no other thread holds one of these. It excludes no one
// else.
struct ForkDelay {
  static void lock();
  static void unlock();
};

class Mutex {
 public:
  void lock() {
    ForkDelay::lock();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    ForkDelay::unlock();
  }

 private:
  std::mutex mutex_;
};

// For an owner that runs operators, and so may take it again or call the host.
// A thread that waits for it lets go of the host's lock.
class YieldingMutex {
 public:
  void lock();
  void unlock();

 private:
  std::recursive_mutex mutex_;
};

// Held for a few instructions, where a mutex would cost a tenth of a call.
class SpinLock {
 public:
  void lock();
  void unlock() { taken_in_.store(0, std::memory_order_release); }

 private:
  // The generation of the process that holds it, or 0.
  std::atomic<uint8_t> taken_in_ = 0;
};

}  // namespace faux::internal

#endif  // FAUX_FAKE_TENSOR_LOCKS_H_
