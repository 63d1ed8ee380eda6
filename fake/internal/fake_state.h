// The mode behind FakeMode: it admits a call's inputs, and runs it as the
// operator's plan says.

#ifndef FAUX_FAKE_INTERNAL_FAKE_STATE_H_
#define FAUX_FAKE_INTERNAL_FAKE_STATE_H_

#include <memory>

#include "fake/fake_mode.h"
#include "fake/internal/converter.h"
#include "fake/internal/mode.h"
#include "fake/internal/stack.h"

namespace faux::internal {

class FakeState final : public Mode,
                        public std::enable_shared_from_this<FakeState> {
 public:
  explicit FakeState(const FakeModeOptions& options);

  void Handle(const Operator& op, c10::DispatchKeySet keys,
              Stack& stack) override;

  const DeviceProfile* fake_cuda() const override { return &options_.cuda; }
  SymbolTable* symbols() const override { return symbols_.get(); }

  // Works whether or not this mode is active.
  at::Tensor FromTensor(const at::Tensor& tensor);

 private:
  void HandleRealInputs(const Operator& op, c10::DispatchKeySet keys,
                        Stack& stack);

  FakeModeOptions options_;
  std::shared_ptr<SymbolTable> symbols_;
  Converter converter_;
};

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_FAKE_STATE_H_
