// How a fake mode treats the real tensors that its calls are given. A twin
// takes the place of each, so the real one keeps its data, gradient, version
// and history.

#ifndef FAUX_FAKE_DISPATCH_REAL_INPUTS_H_
#define FAUX_FAKE_DISPATCH_REAL_INPUTS_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "fake/dispatch/operator.h"
#include "fake/tensor/converter.h"
#include "fake/tensor/locks.h"
#include "fake/tensor/stack.h"

namespace faux::internal {

// A real tensor with data of its own, and not a wrapper or a sparse one.
bool IsPlainReal(const c10::TensorImpl& tensor);

// Thread-safe. Its mode must be the current one.
class RealInputs {
 public:
  // Which real tensors are no error. Those on the meta device never are.
  enum class Allowed : uint8_t {
    kNone,
    // Outside a mode, `x[[0, 1]]` makes a real tensor of the list.
    kIndices,
    kAll,
  };

  RealInputs(Allowed allowed, Converter::AttachmentFor attachment_for)
      : allowed_(allowed), converter_(std::move(attachment_for)) {}

  bool allows_all() const { return allowed_ == Allowed::kAll; }
  Converter& converter() { return converter_; }

  // Runs `call` with a twin for each argument that `wanted` picks. A result
  // that is such a twin becomes the real tensor again.
  void Replace(const Operator& op, Stack& stack,
               absl::FunctionRef<bool(const at::Tensor&, const Slot&)> wanted,
               absl::FunctionRef<void()> call);

  // The twin, unless the user has given that another layout.
  at::Tensor StandInFor(const at::Tensor& real);

  // Allows calls on a storage that PyTorch itself made real in the mode. One
  // over a buffer is not `writable`, since a write would not reach that.
  void Welcome(const c10::Storage& real, bool writable);

  // Whether the mode has written to the twin, so that the real data is stale.
  bool IsOverwritten(const at::Tensor& real);

 private:
  struct Note {
    // Keeps the address from being reused.
    c10::weak_intrusive_ptr<c10::StorageImpl> real;
    // Its version counts the writes through its views.
    at::Tensor twin;
    int64_t version = 0;
    bool written = false;
    bool welcome = false;
    bool writable = false;
  };

  Note& NoteOf(const c10::Storage& real);
  bool IsWelcome(const c10::Storage& real, bool written);
  bool Allows(const Operator& op, size_t argument, const at::Tensor& real);
  void NoteUse(const at::Tensor& real, const at::Tensor& twin, bool written);

  const Allowed allowed_;
  Converter converter_;
  Mutex mutex_;
  absl::flat_hash_map<const void*, Note> notes_;
  size_t next_sweep_ = 64;
};

// The tensor that the current mode's calls take for `tensor`. That is itself,
// unless it is real and the mode allows real inputs.
at::Tensor AsInput(const at::Tensor& tensor);

// Throws if a backward pass from `roots` would change a real tensor.
void CheckBackwardIsFake(c10::ArrayRef<at::Tensor> roots);

}  // namespace faux::internal

#endif  // FAUX_FAKE_DISPATCH_REAL_INPUTS_H_
