#include "fake/values/budget.h"

#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>
#include <utility>

#include "base/check.h"
#include "base/system.h"
#include "c10/core/CPUAllocator.h"
#include "fake/tensor/locks.h"

namespace faux::internal {
namespace {

class Account {
 public:
  bool TryTake(size_t bytes) {
    size_t used = used_;
    do {
      if (bytes > kBudgetBytes / 2 - used) return false;
    } while (!used_.compare_exchange_weak(used, used + bytes));
    return true;
  }
  void GiveBack(size_t bytes) {
    used_ -= bytes;
    // glibc seldom reuses a freed block for an aligned one, and would keep it.
    if (freed_.fetch_add(bytes) + bytes < kBudgetBytes / 8) return;
    freed_ = 0;
    ReturnFreeMemory();
  }

 private:
  std::atomic<size_t> freed_ = 0;
  std::atomic<size_t> used_ = 0;
};

constinit Account kept;
constinit Account temporary;
// Of this thread's innermost MeteredKernels.
constinit thread_local size_t* metered_bytes = nullptr;

[[noreturn]] void ThrowOverBudget(const char* what) {
  ThrowDataDependent({what, ", since known values have a budget of ",
                      kBudgetBytes >> 20, " MiB in the process"});
}

// Those that may give way, from the one that was used longest ago.
struct Queue {
  static Queue& Get() {
    static auto* const queue = new Queue;
    return *queue;
  }

  Mutex mutex;
  std::list<KeptBytes*> items;
};

struct Block {
  explicit Block(size_t count)
      : charge(count + sizeof(c10::StorageImpl) + sizeof(Block)),
        data(c10::GetDefaultCPUAllocator()->allocate(count)) {}

  Charge charge;
  c10::DataPtr data;
};

// The CPU's allocator while some thread computes values. It hands out the
// default one's blocks as they are, so it cannot see them end.
class MeteringAllocator final : public c10::Allocator {
 public:
  // Never destroyed, since storages remember their allocator.
  static MeteringAllocator& Get() {
    static auto* const allocator = new MeteringAllocator;
    return *allocator;
  }

  void Acquire() {
    const std::scoped_lock lock(mutex_);
    ++users_;
    if (c10::GetCPUAllocator() == inner_) c10::SetCPUAllocator(this);
  }
  void Release() {
    const std::scoped_lock lock(mutex_);
    if (--users_ == 0 && c10::GetCPUAllocator() == this)
      c10::SetCPUAllocator(inner_);
  }

  c10::DataPtr allocate(size_t count) override {
    if (metered_bytes != nullptr) {
      if (!temporary.TryTake(count))
        ThrowOverBudget("the values take too much memory to compute");
      *metered_bytes += count;
    }
    return inner_->allocate(count);
  }
  c10::DeleterFnPtr raw_deleter() const override {
    return inner_->raw_deleter();
  }
  void copy_data(void* to, const void* from, size_t count) const override {
    inner_->copy_data(to, from, count);
  }

 private:
  c10::Allocator* const inner_ = c10::GetDefaultCPUAllocator();
  Mutex mutex_;
  int users_ = 0;
};

}  // namespace

Charge::Charge(size_t bytes) : bytes_(bytes) {
  while (!kept.TryTake(bytes)) {
    if (!KeptBytes::ForgetOldest())
      ThrowOverBudget("there is no room for the values");
  }
}

Charge::~Charge() { kept.GiveBack(bytes_); }

c10::Storage CopyOfBytes(const void* data, size_t count) {
  auto block = std::make_unique<Block>(count);
  void* const copy = block->data.get();
  if (count > 0 && data != nullptr) std::memcpy(copy, data, count);
  if (count > 0 && data == nullptr) std::memset(copy, 0, count);
  const auto destroy = [](void* own) { delete static_cast<Block*>(own); };
  return {c10::Storage::use_byte_size_t(), count,
          c10::DataPtr(copy, block.release(), destroy, c10::kCPU)};
}

KeptBytes::KeptBytes(c10::Storage bytes)
    : tiny_(bytes.nbytes() <= kTinyBytes), bytes_(std::move(bytes)) {
  if (tiny_) return;
  Queue& queue = Queue::Get();
  const std::scoped_lock lock(queue.mutex);
  place_ = queue.items.insert(queue.items.end(), this);
}

KeptBytes::~KeptBytes() {
  if (tiny_) return;
  Queue& queue = Queue::Get();
  const std::scoped_lock lock(queue.mutex);
  if (bytes_) queue.items.erase(place_);
}

bool KeptBytes::ForgetOldest() {
  Queue& queue = Queue::Get();
  const std::scoped_lock lock(queue.mutex);
  if (queue.items.empty()) return false;
  queue.items.front()->bytes_ = c10::Storage();
  queue.items.pop_front();
  return true;
}

c10::Storage KeptBytes::Find() {
  if (tiny_) return bytes_;
  Queue& queue = Queue::Get();
  const std::scoped_lock lock(queue.mutex);
  if (bytes_) queue.items.splice(queue.items.end(), queue.items, place_);
  return bytes_;
}

c10::Storage KeptBytes::Get() {
  c10::Storage bytes = Find();
  if (!bytes) ThrowOverBudget("the values were forgotten");
  return bytes;
}

c10::Storage KeptBytes::Take() {
  if (!tiny_) {
    Queue& queue = Queue::Get();
    const std::scoped_lock lock(queue.mutex);
    if (bytes_ && bytes_.unique()) {
      queue.items.erase(place_);
      return std::exchange(bytes_, c10::Storage());
    }
  }
  const c10::Storage shared = Get();
  return CopyOfBytes(shared.data(), shared.nbytes());
}

MeteredKernels::MeteredKernels()
    : outer_(std::exchange(metered_bytes, &allocated_)) {
  MeteringAllocator::Get().Acquire();
}

MeteredKernels::~MeteredKernels() {
  MeteringAllocator::Get().Release();
  metered_bytes = outer_;
  temporary.GiveBack(allocated_);
}

}  // namespace faux::internal
