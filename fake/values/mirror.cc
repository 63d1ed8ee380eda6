#include "fake/values/mirror.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "ATen/ops/empty.h"
#include "absl/functional/function_ref.h"
#include "fake/tensor/locks.h"
#include "fake/values/recipe.h"

namespace faux::internal {

// The mirrors of arrays. Two fake storages may stand for one array, and then
// neither sees the other's writes.
class Mirror::Registry {
 public:
  static Registry& Get() {
    static auto* const registry = new Registry;
    return *registry;
  }

  void Add(Mirror& mirror) {
    const std::scoped_lock lock(mutex_);
    longest_ = std::max(longest_, mirror.nbytes_);
    mirror.place_ = places_.emplace(
        reinterpret_cast<uintptr_t>(mirror.held_.data()), &mirror);
    if (notable_ > 0) {
      ForEachOverlap(mirror, [&](const Mirror& other) {
        mirror.writable_ |= other.writable_;
        if (other.diverged_) mirror.lost_ = true;
      });
    }
    if (mirror.writable_) ++notable_;
  }

  void Diverge(Mirror& mirror) {
    const std::scoped_lock lock(mutex_);
    if (mirror.diverged_.exchange(true)) return;
    if (!mirror.writable_) ++notable_;
    ForEachOverlap(mirror, [](Mirror& other) { other.lost_ = true; });
  }

  void Remove(const Mirror& mirror, Places::iterator place) {
    const std::scoped_lock lock(mutex_);
    if (mirror.writable_ || mirror.diverged_) --notable_;
    places_.erase(place);
  }

 private:
  void ForEachOverlap(const Mirror& mirror,
                      absl::FunctionRef<void(Mirror&)> visit) {
    const auto begin = reinterpret_cast<uintptr_t>(mirror.held_.data());
    for (auto each = places_.lower_bound(begin - std::min(begin, longest_));
         each != places_.end() && each->first < begin + mirror.nbytes_;
         ++each) {
      const auto [start, other] = *each;
      if (other != &mirror && start + other->nbytes_ > begin) visit(*other);
    }
  }

  Mutex mutex_;
  Places places_;
  size_t longest_ = 0;
  // How many are writable or have diverged.
  size_t notable_ = 0;
};

std::shared_ptr<Mirror> Mirror::OfTensor(const at::Tensor& real) {
  auto mirror = std::make_shared<Mirror>();
  mirror->watched_ = real.storage().getWeakStorageImpl();
  mirror->nbytes_ = real.storage().nbytes();
  mirror->version_ = real.unsafeGetTensorImpl()->version_counter();
  if (mirror->version_.enabled())
    mirror->seen_version_ = mirror->version_.current_version();
  return mirror;
}

std::shared_ptr<Mirror> Mirror::OfBorrowed(c10::Storage memory) {
  auto mirror = std::make_shared<Mirror>();
  mirror->nbytes_ = memory.nbytes();
  mirror->held_ = std::move(memory);
  Registry::Get().Add(*mirror);
  return mirror;
}

std::shared_ptr<Mirror> Mirror::OfLent(c10::Storage memory) {
  auto mirror = std::make_shared<Mirror>();
  mirror->nbytes_ = memory.nbytes();
  mirror->held_ = std::move(memory);
  mirror->lent_ = mirror->writable_ = true;
  Registry::Get().Add(*mirror);
  return mirror;
}

std::shared_ptr<Mirror> Mirror::Lost() {
  auto mirror = std::make_shared<Mirror>();
  mirror->lost_ = true;
  return mirror;
}

Mirror::~Mirror() {
  if (place_) Registry::Get().Remove(*this, *place_);
}

Mirror::Sight Mirror::Look() {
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

void Mirror::Diverge() {
  if (diverged_) return;
  if (place_) return Registry::Get().Diverge(*this);
  diverged_ = true;
}

c10::Storage OnCpu(const c10::Storage& real) {
  if (real.device().is_cpu()) return real;
  const Backstage backstage;
  return at::empty({0}, at::device(real.device()).dtype(c10::kByte))
      .set_(real)
      .cpu()
      .storage();
}

}  // namespace faux::internal
