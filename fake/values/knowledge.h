// What a fake storage has attached when something is known of its values. It
// never changes: a write attaches another, so readers need no lock.

#ifndef FAUX_FAKE_VALUES_KNOWLEDGE_H_
#define FAUX_FAKE_VALUES_KNOWLEDGE_H_

#include <memory>
#include <span>
#include <utility>

#include "fake/tensor/storage.h"
#include "fake/values/budget.h"
#include "fake/values/byte_ranges.h"
#include "fake/values/recipe.h"

namespace faux::internal {

class OutsideMemory;

// The known bytes of a storage that is being filled piece by piece.
struct Filled {
  explicit Filled(ByteRanges written)
      : ranges(std::move(written)), charge(ranges.own_bytes()) {}

  ByteRanges ranges;
  Charge charge;
};

// Values that are tiny and derive from a literal hold `on_weights` too.
struct Knowledge : Attachment {
  // Whether that includes all elements of a tensor over the storage.
  bool Includes(const c10::TensorImpl& tensor) const;

  // Null if it only keeps outside memory.
  std::shared_ptr<const Contents> contents;
  // Null if all are known.
  std::shared_ptr<const Filled> filled;
  std::shared_ptr<OutsideMemory> outside;
  // What the outside memory held at the last look.
  std::shared_ptr<const Contents> seen;
};

// Enough to tell whether values are known, but not to read them. Null if none
// are.
inline std::shared_ptr<const Knowledge> LastKnowledgeOf(
    const FakeStorage& storage) {
  return std::static_pointer_cast<const Knowledge>(storage.attachment());
}

// After a look at the storage's outside memory.
std::shared_ptr<const Knowledge> KnowledgeOf(FakeStorage& storage);

struct Write {
  FakeStorage* storage;
  std::shared_ptr<const Knowledge> before;
  // Commit fills in its outside memory.
  Knowledge after;
};

// False, with nothing changed, if another thread has written in the meantime.
// Throws DataDependentError if an array needs values that cannot be computed.
bool Commit(std::span<Write> writes);

// Whether an array shows the storage's values, so that they must stay known.
bool IsLentToArray(FakeStorage& storage);

// For a write of unknown values.
void ForgetValues(FakeStorage& storage, Origin origin);

// Real memory that stays equal to the known storage, whichever of them is
// written to. Null if the storage already stands for memory of the user's.
c10::Storage LendMemory(FakeStorage& storage);

}  // namespace faux::internal

#endif  // FAUX_FAKE_VALUES_KNOWLEDGE_H_
