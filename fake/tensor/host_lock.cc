#include "fake/tensor/host_lock.h"

namespace faux::internal {

HostLock& HostLock::Get() {
  constexpr Runner kRun = [](absl::FunctionRef<void()> work) { work(); };
  static constinit HostLock lock = {kRun, kRun};
  return lock;
}

void YieldingMutex::lock() {
  if (!mutex_.try_lock()) HostLock::Get().releasing([&] { mutex_.lock(); });
}

}  // namespace faux::internal
