#include "fake/fake_mode.h"

#include <memory>

#include "ATen/core/Tensor.h"
#include "fake/internal/fake_state.h"
#include "fake/internal/mode.h"
#include "fake/internal/tensor.h"

namespace faux {

FakeMode::FakeMode(const FakeModeOptions& options)
    : state_(std::make_shared<internal::FakeState>(
          options, internal::FakeState::Owner::kUser)),
      scope_(std::make_unique<internal::ModeScope>(state_)) {}

FakeMode::~FakeMode() = default;

at::Tensor FakeMode::FromTensor(const at::Tensor& tensor) {
  return state_->FromTensor(tensor);
}

bool IsFake(const at::Tensor& tensor) {
  return internal::IsFake(*tensor.unsafeGetTensorImpl());
}

}  // namespace faux
