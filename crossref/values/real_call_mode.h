// A mode that shows each real call to a function, which decides how it runs.

#ifndef FAUX_CROSSREF_VALUES_REAL_CALL_MODE_H_
#define FAUX_CROSSREF_VALUES_REAL_CALL_MODE_H_

#include <functional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "crossref/internal/checker.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/mode.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {

class RealCallMode : public Mode {
 public:
  void Handle(const Operator& op, c10::DispatchKeySet keys,
              Stack& stack) final {
    if (AnyFake(torch::jit::last(stack, op.plan().arguments.size()))) {
      RunOnFakeInputs(op, keys, stack);
    } else if (IsTransparent(op)) {
      PassOn(op, keys, stack);
    } else {
      Around(op, stack, [&](Stack& arguments) {
        const RealScope real;
        PassOn(op, keys, arguments);
      });
    }
  }

 private:
  // Replaces the arguments at the top of `stack` with results, as `real` would.
  virtual void Around(const Operator& op, Stack& stack,
                      absl::FunctionRef<void(Stack&)> real) = 0;
};

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_VALUES_REAL_CALL_MODE_H_
