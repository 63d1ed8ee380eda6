#include "fake/values/knowledge.h"

#include <cstddef>
#include <cstring>
#include <mutex>
#include <optional>

#include "base/errors.h"
#include "fake/tensor/locks.h"
#include "fake/tensor/tensor.h"
#include "fake/values/outside_memory.h"

namespace faux::internal {
namespace {

using KnowledgePointer = std::shared_ptr<const Knowledge>;

// Held while bytes pass between a storage and its outside memory. Nothing that
// Python owns may end under it, since that takes the GIL.
Mutex transfers;

bool Replace(FakeStorage& storage, const KnowledgePointer& before,
             const KnowledgePointer& after) {
  FakeStorage::Replacement replacement = {&storage, before.get(), after};
  return FakeStorage::Replace({&replacement, 1});
}

bool Holds(const c10::Storage& memory, const Contents* contents) {
  const c10::Storage bytes =
      contents != nullptr ? contents->Kept().Find() : c10::Storage();
  return bytes &&
         (bytes.nbytes() == 0 ||
          std::memcmp(bytes.data(), memory.data(), bytes.nbytes()) == 0);
}

// `known` itself, if it needs no change.
KnowledgePointer Refreshed(const KnowledgePointer& known,
                           const OutsideMemory::Sight& sight) {
  const bool changed = sight.memory && !Holds(sight.memory, known->seen.get());
  if (!changed && !sight.ended && !(sight.lost && known->contents))
    return known;
  Knowledge next = *known;
  if (changed) next.seen = Contents::TryCopy(sight.memory);
  // Which of two writes came last to each byte, nobody can tell.
  if (changed) next.contents = next.outside->diverged() ? nullptr : next.seen;
  if (sight.lost) next.contents = nullptr;
  if (sight.ended) {
    if (next.contents == nullptr) return nullptr;
    next.outside = nullptr;
    next.seen = nullptr;
  }
  return std::make_shared<const Knowledge>(std::move(next));
}

// Only bytes that change are written, as another thread may be writing others.
struct Transfer {
  void Run() const {
    const auto* old_bytes = static_cast<const std::byte*>(before.data());
    const auto* new_bytes = static_cast<const std::byte*>(after.data());
    auto* target = static_cast<std::byte*>(memory.mutable_data());
    for (size_t i = 0, count = after.nbytes(); i < count; ++i) {
      if (old_bytes[i] != new_bytes[i]) target[i] = new_bytes[i];
    }
  }

  c10::Storage before;
  c10::Storage after;
  c10::Storage memory;
};

}  // namespace

bool Knowledge::Includes(const c10::TensorImpl& tensor) const {
  if (contents == nullptr || filled == nullptr) return contents != nullptr;
  const std::optional<ByteRanges> elements = ByteRanges::Of(MetaOf(tensor));
  return elements && filled->ranges.Covers(*elements);
}

KnowledgePointer KnowledgeOf(FakeStorage& storage) {
  while (true) {
    KnowledgePointer known = LastKnowledgeOf(storage);
    if (known == nullptr || known->outside == nullptr) return known;
    const OutsideMemory::Sight sight = known->outside->Look();
    const std::scoped_lock lock(transfers);
    KnowledgePointer next = Refreshed(known, sight);
    if (next == known) return next;
    if (!Replace(storage, known, next)) continue;
    if (known->contents != nullptr && (!next || !next->contents))
      storage.set_origin({.reason = Origin::Reason::kSharedMemory});
    return next;
  }
}

bool Commit(std::span<Write> writes) {
  c10::SmallVector<FakeStorage::Replacement, 2> replacements;
  c10::SmallVector<OutsideMemory*, 2> left_behind;
  std::vector<Transfer> to_arrays;
  for (auto& [storage, before, after] : writes) {
    after.outside = before ? before->outside : nullptr;
    after.seen = before ? before->seen : nullptr;
    const c10::Storage* memory =
        after.outside ? after.outside->writable() : nullptr;
    if (memory != nullptr && after.contents && after.seen) {
      to_arrays.push_back(
          {after.seen->Kept().Get(), after.contents->Kept().Get(), *memory});
      after.seen = after.contents;
    } else if (after.outside) {
      left_behind.push_back(after.outside.get());
    }
    replacements.push_back(
        {storage, before.get(), std::make_shared<const Knowledge>(after)});
  }
  std::unique_lock lock(transfers, std::defer_lock);
  if (!to_arrays.empty() || !left_behind.empty()) lock.lock();
  if (!FakeStorage::Replace(replacements)) return false;
  for (const Transfer& transfer : to_arrays) transfer.Run();
  for (OutsideMemory* outside : left_behind) outside->Diverge();
  return true;
}

bool IsLentToArray(FakeStorage& storage) {
  const auto is_lent = [](const KnowledgePointer& known) {
    return known && known->outside && known->outside->writable() != nullptr;
  };
  return is_lent(LastKnowledgeOf(storage)) && is_lent(KnowledgeOf(storage));
}

void ForgetValues(FakeStorage& storage, Origin origin) {
  for (Write write = {&storage};
       (write.before = LastKnowledgeOf(storage)) && write.before->outside;) {
    if (Commit({&write, 1})) return storage.set_origin(origin);
  }
  storage.Forget(origin);
}

c10::Storage LendMemory(FakeStorage& storage) {
  while (true) {
    const KnowledgePointer known = KnowledgeOf(storage);
    if (!known || !known->contents) return {};
    Knowledge next = *known;
    if (next.outside == nullptr) {
      const c10::Storage bytes = next.contents->Kept().Get();
      next.outside =
          OutsideMemory::OfLent(CopyOfBytes(bytes.data(), bytes.nbytes()));
      next.seen = next.contents;
    }
    if (next.outside->writable() == nullptr) return {};
    c10::Storage memory = *next.outside->writable();
    if (Replace(storage, known, std::make_shared<const Knowledge>(next))) {
      storage.set_resizable(false);
      return memory;
    }
  }
}

}  // namespace faux::internal
