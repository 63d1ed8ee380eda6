// The storage of a fake tensor. It has the true byte size, and throws when its
// data is asked for.

#ifndef FAUX_FAKE_TENSOR_STORAGE_H_
#define FAUX_FAKE_TENSOR_STORAGE_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "c10/core/Allocator.h"
#include "c10/core/Storage.h"
#include "c10/core/StorageImpl.h"
#include "c10/util/ThreadLocalDebugInfo.h"
#include "fake/tensor/locks.h"
#include "fake/tensor/origin.h"
#include "fake/tensor/recycled.h"
#include "meta_kernels/core/tensor_meta.h"

namespace faux::internal {

class StorageList;
class StorageWatcher;
struct WatchersOfThread;

// Marks a storage as fake, and refuses to give it data.
class NoDataAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t nbytes) override;
  void copy_data(void* dest, const void* src, size_t count) const override;
};

extern NoDataAllocator pageable_allocator;
extern NoDataAllocator pinned_allocator;

inline bool IsFake(const c10::StorageImpl& storage) {
  return storage.allocator() == &pageable_allocator ||
         storage.allocator() == &pinned_allocator;
}

// What a feature keeps on a storage until the next write. A call on such a
// storage goes to the mode's answerers.
struct Attachment {
  // Whether that also holds for reading a tensor that requires a gradient.
  bool on_weights = false;
};

// Threads may share one, as they do when they write to its views.
class FakeStorage final : public c10::StorageImpl,
                          public Recycled<FakeStorage> {
 public:
  FakeStorage(const StorageMeta& meta, c10::Device device, Origin origin);
  ~FakeStorage() override { Leave(); }

  // Null for a real storage, and for none.
  static FakeStorage* Find(c10::StorageImpl* storage) {
    return storage != nullptr && IsFake(*storage)
               ? static_cast<FakeStorage*>(storage)
               : nullptr;
  }
  static FakeStorage* Find(const c10::Storage& storage) {
    return Find(storage.unsafeGetStorageImpl());
  }

  struct Replacement {
    FakeStorage* storage;
    const Attachment* expected;
    std::shared_ptr<const Attachment> attachment;
  };
  // Makes all at once, or none if a storage no longer has what was expected.
  // Each storage may appear once. It leaves the list in any state.
  static bool Replace(std::span<Replacement> replacements);

  std::shared_ptr<const Attachment> attachment() const;
  // Stands for the attachment's base class, and takes no lock. Null with none.
  const Attachment* attachment_kind() const {
    return attachment_kind_.load(std::memory_order_relaxed);
  }
  void Attach(std::shared_ptr<const Attachment> attachment);

  Origin origin() const {
    return {origin_op_.load(std::memory_order_relaxed),
            origin_reason_.load(std::memory_order_relaxed)};
  }
  void set_origin(Origin origin) {
    origin_op_.store(origin.op, std::memory_order_relaxed);
    origin_reason_.store(origin.reason, std::memory_order_relaxed);
  }
  void Forget(Origin origin) {
    if (attachment_kind() != nullptr) Attach(nullptr);
    set_origin(origin);
  }

  // Stands for a new block of memory, with nothing attached.
  void Reallocate(const c10::SymInt& nbytes);

 private:
  friend class StorageList;
  friend class StorageWatcher;

  // One for each thread whose watchers are to learn of the end.
  struct Subscription {
    std::shared_ptr<WatchersOfThread> watchers;
    Subscription* next;
  };

  void release_resources() override;
  void Leave();
  void ReportEnd();
  // Under the lock.
  void Swap(std::shared_ptr<const Attachment>& attachment);

  std::shared_ptr<const Attachment> attachment_;
  std::atomic<const Attachment*> attachment_kind_ = nullptr;
  std::atomic<const c10::OperatorName*> origin_op_;
  std::atomic<Origin::Reason> origin_reason_;
  mutable SpinLock lock_;
  StorageList* list_ = nullptr;
  FakeStorage* previous_ = nullptr;
  FakeStorage* next_ = nullptr;
  std::atomic<Subscription*> subscriptions_ = nullptr;
};

// The live storages that one mode has made. It lasts until its owner and the
// last of them are gone, which spares each storage a reference count.
class StorageList {
 public:
  struct Disown {
    void operator()(StorageList* list) const;
  };
  using Owner = std::unique_ptr<StorageList, Disown>;

  static Owner Make() { return Owner(new StorageList); }

  void Add(FakeStorage& storage);
  void ForEach(absl::FunctionRef<void(FakeStorage&)> visit);

 private:
  friend class FakeStorage;

  StorageList() = default;

  void Remove(FakeStorage& storage);
  void DeleteIfUnused(std::unique_lock<SpinLock> lock);

  SpinLock lock_;
  FakeStorage* first_ = nullptr;
  bool owned_ = true;
};

// The part of a mode that storages know.
class StorageOwner : public c10::DebugInfoBase {
 public:
  // The innermost one of this thread, or null.
  static StorageOwner* Current();

  // Null unless the mode is the user's own. Watchers see no other.
  StorageList* storages() const { return storages_.get(); }

 protected:
  StorageList::Owner storages_;
};

// It joins the list of the current mode.
c10::Storage MakeFakeStorage(const StorageMeta& meta, c10::Device device,
                             Origin origin = {});

// The same for a caller that has the list at hand, and knows that this thread
// has no watcher.
c10::Storage MakeUnwatchedStorage(const StorageMeta& meta, c10::Device device,
                                  Origin origin, StorageList* list);

// Learns of the storages that its thread makes, and of the end of those that it
// watches, on any thread. It costs other threads nothing.
class StorageWatcher {
 public:
  StorageWatcher(const StorageWatcher&) = delete;
  StorageWatcher& operator=(const StorageWatcher&) = delete;

  static bool AnyOnThisThread();
  static std::vector<StorageWatcher*> OfThisThread();

  // In between, it also learns of the storages that the calling thread makes.
  // It must then order its own work, and outlive the visit.
  void AddGuest();
  void RemoveGuest();

  virtual void OnNewStorage(FakeStorage& storage) = 0;

 protected:
  StorageWatcher() = default;
  virtual ~StorageWatcher() = default;

  void StartWatching();
  // From any thread.
  void StopWatching();
  void Watch(FakeStorage& storage);
  // Since the last call. The addresses may be in use again.
  std::vector<const FakeStorage*> TakeEnded();

 private:
  friend class FakeStorage;

  std::shared_ptr<WatchersOfThread> thread_;
  std::atomic<bool> any_ended_ = false;
  std::vector<const FakeStorage*> ended_;
};

}  // namespace faux::internal

#endif  // FAUX_FAKE_TENSOR_STORAGE_H_
