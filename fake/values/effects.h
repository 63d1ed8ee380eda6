// What an operator does to values, as far as its schema does not say.

#ifndef FAUX_FAKE_VALUES_EFFECTS_H_
#define FAUX_FAKE_VALUES_EFFECTS_H_

#include <cstddef>
#include <cstdint>

#include "ATen/core/dispatch/Dispatcher.h"

namespace faux::internal {

// Where the values of results come from.
enum class Source : uint8_t { kInputs, kRandom, kNowhere };

// What becomes of an argument's values.
enum class Effect : uint8_t {
  kRead,
  kUpdated,
  // Written without being read.
  kOverwritten,
  // Updated by known inputs, and assumed to be left alone by unknown ones.
  kRarelyUpdated,
};

Source SourceOf(const c10::OperatorHandle& op);
Effect EffectOn(const c10::OperatorHandle& op, size_t argument);

}  // namespace faux::internal

#endif  // FAUX_FAKE_VALUES_EFFECTS_H_
