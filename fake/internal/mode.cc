#include "fake/internal/mode.h"

#include <memory>
#include <utility>

#include "c10/core/AutogradState.h"
#include "fake/internal/hook.h"
#include "fake/internal/tensor.h"
#include "fake/symbolic/entry.h"
#include "meta_kernels/core/release.h"

namespace faux::internal {
namespace {

using release::kModeKind;

constexpr c10::DispatchKeySet kIncluded({c10::DispatchKey::Fake,
                                         kUnhookedOperatorKey});
constexpr c10::DispatchKeySet kOurKeys =
    kIncluded.add(kEntryKey).add(kSymbolicKey);

// Sets our keys, and leaves the others as other guards have set them.
void SetOurKeys(c10::DispatchKeySet included, c10::DispatchKeySet excluded) {
  c10::impl::LocalDispatchKeySet keys = c10::impl::tls_local_dispatch_key_set();
  keys.included_ = (keys.included_ - kOurKeys) | (included & kOurKeys);
  keys.excluded_ = (keys.excluded_ - kOurKeys) | (excluded & kOurKeys);
  c10::impl::_force_tls_local_dispatch_key_set(keys);
}

}  // namespace

Mode* CurrentMode() {
  return static_cast<Mode*>(c10::ThreadLocalDebugInfo::get(kModeKind));
}

ModeScope::ModeScope(std::shared_ptr<Mode> mode, bool install_hook)
    : outer_keys_(c10::impl::tls_local_dispatch_key_set()),
      outer_multithreading_(
          c10::AutogradState::get_tls_state().get_multithreading_enabled()),
      innermost_(kModeKind, std::move(mode)) {
  if (install_hook) InstallHook();
  // A factory has no tensor to carry the key.
  SetOurKeys(CurrentMode()->symbols() ? kIncluded.add(kSymbolicKey) : kIncluded,
             c10::DispatchKeySet(kEntryKey));
  // Autograd has no thread for a GPU that does not exist.
  if (CurrentFakeCuda() != nullptr) {
    c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  }
}

ModeScope::~ModeScope() {
  c10::AutogradState::get_tls_state().set_multithreading_enabled(
      outer_multithreading_);
  SetOurKeys(outer_keys_.included_, outer_keys_.excluded_);
}

RealScope::RealScope() : excluded_(kOurKeys) {}

}  // namespace faux::internal
