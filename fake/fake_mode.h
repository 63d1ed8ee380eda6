// Fake tensors: ordinary at::Tensors with sizes, strides, dtype, device,
// aliasing and autograd state, but no data.
//
//   faux::FakeMode mode;
//   torch::nn::Linear layer(1 << 20, 1 << 20);  // Allocates nothing.
//   layer(torch::randn({8, 1 << 20})).sum().backward();

#ifndef FAUX_FAKE_FAKE_MODE_H_
#define FAUX_FAKE_FAKE_MODE_H_

#include <memory>

#include "meta_kernels/device_profile.h"  // IWYU pragma: export
#include "meta_kernels/errors.h"          // IWYU pragma: export

namespace at {
class Tensor;
}  // namespace at

namespace faux {

class Symbols;

namespace internal {
class FakeState;
class ModeScope;
}  // namespace internal

struct FakeModeOptions {
  // Converts real inputs as FromTensor does, where they would be an error.
  // Real tensors are never written to.
  bool allow_real_inputs = false;
  DeviceProfile cuda;
  // Sizes and items that depend on values become unknowns of this set, where
  // they would raise DataDependentError. The mode keeps a copy.
  const Symbols* symbols = nullptr;
};

// While it lives, this thread's factories make fake tensors. Modes nest, and
// must end in the reverse order of their start. Fake tensors outlive them.
class FakeMode {
 public:
  explicit FakeMode(const FakeModeOptions& options = {});
  FakeMode(const FakeMode&) = delete;
  FakeMode& operator=(const FakeMode&) = delete;
  ~FakeMode();

  // The fake twin of a real tensor, with its aliasing, view base, leafness,
  // version and gradient. The same tensor gives the same twin until its
  // metadata changes. A fake tensor is returned as it is.
  at::Tensor FromTensor(const at::Tensor& tensor);

 private:
  std::shared_ptr<internal::FakeState> state_;
  std::unique_ptr<internal::ModeScope> scope_;
};

bool IsFake(const at::Tensor& tensor);

}  // namespace faux

#endif  // FAUX_FAKE_FAKE_MODE_H_
