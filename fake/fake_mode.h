// Fake tensors: ordinary at::Tensors with sizes, strides, dtype, device,
// aliasing and autograd state, but no data.
//
//   faux::FakeMode mode;
//   torch::nn::Linear layer(1 << 20, 1 << 20);  // Allocates nothing.
//   layer(torch::randn({8, 1 << 20})).sum().backward();

#ifndef FAUX_FAKE_FAKE_MODE_H_
#define FAUX_FAKE_FAKE_MODE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/errors.h"                  // IWYU pragma: export
#include "meta_kernels/device_profile.h"  // IWYU pragma: export

namespace at {
class Tensor;
}  // namespace at

namespace faux {

class Symbols;

namespace internal {
class FakeState;
class ModeScope;
}  // namespace internal

// A size that depends on unknown values, such as the length of nonzero's
// result.
struct UnknownSize {
  // Like "aten::nonzero".
  std::string op;
  int64_t min = 0;
  // Empty if there is no bound.
  std::optional<int64_t> max;
};

// Returns a size within the bounds, or nothing to leave it unknown.
using SizeHint = std::function<std::optional<int64_t>(const UnknownSize&)>;

// The hint for the worst case.
inline std::optional<int64_t> UpperBound(const UnknownSize& size) {
  return size.max;
}

struct FakeModeOptions {
  // Converts real inputs as FromTensor does, where they would be an error.
  // Real tensors are never written to.
  bool allow_real_inputs = false;
  DeviceProfile cuda;
  // Sizes and items that depend on values become unknowns of this set, where
  // they would raise DataDependentError. The mode keeps a copy.
  const Symbols* symbols = nullptr;
  // Chooses the sizes that would raise DataDependentError or become unknowns.
  SizeHint size_hint = nullptr;
};

// While it lives, this thread's factories make fake tensors. Modes nest, and
// may end in any order. Fake tensors outlive them.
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
