#include "fake/values/outside_memory.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "ATen/ops/empty.h"
#include "absl/functional/function_ref.h"
#include "fake/tensor/locks.h"
#include "fake/values/recipe.h"

namespace faux::internal {

// The memory of arrays. Two fake storages may stand for one array, and then
// neither sees the other's writes.
class OutsideMemory::Registry {
 public:
  static Registry& Get() {
    static auto* const registry = new Registry;
    return *registry;
  }

  void Add(OutsideMemory& outside) {
    const std::scoped_lock lock(mutex_);
    longest_ = std::max(longest_, outside.nbytes_);
    outside.place_ = places_.emplace(
        reinterpret_cast<uintptr_t>(outside.held_.data()), &outside);
    if (notable_ > 0) {
      ForEachOverlap(outside, [&](const OutsideMemory& other) {
        outside.writable_ |= other.writable_;
        if (other.diverged_) outside.lost_ = true;
      });
    }
    if (outside.writable_) ++notable_;
  }

  void Diverge(OutsideMemory& outside) {
    const std::scoped_lock lock(mutex_);
    if (outside.diverged_.exchange(true)) return;
    if (!outside.writable_) ++notable_;
    ForEachOverlap(outside, [](OutsideMemory& other) { other.lost_ = true; });
  }

  void Remove(const OutsideMemory& outside, Places::iterator place) {
    const std::scoped_lock lock(mutex_);
    if (outside.writable_ || outside.diverged_) --notable_;
    places_.erase(place);
  }

 private:
  void ForEachOverlap(const OutsideMemory& outside,
                      absl::FunctionRef<void(OutsideMemory&)> visit) {
    const auto begin = reinterpret_cast<uintptr_t>(outside.held_.data());
    for (auto each = places_.lower_bound(begin - std::min(begin, longest_));
         each != places_.end() && each->first < begin + outside.nbytes_;
         ++each) {
      const auto [start, other] = *each;
      if (other != &outside && start + other->nbytes_ > begin) visit(*other);
    }
  }

  Mutex mutex_;
  Places places_;
  size_t longest_ = 0;
  // How many are writable or have diverged.
  size_t notable_ = 0;
};

std::shared_ptr<OutsideMemory> OutsideMemory::OfTensor(const at::Tensor& real) {
  auto outside = std::make_shared<OutsideMemory>();
  outside->watched_ = real.storage().getWeakStorageImpl();
  outside->nbytes_ = real.storage().nbytes();
  outside->version_ = real.unsafeGetTensorImpl()->version_counter();
  if (outside->version_.enabled())
    outside->seen_version_ = outside->version_.current_version();
  return outside;
}

std::shared_ptr<OutsideMemory> OutsideMemory::OfBorrowed(c10::Storage memory) {
  auto outside = std::make_shared<OutsideMemory>();
  outside->nbytes_ = memory.nbytes();
  outside->held_ = std::move(memory);
  Registry::Get().Add(*outside);
  return outside;
}

std::shared_ptr<OutsideMemory> OutsideMemory::OfLent(c10::Storage memory) {
  auto outside = std::make_shared<OutsideMemory>();
  outside->nbytes_ = memory.nbytes();
  outside->held_ = std::move(memory);
  outside->lent_ = outside->writable_ = true;
  Registry::Get().Add(*outside);
  return outside;
}

std::shared_ptr<OutsideMemory> OutsideMemory::Lost() {
  auto outside = std::make_shared<OutsideMemory>();
  outside->lost_ = true;
  return outside;
}

OutsideMemory::~OutsideMemory() {
  if (place_) Registry::Get().Remove(*this, *place_);
}

OutsideMemory::Sight OutsideMemory::Look() {
  if (lost_) return {.lost = true};
  if (!watched_) {
    const bool ended = lent_ && held_.unique();
    return {.memory = held_, .ended = ended};
  }
  const c10::Storage real(watched_->lock());
  const uint32_t version = version_.enabled() ? version_.current_version() : 0;
  if (!real) return {.lost = version != seen_version_, .ended = true};
  if (real.nbytes() != nbytes_) return {.lost = lost_ = true};
  seen_version_ = version;
  return {.memory = OnCpu(real)};
}

void OutsideMemory::Diverge() {
  if (diverged_) return;
  if (place_) return Registry::Get().Diverge(*this);
  diverged_ = true;
}

c10::Storage OnCpu(const c10::Storage& real) {
  if (real.device().is_cpu()) return real;
  const UnseenRealCalls unseen;
  return at::empty({0}, at::device(real.device()).dtype(c10::kByte))
      .set_(real)
      .cpu()
      .storage();
}

}  // namespace faux::internal
