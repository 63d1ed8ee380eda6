// Answers one call on PyTorch's fake tensors with Faux's rules. The tensors get
// twins of Faux, and the results are PyTorch's again.

#ifndef FAUX_PYTHON_BINDINGS_COMPILERS_PYTORCH_CALL_H_
#define FAUX_PYTHON_BINDINGS_COMPILERS_PYTORCH_CALL_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "fake/dispatch/operator.h"
#include "meta_kernels/device_profile.h"
#include "python/bindings/compilers/pytorch_tensors.h"

namespace faux::internal {

// Why a call is left to PyTorch.
struct Refusal {
  enum class Kind : uint8_t {
    kUnsupported,
    // PyTorch computes the values of such a call.
    kConstants,
    // A tensor is real, a subclass or another mode's.
    kOtherTensor,
    // The answer would fix the value of a symbol.
    kSpecializes,
  };

  Kind kind;
  std::string reason;
};

[[noreturn]] inline void LeaveToPyTorch(std::string reason) {
  throw Refusal{Refusal::Kind::kUnsupported, std::move(reason)};
}

// What the calls of one patch share.
struct PyTorchCallState {
  PyTorchTensors tensors;
  // It is asked when a call first needs the profile.
  pybind11::function find_gpu;
  std::optional<DeviceProfile> gpu;
  absl::flat_hash_set<size_t> seen_views;
};

// It throws a Refusal, or what the real kernel would.
pybind11::object AnswerPyTorchCall(const Operator& op, pybind11::handle mode,
                                   pybind11::handle args,
                                   pybind11::handle kwargs,
                                   PyTorchCallState& state);

}  // namespace faux::internal

#endif  // FAUX_PYTHON_BINDINGS_COMPILERS_PYTORCH_CALL_H_
