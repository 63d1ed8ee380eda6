// What some of LibTorch's composite kernels assume without a check. On other
// input they crash, or loop as long as a size that only a fake tensor can have.
// Symbols pass every check, so that none leaves a guard.
//
//   rules.Describe("_add_batch_dim", {.precondition = [](const NamedCall& call)
//   {
//     FAUX_CHECK(call.tensor("self").dim() > 0, "self has no dimension");
//   }});

#ifndef FAUX_META_KERNELS_CORE_PRECONDITION_H_
#define FAUX_META_KERNELS_CORE_PRECONDITION_H_

#include <optional>
#include <string_view>

#include "meta_kernels/core/call.h"

namespace faux::internal {

// One precondition serves all overloads, so it finds arguments by name.
class NamedCall {
 public:
  // Empty for a symbol, and for what the call does not have.
  using Number = std::optional<int64_t>;

  NamedCall(c10::ArrayRef<Argument> arguments,
            c10::ArrayRef<std::string_view> names)
      : arguments_(arguments), names_(names) {}

  // None if this overload has no such argument.
  const Argument& operator[](std::string_view name) const;
  // Refuses an undefined one.
  const TensorMeta& tensor(std::string_view name) const;
  Number number(std::string_view name) const;
  Number size(std::string_view name, Number dim) const;
  static Number SizeOf(const TensorMeta& tensor, int64_t dim);

  void CheckBetween(std::string_view name, int64_t low, int64_t high) const;

 private:
  c10::ArrayRef<Argument> arguments_;
  c10::ArrayRef<std::string_view> names_;
};

// Throws if the kernel must not run.
using Precondition = void (*)(const NamedCall&);

// For a kernel that loops this often.
void CheckRepeats(NamedCall::Number count);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_CORE_PRECONDITION_H_
