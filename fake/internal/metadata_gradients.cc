// Which results of a call on metadata require gradients. Autograd decides that
// by the inputs that do and by the kinds of dtype, and never by sizes. So it is
// asked once for each such pattern, on fake tensors.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "fake/dispatch/arguments.h"
#include "fake/dispatch/fit_argument.h"
#include "fake/dispatch/hook.h"
#include "fake/internal/embedding.h"
#include "fake/internal/metadata_call.h"
#include "fake/tensor/tensor.h"

namespace faux::internal {
namespace {

// Longer lists of tensors have too many patterns to keep.
constexpr size_t kLongestPattern = 64;

char KindOf(const TensorMeta& tensor) {
  if (!tensor.defined()) return '-';
  return tensor.is_complex() ? 'c' : tensor.is_floating() ? 'f' : 'i';
}

std::string PatternOf(c10::ArrayRef<Argument> arguments, TensorList results) {
  std::string pattern;
  for (const Argument& argument : arguments) {
    for (const TensorMeta& tensor : argument.tensors()) {
      const char kind = KindOf(tensor);
      pattern += tensor.requires_grad ? absl::ascii_toupper(kind) : kind;
    }
    if (argument.is_none() || !argument.tensors().empty()) pattern += ',';
  }
  for (const TensorMeta& result : results) pattern += KindOf(result);
  return pattern;
}

at::Tensor TensorOf(const TensorMeta& meta, bool may_be_written) {
  if (!meta.defined()) return {};
  at::Tensor tensor = MakeFakeTensorLike(meta);
  if (meta.wrapped_number)
    tensor.unsafeGetTensorImpl()->set_wrapped_number(true);
  tensor.set_requires_grad(meta.requires_grad);
  // A leaf cannot be written to.
  return may_be_written && meta.requires_grad ? tensor.clone() : tensor;
}

std::vector<bool> AskAutograd(const Plan& plan,
                              c10::ArrayRef<Argument> arguments,
                              const DeviceProfile& gpu) {
  const Size::KeptSymbols kept;
  const IsolatedMode mode({.cuda = gpu}, /*grad_enabled=*/true);
  Stack stack = BoxedArguments(
      plan, arguments,
      [&](const TensorMeta& meta) { return TensorOf(meta, plan.writes); },
      std::identity());
  // Autograd's fallback looks only into lists of the right type.
  for (size_t i = 0; i < stack.size(); ++i)
    stack[i] = FitArgument(*plan.schema, i, std::move(stack[i]));
  CallBoxed(FindOperator(c10::toString(plan.schema->operator_name())), stack);
  std::vector<bool> flags;
  const auto add = [&](const c10::IValue& value) {
    if (value.isTensor())
      flags.push_back(value.toTensor().defined() &&
                      value.toTensor().requires_grad());
  };
  for (const c10::IValue& result : stack) {
    add(result);
    if (result.isList()) std::ranges::for_each(result.toListRef(), add);
  }
  return flags;
}

}  // namespace

bool MetadataCaller::Differentiate(const Plan& plan,
                                   c10::ArrayRef<Argument> arguments,
                                   Results& results) const {
  using Key = std::pair<const Plan*, std::string>;
  thread_local absl::flat_hash_map<Key, std::vector<bool>> known;
  Key key = {&plan, PatternOf(arguments, results.tensors)};
  if (key.second.size() > kLongestPattern) return false;
  auto found = known.find(key);
  if (found == known.end()) {
    const auto flags =
        Caught([&] { return AskAutograd(plan, arguments, gpu_); });
    if (!flags.ok() || flags->size() != results.tensors.size()) return false;
    found = known.emplace(std::move(key), *flags).first;
  }
  for (size_t i = 0; i < results.tensors.size(); ++i)
    results.tensors[i].requires_grad = found->second[i];
  return true;
}

}  // namespace faux::internal
