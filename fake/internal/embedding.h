// What Infer and graphs share: they take and give metadata, return their
// errors, and do not depend on the calling thread's switches.

#ifndef FAUX_FAKE_INTERNAL_EMBEDDING_H_
#define FAUX_FAKE_INTERNAL_EMBEDDING_H_

#include <cstdint>
#include <exception>

#include "absl/functional/function_ref.h"
#include "c10/core/InferenceMode.h"
#include "c10/core/impl/LocalDispatchKeySet.h"
#include "fake/fake_mode.h"
#include "fake/internal/mode.h"
#include "fake/internal/stack.h"
#include "fake/result.h"
#include "fake/value.h"
#include "meta_kernels/core/tensor_meta.h"

namespace faux::internal {

// A fake mode with no autocast, inference mode or dispatch mode around it.
class IsolatedMode {
 public:
  // Unless it is `profiled`, no profile sees its calls.
  IsolatedMode(const FakeModeOptions& options, bool grad_enabled,
               bool profiled = false);

 private:
  c10::InferenceMode inference_{false};
  c10::impl::ForceDispatchKeyGuard keys_;
  ModeScope scope_;
};

// Fills in what was left out, and refuses what no tensor could be.
TensorMeta MetaOf(const TensorInfo& info);

Value ValueOf(const c10::IValue& value,
              absl::FunctionRef<uint64_t(const c10::Storage&)> id_of);

// The stack holds just the arguments, and afterwards just the results.
void CallBoxed(const Operator& op, Stack& stack);

// Of the exception that is being handled.
Error CurrentError();

template <typename Run>
auto Caught(const Run& run) -> Result<decltype(run())> {
  try {
    return run();
  } catch (const std::exception&) {
    return CurrentError();
  }
}

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_EMBEDDING_H_
