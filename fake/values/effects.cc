#include "fake/values/effects.h"

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string_view>

#include "absl/strings/match.h"

namespace faux::internal {
namespace {

bool IsOneOf(std::string_view name,
             std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

Source SourceOf(const c10::OperatorHandle& op) {
  const std::string_view name = op.schema().name();
  if (op.hasTag(at::Tag::nondeterministic_seeded)) return Source::kRandom;
  return absl::StrContains(name, "empty") || name == "aten::from_file"
             ? Source::kNowhere
             : Source::kInputs;
}

Effect EffectOn(const c10::OperatorHandle& op, size_t argument) {
  const std::string_view name = op.schema().name();
  const c10::Argument& formal = op.schema().arguments()[argument];
  // The schemas of batch norm do not say that it writes to these.
  if (IsOneOf(formal.name(), {"running_mean", "running_var"})) {
    return Effect::kUpdated;
  }
  if (formal.alias_info() == nullptr || !formal.alias_info()->isWrite() ||
      op.hasTag(at::Tag::inplace_view) || name == "aten::record_stream") {
    return Effect::kRead;
  }
  // GradScaler then takes the step, as it nearly always does on a GPU.
  if (name == "aten::_amp_foreach_non_finite_check_and_unscale_" &&
      formal.name() == "found_inf") {
    return Effect::kRarelyUpdated;
  }
  const bool fills =
      IsOneOf(name, {"aten::fill_", "aten::zero_", "aten::copy_",
                     "aten::_foreach_zero_", "aten::_foreach_copy_",
                     "aten::uniform_", "aten::normal_", "aten::log_normal_",
                     "aten::cauchy_", "aten::exponential_", "aten::geometric_",
                     "aten::bernoulli_", "aten::random_"});
  return fills || formal.is_out() ? Effect::kOverwritten : Effect::kUpdated;
}

}  // namespace faux::internal
