#include "fake/values/dynamic_sizes.h"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "fake/fake_mode.h"
#include "fake/internal/mode.h"
#include "fake/internal/operator.h"
#include "fake/symbolic/symbol_table.h"
#include "fake/symbolic/unknowns.h"
#include "fake/values/known_values.h"
#include "fake/values/recipe.h"
#include "meta_kernels/core/check.h"
#include "meta_kernels/core/dynamic_size.h"

namespace faux::internal {
namespace {

constexpr int64_t kLargestComputedSize = kMostKnownBytes / 8;

thread_local const KnownCall* known_call = nullptr;

std::optional<int64_t> CountOfMask(const void* mask) {
  auto* impl = static_cast<c10::TensorImpl*>(const_cast<void*>(mask));
  if (impl == nullptr || !HasKnownValues(*impl)) return std::nullopt;
  const at::Tensor values = ValuesOf(at::Tensor(
      c10::intrusive_ptr<c10::TensorImpl,
                         c10::UndefinedTensorImpl>::reclaim_copy(impl)));
  const Backstage backstage;
  return values.to(c10::kBool).sum().item<int64_t>();
}

std::optional<int64_t> SizeOfRealResult(Size low, std::optional<Size> high) {
  if (known_call == nullptr || known_call->op() == nullptr) return std::nullopt;
  const Operator& op = *known_call->op();
  const Values arguments = known_call->arguments();
  if (high.value_or(low) > kLargestComputedSize) return std::nullopt;
  if (!high) {
    // A length that has no bound is a sum or a maximum of the first argument.
    const at::Tensor counts = ValuesOf(arguments.front().toTensor());
    const Backstage backstage;
    if (counts.to(c10::kDouble).abs().sum().item<double>() >
        kLargestComputedSize) {
      return std::nullopt;
    }
  }
  const auto index = op.schema().argumentIndexWithName("dim");
  const bool has_dim = index && arguments[*index].isInt();
  return CallOnValues(op, arguments)
      .front()
      .toTensor()
      .size(has_dim ? arguments[*index].toInt() : 0);
}

std::optional<int64_t> Hinted(const SizeHint& hint, Size low,
                              std::optional<Size> high) {
  const c10::OperatorName* name = OperatorScope::Outermost();
  const UnknownSize size = {
      .op = name != nullptr ? c10::toString(*name) : "",
      .min = low.value(),
      .max = high ? std::optional(high->value()) : std::nullopt};
  const std::optional<int64_t> chosen = hint(size);
  FAUX_CHECK_VALUE(
      !chosen || (*chosen >= size.min && *chosen <= size.max.value_or(*chosen)),
      "size_hint gave ", *chosen, " for a size of ", size.op,
      " that lies between ", size.min, " and ",
      size.max ? std::to_string(*size.max) : "infinity");
  return chosen;
}

std::optional<Size> Answer(Size low, std::optional<Size> high,
                           const void* mask) {
  const Mode* mode = CurrentMode();
  std::optional<int64_t> size;
  if (mode != nullptr && mode->symbols() == nullptr) {
    size = CountOfMask(mask);
    if (!size) size = SizeOfRealResult(low, high);
  }
  if (!size && mode != nullptr && mode->size_hint() != nullptr) {
    size = Hinted(*mode->size_hint(), low, high);
  }
  return size ? Size(*size) : MakeUnknownSize(low, high, mask);
}

}  // namespace

KnownCall::KnownCall(const Operator* op, Values arguments)
    : op_(op), arguments_(arguments), outer_(std::exchange(known_call, this)) {}

KnownCall::~KnownCall() { known_call = outer_; }

void InstallDynamicSizes() { SetUnknownSizeMaker(Answer); }

}  // namespace faux::internal
