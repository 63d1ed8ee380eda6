#include "fake/tensor/locks.h"

#include <chrono>
#include <thread>

#include "base/system.h"

namespace faux::internal {
namespace {

// One more than that of the process which forked this one.
constinit uint8_t generation = 1;
constinit std::atomic<bool> is_forking = false;
// The threads that delay a fork.
constinit std::atomic<int> holders = 0;
constinit thread_local int held_here = 0;

void WaitUntil(absl::FunctionRef<bool()> holds) {
  if (holds()) return;
  HostLock::Get().releasing([&] {
    while (!holds()) std::this_thread::yield();
  });
}

int OwnHolders() { return held_here > 0 ? 1 : 0; }

void BeforeFork() {
  is_forking = true;
  // A holder might need another lock that the host takes to fork.
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  WaitUntil([&] {
    return holders == OwnHolders() || std::chrono::steady_clock::now() > limit;
  });
}

void InParent() { is_forking = false; }

void InChild() {
  generation = generation % 255 + 1;
  holders = OwnHolders();
  is_forking = false;
}

[[gnu::constructor]] void WatchForks() {
  AroundForks(BeforeFork, InParent, InChild);
}

}  // namespace

HostLock& HostLock::Get() {
  constexpr Runner kRun = [](absl::FunctionRef<void()> work) { work(); };
  static constinit HostLock lock = {kRun, kRun};
  return lock;
}

void ForkDelay::lock() {
  if (held_here++ > 0) return;
  for (++holders; is_forking; ++holders) {
    --holders;
    WaitUntil([] { return !is_forking; });
  }
}

void ForkDelay::unlock() {
  if (--held_here == 0) --holders;
}

void YieldingMutex::lock() {
  ForkDelay::lock();
  if (!mutex_.try_lock()) HostLock::Get().releasing([&] { mutex_.lock(); });
}

void YieldingMutex::unlock() {
  mutex_.unlock();
  ForkDelay::unlock();
}

void SpinLock::lock() {
  while (taken_in_.exchange(generation, std::memory_order_acquire) ==
         generation)
    std::this_thread::yield();
}

}  // namespace faux::internal
