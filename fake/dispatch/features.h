// How a feature joins a fake mode. An observer sees its calls, and an answerer
// may answer them. The core knows no more of any feature than this.

#ifndef FAUX_FAKE_DISPATCH_FEATURES_H_
#define FAUX_FAKE_DISPATCH_FEATURES_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "c10/core/DispatchKeySet.h"
#include "fake/tensor/stack.h"
#include "fake/tensor/storage.h"
#include "meta_kernels/core/context.h"

namespace faux::internal {

class Operator;

// A call whose inputs are fake, or have been made so.
struct FakeCall {
  // How the core would answer.
  enum class Route : uint8_t {
    kRule,
    kComposite,
    // A user's rule, or a third party's kernel: its work only stands in for the
    // real kernel's.
    kStandIn,
    // It would not, since a tensor is not strided, or is not to be.
    kOtherLayout,
    // Real code runs, or the call is refused.
    kElsewhere,
  };

  const Operator& op;
  Route route;
  // Of all the inputs.
  c10::DispatchKeySet keys;
  bool any_attachment;
};

// A mode has a list of these. The plainest calls, which a rule answers on
// storages with no attachment, may pass them by. Any thread may use one.
class Answerer {
 public:
  virtual ~Answerer() = default;

  // Replaces the arguments at the top of `stack` with the results. `next` does
  // that by the later answerers, and at last by the core.
  virtual void Answer(const FakeCall& /*call*/, Stack& /*stack*/,
                      absl::FunctionRef<void()> next) const {
    next();
  }

  // The first to choose decides.
  virtual std::optional<Size> ChooseSize(
      const SizeQuestion& /*question*/) const {
    return std::nullopt;
  }

  // For the twin of a real tensor's storage, or of a literal's.
  virtual std::shared_ptr<const Attachment> AttachmentFor(
      const at::Tensor& /*real*/, bool /*literal*/) const {
    return nullptr;
  }

  // Clauses for the DataDependentError of a call with these arguments.
  virtual std::string Explain(Values /*arguments*/) const { return ""; }

  // Something outside the dispatcher is being refused a fake tensor's data.
  virtual void OnDataRefused() const {}
};

using Answerers = c10::SmallVector<std::shared_ptr<const Answerer>, 3>;

// Sees the calls and storages of the user's modes, on the thread that started
// it and on its guests. Every StorageWatcher is one.
class Observer : public StorageWatcher {
 public:
  // `run` replaces the arguments at the top of `stack` with the results.
  virtual void Observe(const Operator& op, Stack& stack,
                       absl::FunctionRef<void()> run) = 0;
};

}  // namespace faux::internal

#endif  // FAUX_FAKE_DISPATCH_FEATURES_H_
