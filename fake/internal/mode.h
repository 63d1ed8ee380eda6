// The per-thread stack of modes. It lives in c10::ThreadLocalDebugInfo, which
// autograd's threads inherit.

#ifndef FAUX_FAKE_INTERNAL_MODE_H_
#define FAUX_FAKE_INTERNAL_MODE_H_

#include <memory>

#include "ATen/core/stack.h"
#include "c10/core/DispatchKeySet.h"
#include "c10/core/impl/LocalDispatchKeySet.h"
#include "c10/util/ThreadLocalDebugInfo.h"
#include "fake/fake_mode.h"
#include "meta_kernels/device_profile.h"

namespace faux::internal {

class Operator;
class StorageList;
class SymbolTable;

class Mode : public c10::DebugInfoBase {
 public:
  // Replaces the arguments at the top of `stack` with the results.
  virtual void Handle(const Operator& op, c10::DispatchKeySet keys,
                      torch::jit::Stack& stack) = 0;

  // The GPU that CUDA stands for; null if this mode's tensors are real.
  virtual const DeviceProfile* fake_cuda() const = 0;

  // Where unknowns go; null if there are to be none.
  virtual SymbolTable* symbols() const { return nullptr; }
  virtual const SizeHint* size_hint() const { return nullptr; }

  // Null unless the user can profile this mode.
  virtual StorageList* storages() const { return nullptr; }
};

// The innermost mode, or null.
Mode* CurrentMode();

// The profile of the innermost mode, if that one makes fake tensors.
inline const DeviceProfile* CurrentFakeCuda() {
  const Mode* mode = CurrentMode();
  return mode != nullptr ? mode->fake_cuda() : nullptr;
}

// Makes a mode the innermost one of this thread.
class ModeScope {
 public:
  // A scope inside a call need not look for new operators and libraries.
  explicit ModeScope(std::shared_ptr<Mode> mode, bool install_hook = true);
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;
  ~ModeScope();

 private:
  c10::impl::LocalDispatchKeySet outer_keys_;
  bool outer_multithreading_;
  c10::DebugInfoGuard innermost_;
};

// Lets this thread run real kernels inside a mode.
class RealScope {
 public:
  RealScope();

 private:
  c10::impl::ExcludeDispatchKeyGuard excluded_;
};

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_MODE_H_
