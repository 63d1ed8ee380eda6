#include "fake/values/dynamic_sizes.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "base/errors.h"
#include "fake/dispatch/operator.h"
#include "fake/values/known_values.h"
#include "fake/values/recipe.h"

namespace faux::internal {
namespace {

constexpr int64_t kLargestComputedSize = kMostKnownBytes / 8;

thread_local const KnownCall* known_call = nullptr;
thread_local int hiding_composites = 0;

std::optional<int64_t> CountOfMask(const void* mask) {
  auto* impl = static_cast<c10::TensorImpl*>(const_cast<void*>(mask));
  if (impl == nullptr || !HasKnownValues(*impl)) return std::nullopt;
  const at::Tensor values = ValuesOf(at::Tensor(
      c10::intrusive_ptr<c10::TensorImpl,
                         c10::UndefinedTensorImpl>::reclaim_copy(impl)));
  const UnseenRealCalls unseen;
  return values.count_nonzero().item<int64_t>();
}

std::optional<int64_t> SizeOfRealResult(Size low, std::optional<Size> high) {
  if (known_call == nullptr || known_call->op() == nullptr) return std::nullopt;
  const Operator& op = *known_call->op();
  const Values arguments = known_call->arguments();
  if (high.value_or(low) > kLargestComputedSize) return std::nullopt;
  if (!high) {
    // A length that has no bound is a sum or a maximum of the first argument.
    const at::Tensor counts = ValuesOf(arguments.front().toTensor());
    const UnseenRealCalls unseen;
    const MeteredKernels metered;
    if (counts.to(c10::kDouble, false, /*copy=*/true)
            .abs_()
            .sum()
            .item<double>() > kLargestComputedSize) {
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

}  // namespace

KnownCall::KnownCall(const Operator* op, Values arguments)
    : op_(op), arguments_(arguments), outer_(std::exchange(known_call, this)) {}

KnownCall::~KnownCall() { known_call = outer_; }

HiddenSizes::HiddenSizes() { ++hiding_composites; }

HiddenSizes::~HiddenSizes() { --hiding_composites; }

bool HiddenSizes::OnThisThread() { return hiding_composites > 0; }

std::optional<Size> SizeFromValues(const SizeQuestion& question) {
  const auto& [low, high, mask] = question;
  try {
    const std::optional<int64_t> count =
        CountOfMask(mask != nullptr ? mask->origin : nullptr);
    return count ? count : SizeOfRealResult(low, high);
  } catch (const OwnError&) {
    // The values could not be computed after all, and a hint may serve.
    return std::nullopt;
  }
}

}  // namespace faux::internal
