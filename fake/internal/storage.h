// The storage of a fake tensor. It has the true byte size, and throws when its
// data is asked for.

#ifndef FAUX_FAKE_INTERNAL_STORAGE_H_
#define FAUX_FAKE_INTERNAL_STORAGE_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "c10/core/Allocator.h"
#include "c10/core/Storage.h"
#include "c10/core/StorageImpl.h"
#include "fake/values/origin.h"
#include "meta_kernels/core/tensor_meta.h"

namespace faux::internal {

struct Contents;
class StorageList;

// Marks a storage as fake, and refuses to give it data.
class NoDataAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t nbytes) override;
  void copy_data(void* dest, const void* src, size_t count) const override;
};

inline constinit NoDataAllocator pageable_allocator;
inline constinit NoDataAllocator pinned_allocator;

inline bool IsFake(const c10::StorageImpl& storage) {
  return storage.allocator() == &pageable_allocator ||
         storage.allocator() == &pinned_allocator;
}

class FakeStorage final : public c10::StorageImpl {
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

  // Null where the values are unknown.
  const std::shared_ptr<const Contents>& contents() const { return contents_; }
  void set_contents(std::shared_ptr<const Contents> contents) {
    contents_ = std::move(contents);
  }
  // Why they are, for any tensor on this storage that has none.
  Origin origin() const { return origin_; }
  void set_origin(Origin origin) { origin_ = origin; }
  void Forget(Origin origin) {
    contents_ = nullptr;
    origin_ = origin;
  }

  // Stands for a new block of memory, whose values are unknown.
  void Reallocate(const c10::SymInt& nbytes);

  // From now on, watchers learn of its end.
  void Watch() { watched_.store(true, std::memory_order_relaxed); }

 private:
  friend class StorageList;

  void release_resources() override;
  void Leave();

  std::shared_ptr<const Contents> contents_;
  Origin origin_;
  StorageList* list_ = nullptr;
  FakeStorage* previous_ = nullptr;
  FakeStorage* next_ = nullptr;
  std::atomic<bool> watched_ = false;
};

c10::Storage MakeFakeStorage(const StorageMeta& meta, c10::Device device,
                             Origin origin = {});

// The live storages that one mode has made. It lasts until its owner and the
// last of them are gone, which spares each storage a reference count.
class StorageList {
 public:
  struct Disown {
    void operator()(StorageList* list) const;
  };
  using Owner = std::unique_ptr<StorageList, Disown>;

  static Owner Make() { return Owner(new StorageList); }

  void ForEach(absl::FunctionRef<void(FakeStorage&)> visit);

 private:
  friend class FakeStorage;

  StorageList() = default;
  void Add(FakeStorage& storage);
  void Remove(FakeStorage& storage);
  void DeleteIfUnused(std::unique_lock<std::mutex> lock);

  std::mutex mutex_;
  FakeStorage* first_ = nullptr;
  bool owned_ = true;
};

// Learns of the storages that its thread makes, and of the end of watched ones
// on any thread.
class StorageWatcher {
 public:
  StorageWatcher(const StorageWatcher&) = delete;
  StorageWatcher& operator=(const StorageWatcher&) = delete;

  static bool AnyActive() {
    return active_.load(std::memory_order_relaxed) > 0;
  }
  // Those that this thread has started.
  static std::vector<StorageWatcher*> OfThisThread();

  virtual void OnNewStorage(FakeStorage& storage) = 0;

 protected:
  StorageWatcher() = default;
  virtual ~StorageWatcher() = default;

  void StartWatching();
  void StopWatching();
  // Since the last call. The addresses may be in use again.
  std::vector<const FakeStorage*> TakeEnded();

 private:
  friend class FakeStorage;

  static void ReportEnd(const FakeStorage& storage);

  static inline std::atomic<int> active_ = 0;

  const void* thread_ = nullptr;
  std::atomic<bool> any_ended_ = false;
  std::vector<const FakeStorage*> ended_;
};

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_STORAGE_H_
