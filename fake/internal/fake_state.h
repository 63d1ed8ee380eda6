// The mode behind FakeMode: it admits a call's inputs, and runs it as the
// operator's plan says.

#ifndef FAUX_FAKE_INTERNAL_FAKE_STATE_H_
#define FAUX_FAKE_INTERNAL_FAKE_STATE_H_

#include <cstdint>
#include <memory>

#include "fake/fake_mode.h"
#include "fake/internal/converter.h"
#include "fake/internal/mode.h"
#include "fake/internal/stack.h"
#include "fake/internal/storage.h"

namespace faux::internal {

class FakeState final : public Mode,
                        public std::enable_shared_from_this<FakeState> {
 public:
  enum class Owner : uint8_t {
    // Infer, CrossRef and others that want metadata alone.
    kEngine,
    // A call on fake tensors outside any mode.
    kCall,
    kUser,
  };

  explicit FakeState(const FakeModeOptions& options,
                     Owner owner = Owner::kEngine);

  void Handle(const Operator& op, c10::DispatchKeySet keys,
              Stack& stack) override;

  const DeviceProfile* fake_cuda() const override { return &cuda_; }
  SymbolTable* symbols() const override { return symbols_.get(); }
  const SizeHint* size_hint() const override {
    return size_hint_ ? &size_hint_ : nullptr;
  }
  StorageList* storages() const override { return storages_.get(); }

  // Works whether or not this mode is active.
  at::Tensor FromTensor(const at::Tensor& tensor);

 private:
  void HandleRealInputs(const Operator& op, c10::DispatchKeySet keys,
                        Stack& stack);

  const bool allow_real_inputs_;
  // Whether more than literals have values. With symbols, a constant or a real
  // tensor may only be an example of an input.
  const bool keeps_values_;
  const DeviceProfile cuda_;
  const SizeHint size_hint_;
  const std::shared_ptr<SymbolTable> symbols_;
  const StorageList::Owner storages_;
  Converter converter_;
};

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_FAKE_STATE_H_
