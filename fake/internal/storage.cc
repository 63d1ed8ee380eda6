#include "fake/internal/storage.h"

#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "fake/internal/mode.h"
#include "meta_kernels/core/check.h"

namespace faux::internal {
namespace {

// The public way to set this flag also allocates room for a message, which
// costs a tenth of a call. An explicit instantiation may name a private member.
bool& ThrowsOnAccess(c10::StorageImpl& storage);
template <bool c10::StorageImpl::* kFlag>
struct FlagAccess {
  friend bool& ThrowsOnAccess(c10::StorageImpl& storage) {
    return storage.*kFlag;
  }
};
template struct FlagAccess<&c10::StorageImpl::throw_on_immutable_data_ptr_>;

// Never destroyed, since fake tensors may be in use until the process ends.
struct Watchers {
  static Watchers& Get() {
    static auto* const watchers = new Watchers;
    return *watchers;
  }

  std::mutex mutex;
  std::vector<StorageWatcher*> all;
};

const void* ThisThread() {
  thread_local const char mark = 0;
  return &mark;
}

[[gnu::cold]] void ReportNew(FakeStorage& storage) {
  for (StorageWatcher* watcher : StorageWatcher::OfThisThread()) {
    watcher->OnNewStorage(storage);
  }
}

}  // namespace

c10::DataPtr NoDataAllocator::allocate(size_t nbytes) {
  ThrowDataDependent({"a fake storage cannot hold ", nbytes, " real bytes"});
}

void NoDataAllocator::copy_data(void* /*dest*/, const void* /*src*/,
                                size_t /*count*/) const {
  ThrowDataDependent({"a fake storage has no data to copy"});
}

FakeStorage::FakeStorage(const StorageMeta& meta, c10::Device device,
                         Origin origin)
    : StorageImpl(use_byte_size_t(), meta.nbytes.sym(),
                  c10::DataPtr(nullptr, device),
                  meta.pinned ? &pinned_allocator : &pageable_allocator,
                  /*resizable=*/true),
      origin_(origin) {
  ThrowsOnAccess(*this) = true;
  set_throw_on_mutable_data_ptr();
  const Mode* mode = CurrentMode();
  if (mode != nullptr && mode->storages() != nullptr) {
    mode->storages()->Add(*this);
  }
}

void FakeStorage::Reallocate(const c10::SymInt& nbytes) {
  if (contents_ != nullptr) Forget({.reason = Origin::Reason::kResized});
  set_nbytes(nbytes);
  if (watched_.load(std::memory_order_relaxed)) {
    StorageWatcher::ReportEnd(*this);
    ReportNew(*this);
  }
}

void FakeStorage::release_resources() {
  Leave();
  contents_ = nullptr;
  StorageImpl::release_resources();
}

void FakeStorage::Leave() {
  if (list_ != nullptr) std::exchange(list_, nullptr)->Remove(*this);
  if (watched_.load(std::memory_order_relaxed)) [[unlikely]] {
    watched_ = false;
    StorageWatcher::ReportEnd(*this);
  }
}

[[gnu::flatten]] c10::Storage MakeFakeStorage(const StorageMeta& meta,
                                              c10::Device device,
                                              Origin origin) {
  auto storage = std::make_unique<FakeStorage>(meta, device, origin);
  if (StorageWatcher::AnyActive()) [[unlikely]] {
    ReportNew(*storage);
  }
  return {c10::intrusive_ptr<c10::StorageImpl>(std::move(storage))};
}

void StorageList::Disown::operator()(StorageList* list) const {
  std::unique_lock lock(list->mutex_);
  list->owned_ = false;
  list->DeleteIfUnused(std::move(lock));
}

void StorageList::ForEach(absl::FunctionRef<void(FakeStorage&)> visit) {
  const std::scoped_lock lock(mutex_);
  for (FakeStorage* each = first_; each != nullptr; each = each->next_) {
    visit(*each);
  }
}

void StorageList::Add(FakeStorage& storage) {
  const std::scoped_lock lock(mutex_);
  storage.list_ = this;
  storage.next_ = std::exchange(first_, &storage);
  if (storage.next_ != nullptr) storage.next_->previous_ = &storage;
}

void StorageList::Remove(FakeStorage& storage) {
  std::unique_lock lock(mutex_);
  (storage.previous_ != nullptr ? storage.previous_->next_ : first_) =
      storage.next_;
  if (storage.next_ != nullptr) storage.next_->previous_ = storage.previous_;
  DeleteIfUnused(std::move(lock));
}

void StorageList::DeleteIfUnused(std::unique_lock<std::mutex> lock) {
  if (owned_ || first_ != nullptr) return;
  lock.unlock();
  delete this;
}

std::vector<StorageWatcher*> StorageWatcher::OfThisThread() {
  // The calls of Infer and CrossRef are not the user's.
  const Mode* mode = CurrentMode();
  if (mode == nullptr || mode->storages() == nullptr) return {};
  Watchers& watchers = Watchers::Get();
  const std::scoped_lock lock(watchers.mutex);
  std::vector<StorageWatcher*> own = watchers.all;
  std::erase_if(own, [](const StorageWatcher* watcher) {
    return watcher->thread_ != ThisThread();
  });
  return own;
}

void StorageWatcher::StartWatching() {
  Watchers& watchers = Watchers::Get();
  const std::scoped_lock lock(watchers.mutex);
  thread_ = ThisThread();
  watchers.all.push_back(this);
  ++active_;
}

void StorageWatcher::StopWatching() {
  Watchers& watchers = Watchers::Get();
  const std::scoped_lock lock(watchers.mutex);
  active_ -= static_cast<int>(std::erase(watchers.all, this));
}

std::vector<const FakeStorage*> StorageWatcher::TakeEnded() {
  if (!any_ended_.load(std::memory_order_acquire)) return {};
  const std::scoped_lock lock(Watchers::Get().mutex);
  any_ended_ = false;
  return std::exchange(ended_, {});
}

void StorageWatcher::ReportEnd(const FakeStorage& storage) {
  if (!AnyActive()) return;
  Watchers& watchers = Watchers::Get();
  const std::scoped_lock lock(watchers.mutex);
  for (StorageWatcher* watcher : watchers.all) {
    watcher->ended_.push_back(&storage);
    watcher->any_ended_ = true;
  }
}

}  // namespace faux::internal
