#include "fake/tensor/storage.h"

#include <algorithm>

#include "base/check.h"
#include "torch_patches/keys.h"
#include "torch_patches/private_members.h"

namespace faux::internal {

struct WatchersOfThread {
  void Add(StorageWatcher* watcher) {
    const std::scoped_lock lock(mutex);
    all.push_back(watcher);
    any = true;
  }
  void Remove(StorageWatcher* watcher) {
    const std::scoped_lock lock(mutex);
    std::erase(all, watcher);
    any = !all.empty();
  }

  Mutex mutex;
  std::vector<StorageWatcher*> all;
  std::atomic<bool> any = false;
};

constinit NoDataAllocator pageable_allocator;
constinit NoDataAllocator pinned_allocator;

namespace {

// Null until the thread's first watcher. Every call reads it, so it is apart
// from its owner, which has a destructor to register.
constinit thread_local WatchersOfThread* own_watchers = nullptr;

const std::shared_ptr<WatchersOfThread>& OwnWatchers() {
  struct Owner {
    Owner() { own_watchers = watchers.get(); }
    ~Owner() { own_watchers = nullptr; }

    const std::shared_ptr<WatchersOfThread> watchers =
        std::make_shared<WatchersOfThread>();
  };
  thread_local const Owner owner;
  return owner.watchers;
}

StorageList* CurrentList() {
  const StorageOwner* owner = StorageOwner::Current();
  return owner != nullptr ? owner->storages() : nullptr;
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
      origin_op_(origin.op),
      origin_reason_(origin.reason) {
  ThrowsOnAccess(*this) = true;
  set_throw_on_mutable_data_ptr();
}

void FakeStorage::Swap(std::shared_ptr<const Attachment>& attachment) {
  static constexpr Attachment kKinds[] = {{false}, {true}};
  attachment_.swap(attachment);
  attachment_kind_.store(
      attachment_ ? &kKinds[attachment_->on_weights ? 1 : 0] : nullptr,
      std::memory_order_relaxed);
}

bool FakeStorage::Replace(std::span<Replacement> replacements) {
  std::ranges::sort(replacements, {}, &Replacement::storage);
  bool unchanged = true;
  for (const Replacement& each : replacements) {
    each.storage->lock_.lock();
    unchanged &= each.storage->attachment_.get() == each.expected;
  }
  for (Replacement& each : replacements) {
    if (unchanged) each.storage->Swap(each.attachment);
    each.storage->lock_.unlock();
  }
  return unchanged;
}

std::shared_ptr<const Attachment> FakeStorage::attachment() const {
  if (attachment_kind() == nullptr) return nullptr;
  const std::scoped_lock lock(lock_);
  return attachment_;
}

// The old one ends outside the lock.
void FakeStorage::Attach(std::shared_ptr<const Attachment> attachment) {
  const std::scoped_lock lock(lock_);
  Swap(attachment);
}

void FakeStorage::Reallocate(const c10::SymInt& nbytes) {
  if (attachment_kind() != nullptr)
    Forget({.reason = Origin::Reason::kResized});
  set_nbytes(nbytes);
  if (subscriptions_.load(std::memory_order_relaxed) == nullptr) return;
  ReportEnd();
  if (CurrentList() != nullptr) ReportNew(*this);
}

void FakeStorage::release_resources() {
  Leave();
  if (attachment_kind() != nullptr) Attach(nullptr);
  StorageImpl::release_resources();
}

void FakeStorage::Leave() {
  if (list_ != nullptr) std::exchange(list_, nullptr)->Remove(*this);
  if (subscriptions_.load(std::memory_order_relaxed) != nullptr) [[unlikely]] {
    ReportEnd();
  }
}

void FakeStorage::ReportEnd() {
  for (Subscription* next = subscriptions_.exchange(nullptr);
       next != nullptr;) {
    const std::unique_ptr<Subscription> subscription(
        std::exchange(next, next->next));
    const std::scoped_lock lock(subscription->watchers->mutex);
    for (StorageWatcher* watcher : subscription->watchers->all) {
      if (watcher->thread_ != subscription->watchers) continue;
      watcher->ended_.push_back(this);
      watcher->any_ended_ = true;
    }
  }
}

void StorageList::Disown::operator()(StorageList* list) const {
  std::unique_lock lock(list->lock_);
  list->owned_ = false;
  list->DeleteIfUnused(std::move(lock));
}

void StorageList::ForEach(absl::FunctionRef<void(FakeStorage&)> visit) {
  const std::scoped_lock lock(lock_);
  for (FakeStorage* each = first_; each != nullptr; each = each->next_) {
    visit(*each);
  }
}

void StorageList::Add(FakeStorage& storage) {
  const std::scoped_lock lock(lock_);
  storage.list_ = this;
  storage.next_ = std::exchange(first_, &storage);
  if (storage.next_ != nullptr) storage.next_->previous_ = &storage;
}

void StorageList::Remove(FakeStorage& storage) {
  std::unique_lock lock(lock_);
  (storage.previous_ != nullptr ? storage.previous_->next_ : first_) =
      storage.next_;
  if (storage.next_ != nullptr) storage.next_->previous_ = storage.previous_;
  DeleteIfUnused(std::move(lock));
}

void StorageList::DeleteIfUnused(std::unique_lock<SpinLock> lock) {
  if (owned_ || first_ != nullptr) return;
  lock.unlock();
  delete this;
}

StorageOwner* StorageOwner::Current() {
  return static_cast<StorageOwner*>(c10::ThreadLocalDebugInfo::get(kModeKind));
}

[[gnu::flatten]] c10::Storage MakeUnwatchedStorage(const StorageMeta& meta,
                                                   c10::Device device,
                                                   Origin origin,
                                                   StorageList* list) {
  auto storage = std::make_unique<FakeStorage>(meta, device, origin);
  if (list != nullptr) list->Add(*storage);
  return {c10::intrusive_ptr<c10::StorageImpl>(std::move(storage))};
}

c10::Storage MakeFakeStorage(const StorageMeta& meta, c10::Device device,
                             Origin origin) {
  StorageList* list = CurrentList();
  c10::Storage storage = MakeUnwatchedStorage(meta, device, origin, list);
  if (list != nullptr && StorageWatcher::AnyOnThisThread()) [[unlikely]] {
    ReportNew(*FakeStorage::Find(storage));
  }
  return storage;
}

bool StorageWatcher::AnyOnThisThread() {
  const WatchersOfThread* watchers = own_watchers;
  return watchers != nullptr && watchers->any.load(std::memory_order_relaxed);
}

std::vector<StorageWatcher*> StorageWatcher::OfThisThread() {
  if (!AnyOnThisThread()) return {};
  const std::scoped_lock lock(own_watchers->mutex);
  return own_watchers->all;
}

void StorageWatcher::StartWatching() {
  thread_ = OwnWatchers();
  thread_->Add(this);
}

void StorageWatcher::StopWatching() {
  if (thread_ != nullptr) thread_->Remove(this);
}

void StorageWatcher::AddGuest() { OwnWatchers()->Add(this); }

void StorageWatcher::RemoveGuest() { OwnWatchers()->Remove(this); }

void StorageWatcher::Watch(FakeStorage& storage) {
  FakeStorage::Subscription* first = storage.subscriptions_;
  for (const auto* each = first; each != nullptr; each = each->next) {
    if (each->watchers == thread_) return;
  }
  auto* own = new FakeStorage::Subscription{thread_, first};
  while (!storage.subscriptions_.compare_exchange_weak(own->next, own)) {
  }
}

std::vector<const FakeStorage*> StorageWatcher::TakeEnded() {
  if (!any_ended_.load(std::memory_order_acquire)) return {};
  const std::scoped_lock lock(thread_->mutex);
  any_ended_ = false;
  return std::exchange(ended_, {});
}

}  // namespace faux::internal
