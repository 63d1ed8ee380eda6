#include "crossref/audit/process/shrink.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <utility>

#include "crossref/audit/report/reproducer.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/audit/variations/relations.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {

namespace {

constexpr size_t kMostAttempts = 60;
constexpr int64_t kMostElements = 1 << 14;

// So that the call stays one that a program would make.
bool ChangeIfSafe(ParsedCall& call, int64_t from, int64_t to) {
  // Such as that of a table, which bytes index.
  constexpr int64_t kMostOwnSize = 256;
  const Sizes first = TensorsOf(call)[0]->meta.sizes;
  if (from <= kMostOwnSize && std::ranges::count(first, Size(from)) == 0)
    return false;
  ParsedCall changed = call;
  const Resizing resizing = ChangeSize(changed, from, to);
  if (resizing.doubt == Doubt::kOdd || resizing.changed_number) return false;
  call = std::move(changed);
  return true;
}

class Shrinker {
 public:
  Shrinker(Trial trial, absl::FunctionRef<bool(const Trial&)> still_fails)
      : best_(std::move(trial)),
        still_fails_(still_fails),
        tried_{KeyOf(best_)} {}

  Trial Run() && {
    do {
      progressed_ = false;
      Try([](Trial& trial) { trial.autocast = trial.no_grad = false; });
      SimplifyTensors();
      ShrinkSizes();
      RestoreDefaults();
    } while (progressed_);
    return std::move(best_);
  }

 private:
  bool Try(absl::FunctionRef<void(Trial&)> edit) {
    if (tried_.size() > kMostAttempts) return false;
    Trial candidate = best_;
    edit(candidate);
    if (!tried_.insert(KeyOf(candidate)).second || !still_fails_(candidate))
      return false;
    best_ = std::move(candidate);
    return progressed_ = true;
  }

  size_t TensorCount() const { return TensorsOf(best_.call).size(); }

  bool HasOneShape() const {
    const std::vector<const TensorLiteral*> tensors = TensorsOf(best_.call);
    return std::ranges::all_of(tensors, [&](const TensorLiteral* tensor) {
      return tensor->meta.sizes == tensors[0]->meta.sizes;
    });
  }

  void SimplifyTensors() {
    Try([](Trial& trial) { SetRequiresGrad(trial.call, kAllTensors, false); });
    Try([](Trial& trial) { MakeDense(trial.call, kAllTensors); });
    for (size_t i = 0; i < TensorCount(); ++i) {
      Try([&](Trial& trial) { SetRequiresGrad(trial.call, i, false); });
      Try([&](Trial& trial) { MakeDense(trial.call, i); });
      Try([&](Trial& trial) { ForgetValues(trial.call, i); });
    }
  }

  // Sizes stop at 2, since 0 and 1 tend to fail for reasons of their own.
  void ShrinkSizes() {
    for (const int64_t from : DistinctSizes(best_.call)) {
      for (const int64_t to : {int64_t{2}, int64_t{3}, from / 2}) {
        // A small size may be fixed, as the four numbers of a box are.
        if (to >= 2 && to < from && (from > 8 || HasOneShape()) &&
            Try([&](Trial& trial) { ChangeIfSafe(trial.call, from, to); })) {
          break;
        }
      }
    }
  }

  void RestoreDefaults() {
    const auto& schema = best_.op().schema().arguments();
    for (size_t i = 0; i < schema.size(); ++i) {
      if (!schema[i].default_value() || best_.call.pinned_values.contains(i))
        continue;
      Try([&](Trial& trial) {
        trial.call.arguments[i] = {*schema[i].default_value()};
      });
    }
  }

  Trial best_;
  const absl::FunctionRef<bool(const Trial&)> still_fails_;
  std::set<std::string> tried_;
  bool progressed_ = false;
};

}  // namespace

Trial Shrink(Trial trial, absl::FunctionRef<bool(const Trial&)> still_fails) {
  return Shrinker(std::move(trial), still_fails).Run();
}

ParsedCall ScaledDown(ParsedCall call,
                      absl::FunctionRef<bool(const ParsedCall&)> works) {
  // Multiples of 8 suit most kernels, and stay apart from each other.
  int64_t to = 8;
  for (const int64_t from : DistinctSizes(call)) {
    if (ElementsOf(call) <= kMostElements || from <= to) break;
    ParsedCall smaller = call;
    // Blocks and segments may need the sizes to keep their ratios.
    if (!ChangeIfSafe(smaller, from, to) &&
        !ChangeIfSafe(smaller, from, from / 8))
      continue;
    for (TensorLiteral* tensor : TensorsOf(smaller)) {
      const auto count = static_cast<size_t>(tensor->meta.numel().value());
      if (tensor->values.size() > count) tensor->values.resize(count);
    }
    if (!works(smaller)) continue;
    call = std::move(smaller);
    to += 8;
  }
  return call;
}

}  // namespace faux::internal
