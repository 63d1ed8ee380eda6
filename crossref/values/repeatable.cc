#include "crossref/values/repeatable.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <mutex>

#include "ATen/Context.h"
#include "base/check.h"
#include "c10/core/Allocator.h"
#include "fake/dispatch/mode.h"

namespace faux::internal {

namespace {

constexpr size_t kSlack = 1024;

class ZeroingAllocator final : public c10::Allocator {
 public:
  // Never destroyed, since storages remember their allocator.
  static ZeroingAllocator& Get() {
    static auto* const allocator = new ZeroingAllocator;
    return *allocator;
  }

  void Acquire(size_t most_bytes) {
    const std::scoped_lock lock(mutex_);
    most_bytes_ = most_bytes;
    if (users_++ > 0) return;
    inner_ = c10::GetAllocator(c10::kCPU);
    c10::SetAllocator(c10::kCPU, this);
  }

  void Release() {
    const std::scoped_lock lock(mutex_);
    if (--users_ == 0) c10::SetAllocator(c10::kCPU, inner_);
  }

  c10::DataPtr allocate(size_t count) override {
    FAUX_CHECK(count <= most_bytes_, "it asks for ", count,
               " bytes, which are too many to try");
    // A kernel that overruns its result a little then spares the heap.
    const size_t padded = count == 0 ? 0 : std::max(count, count + kSlack);
    c10::DataPtr data = inner_.load()->allocate(padded);
    if (padded > 0) std::memset(data.get(), 0, padded);
    return data;
  }
  c10::DeleterFnPtr raw_deleter() const override {
    return inner_.load()->raw_deleter();
  }
  void copy_data(void* to, const void* from, size_t count) const override {
    default_copy_data(to, from, count);
  }

 private:
  std::mutex mutex_;
  int users_ = 0;
  std::atomic<size_t> most_bytes_ = 0;
  std::atomic<c10::Allocator*> inner_ = nullptr;
};

at::Tensor StateOf(at::Generator& generator) {
  const RealScope real;
  const std::scoped_lock lock(generator.mutex());
  return generator.get_state();
}

}  // namespace

SavedRandomState::SavedRandomState(c10::Device device) {
  const auto save = [&](c10::Device each) {
    at::Generator generator = at::globalContext().defaultGenerator(each);
    states_.emplace_back(generator, StateOf(generator));
  };
  save(c10::kCPU);
  if (device.is_cuda()) save(device);
}

void SavedRandomState::Restore() {
  const RealScope real;
  for (auto& [generator, state] : states_) {
    const std::scoped_lock lock(generator.mutex());
    generator.set_state(state);
  }
}

bool SavedRandomState::Advanced() {
  const RealScope real;
  return std::ranges::any_of(states_, [](auto& saved) {
    return !StateOf(saved.first).equal(saved.second);
  });
}

ZeroedAllocations::ZeroedAllocations(size_t most_bytes) {
  ZeroingAllocator::Get().Acquire(most_bytes);
}

ZeroedAllocations::~ZeroedAllocations() { ZeroingAllocator::Get().Release(); }

}  // namespace faux::internal
