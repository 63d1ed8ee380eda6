#include "fake/internal/features.h"

#include <string>
#include <utility>

#include "base/check.h"
#include "fake/cuda/stand_ins.h"
#include "fake/sparse/sparse_calls.h"
#include "fake/sparse/sparse_tensor.h"
#include "fake/substitutes/data_access.h"
#include "fake/substitutes/substitutes.h"
#include "fake/substitutes/torchscript.h"
#include "fake/symbols.h"
#include "fake/values/follow_call.h"
#include "profile/recorder/assumptions.h"
#include "symbolic/operator_scope.h"

namespace faux::internal {

namespace {

class SizeChooser final : public AssumingAnswerer {
 public:
  explicit SizeChooser(SizeHint hint) : hint_(std::move(hint)) {}

  std::optional<Size> ChooseSize(const SizeQuestion& question) const override {
    const auto& [low, high, mask] = question;
    const UnknownSize size = {
        .op = OperatorScope::OutermostName(),
        .min = low.value(),
        .max = high ? std::optional(high->value()) : std::nullopt};
    const std::optional<int64_t> chosen = hint_(size);
    FAUX_CHECK_VALUE(!chosen || (*chosen >= size.min &&
                                 *chosen <= size.max.value_or(*chosen)),
                     "size_hint gave ", *chosen, " for a size of ", size.op,
                     " that lies between ", size.min, " and ",
                     size.max ? std::to_string(*size.max) : "infinity");
    if (chosen) {
      Assume("size_hint chose a size that depends on values in " + size.op);
    }
    return chosen;
  }

 private:
  const SizeHint hint_;
};

// With no count of references, which all threads would share.
std::shared_ptr<const Answerer> Borrowed(const Answerer& answerer) {
  return {std::shared_ptr<void>(), &answerer};
}

void Install() {
  InstallDeviceGuard();
  InstallCudaHooks();
  InstallAttentionChoice();
  InstallCudnnRnns();
  RedirectFrontEnd();
  RedirectDataAccess();
  RedirectTorchScript();
}

std::shared_ptr<Mode> MakeDefaultMode(ModeOwner owner, bool allow_real_inputs) {
  return MakeFakeState({.allow_real_inputs = allow_real_inputs}, owner);
}

// This changes nothing in LibTorch. That waits for the first mode.
[[gnu::constructor]] void Wire() {
  Wiring::Set({Install, MakeDefaultMode, SubstitutesFor});
  MemberLayout::Register(SparseLayout());
}

}  // namespace

std::shared_ptr<FakeState> MakeFakeState(const FakeModeOptions& options,
                                         ModeOwner owner,
                                         std::shared_ptr<const Answerer> first,
                                         bool keeps_data) {
  using enum RealInputs::Allowed;
  const auto otherwise = owner == ModeOwner::kCall ? kIndices : kNone;
  FakeState::Options state = {
      .real_inputs = options.allow_real_inputs ? kAll : otherwise,
      .device_profile = options.cuda,
      .observable = owner == ModeOwner::kUser};
  KnownValues known = owner == ModeOwner::kEngine ? KnownValues::kOfLiterals
                                                  : KnownValues::kAll;
  if (keeps_data) known = KnownValues::kOfData;
  if (options.symbols != nullptr) {
    state.symbols = options.symbols->internal_table();
    known = KnownValues::kBesideSymbols;
  }
  if (first != nullptr) state.answerers.push_back(std::move(first));
  state.answerers.push_back(Borrowed(ValuesAnswerer(known)));
  state.answerers.push_back(Borrowed(SparseAnswerer()));
  if (options.size_hint)
    state.answerers.push_back(std::make_shared<SizeChooser>(options.size_hint));
  return std::make_shared<FakeState>(std::move(state));
}

}  // namespace faux::internal
