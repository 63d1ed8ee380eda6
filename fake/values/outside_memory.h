// Real memory that a fake storage stands for, and that others may write to
// unseen: a real tensor's, or a NumPy array's.

#ifndef FAUX_FAKE_VALUES_OUTSIDE_MEMORY_H_
#define FAUX_FAKE_VALUES_OUTSIDE_MEMORY_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "ATen/core/Tensor.h"
#include "c10/core/Storage.h"

namespace faux::internal {

// Thread-safe.
class OutsideMemory {
 public:
  struct Sight {
    // On the CPU. Null if it is gone, or if `lost`.
    c10::Storage memory;
    // It no longer tells what the fake storage holds, and never will.
    bool lost = false;
    // Nobody else can reach it any more.
    bool ended = false;
  };

  // It does not keep the tensor's memory alive.
  static std::shared_ptr<OutsideMemory> OfTensor(const at::Tensor& real);
  // Of memory that its storage only borrows, as torch.from_numpy's does.
  static std::shared_ptr<OutsideMemory> OfBorrowed(c10::Storage memory);
  // Of Faux's own memory, which is lent to arrays.
  static std::shared_ptr<OutsideMemory> OfLent(c10::Storage memory);
  // Of memory that is too large to watch.
  static std::shared_ptr<OutsideMemory> Lost();

  OutsideMemory() = default;
  OutsideMemory(const OutsideMemory&) = delete;
  OutsideMemory& operator=(const OutsideMemory&) = delete;
  ~OutsideMemory();

  Sight Look();

  // Writes to the fake storage go to this memory too. Null unless it is Faux's
  // own, since what is real stays as it is.
  const c10::Storage* writable() const { return writable_ ? &held_ : nullptr; }
  // For a write that the memory did not get.
  void Diverge();
  bool diverged() const { return diverged_; }

 private:
  using Places = std::multimap<uintptr_t, OutsideMemory*>;
  class Registry;

  c10::Storage held_;
  std::optional<Places::iterator> place_;
  std::optional<c10::weak_intrusive_ptr<c10::StorageImpl>> watched_;
  c10::VariableVersion version_{c10::VariableVersion::DISABLED};
  std::atomic<uint32_t> seen_version_ = 0;
  size_t nbytes_ = 0;
  bool lent_ = false;
  bool writable_ = false;
  std::atomic<bool> diverged_ = false;
  std::atomic<bool> lost_ = false;
};

// The storage itself, or a copy if it is on another device.
c10::Storage OnCpu(const c10::Storage& real);

}  // namespace faux::internal

#endif  // FAUX_FAKE_VALUES_OUTSIDE_MEMORY_H_
