// Wires the features into the core, and makes the modes that have them.

#ifndef FAUX_FAKE_INTERNAL_FEATURES_H_
#define FAUX_FAKE_INTERNAL_FEATURES_H_

#include <memory>

#include "fake/dispatch/fake_state.h"
#include "fake/dispatch/wiring.h"
#include "fake/fake_mode.h"

namespace faux::internal {

// `first` goes before the features' own answerers. For `keeps_data`, see
// KnownValues::kOfData.
std::shared_ptr<FakeState> MakeFakeState(
    const FakeModeOptions& options = {}, ModeOwner owner = ModeOwner::kEngine,
    std::shared_ptr<const Answerer> first = nullptr, bool keeps_data = false);

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_FEATURES_H_
