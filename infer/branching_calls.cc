#include "infer/branching_calls.h"

#include "base/errors.h"
#include "symbolic/cases.h"

namespace faux::internal {

bool BranchingCalls::Holds(c10::function_ref<bool()> question) const {
  if (table() == nullptr) return question();
  const auto lock = table()->Lock();
  return table()->DecideOr(ConditionOf(*table(), question), false);
}

void BranchingCalls::Expect(c10::function_ref<bool()> question) const {
  const auto valid = [&] {
    try {
      return question();
    } catch (const OwnError&) {
      throw;
    } catch (const c10::Error&) {
      return false;
    }
  };
  if (table() == nullptr) return DeclineUnless(valid());
  const auto lock = table()->Lock();
  DeclineUnless(table()->Expect(ConditionOf(*table(), valid)));
}

}  // namespace faux::internal
