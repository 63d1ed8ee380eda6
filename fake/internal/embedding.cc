#include "fake/internal/embedding.h"

#include <exception>

#include "c10/core/GradMode.h"
#include "fake/internal/features.h"
#include "torch_patches/keys.h"

namespace faux::internal {
IsolatedMode::IsolatedMode(const FakeModeOptions& options, bool grad_enabled,
                           bool profiled)
    : keys_(c10::default_included_set, c10::default_excluded_set),
      scope_(MakeFakeState(options,
                           profiled ? ModeOwner::kUser : ModeOwner::kEngine)) {
  // The guards put both back. Calls with no symbols skip the key's boxing.
  c10::impl::tls_set_dispatch_key_included(kSymbolicKey, false);
  c10::GradMode::set_enabled(grad_enabled);
}

Error CurrentError() {
  try {
    throw;
  } catch (const OwnError& error) {
    return {error.kind() == ErrorKind::kDataDependent
                ? Error::Kind::kDataDependent
                : Error::Kind::kUnsupported,
            error.reason(), error.condition()};
  } catch (const std::exception&) {
    return {Error::Kind::kInvalid, CurrentErrorMessage()};
  }
}

}  // namespace faux::internal
