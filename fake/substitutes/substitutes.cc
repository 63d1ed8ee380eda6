#include "fake/substitutes/substitutes.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "fake/dispatch/hook.h"
#include "fake/tensor/layouts.h"

namespace faux::internal {
namespace {

// Whether it has symbols, and no tensor that is not strided.
bool IsOnSymbols(Values arguments) {
  bool symbolic = std::ranges::any_of(arguments, IsSymbolic);
  bool strided = true;
  ForEachTensor(arguments, [&](const at::Tensor& tensor) {
    symbolic |= tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
    strided &= !HasOtherLayout(tensor.key_set());
  });
  return symbolic && strided;
}

Substitute KindOf(std::string_view name) {
  return absl::ConsumePrefix(&name, "aten::") ? SubstituteOf(name)
                                              : Substitute::kNone;
}

MaybeResults OnSymbols(const Operator& op, Values arguments) {
  if (!IsOnSymbols(arguments)) return std::nullopt;
  return KeepingSymbols(KindOf(op.name()))(op, arguments);
}

}  // namespace

Substitutes SubstitutesFor(std::string_view name) {
  const Substitute kind = KindOf(name);
  Substitutes found = {.on_symbols = KeepingSymbols(kind) != nullptr ? OnSymbols
                                                                     : nullptr};
  for (const auto find :
       {ReadingNoData, ReadingLengths, ProtectingRealTensors}) {
    if (found.on_fakes == nullptr) found.on_fakes = find(kind);
  }
  return found;
}

Stack Called(std::string_view name, Stack arguments) {
  FindOperator(name).handle().callBoxed(arguments);
  return arguments;
}

}  // namespace faux::internal
