#include "crossref/rewrites/stage_search.h"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/check.h"
#include "crossref/internal/checker.h"
#include "crossref/internal/copies.h"
#include "crossref/values/real_call_mode.h"
#include "crossref/values/repeatable.h"
#include "fake/dispatch/mode_scope.h"
#include "fake/tensor/call_text.h"

namespace faux::internal {

namespace {

constexpr size_t kDecompositions = 1;
constexpr size_t kCrossRef = 2;
constexpr size_t kFirstOfUser = 3;
constexpr size_t kNoLimit = std::numeric_limits<size_t>::max();

// Runs the decompositions that the ladder allows, in place of their operators.
class Decomposing final : public RealCallMode {
 public:
  Decomposing(const Decompositions& table, StageSearch& ladder)
      : table_(table), search_(ladder) {}

 private:
  void Around(const Operator& op, Stack& stack,
              absl::FunctionRef<void(Stack&)> real) override {
    const auto entry = table_.find(&op);
    if (entry == table_.end() || RunningDecomposition::Includes(op) ||
        !search_.Applies("decompositions", "decomposition",
                         DescribeCall(op.schema(), stack))) {
      return real(stack);
    }
    const size_t count = op.plan().arguments.size();
    Stack own = WithOwnLists(torch::jit::last(stack, count));
    try {
      const RunningDecomposition running(op);
      const RealScope unwatched;
      entry->second(own);
    } catch (const OwnError& error) {
      if (error.kind() != ErrorKind::kUnsupported) throw;
      return real(stack);
    }
    torch::jit::drop(stack, count);
    stack.insert(stack.end(), own.begin(), own.end());
  }

  const Decompositions& table_;
  StageSearch& search_;
};

// Hands the calls that the ladder allows to CrossRef.
class CrossReferencing final : public Mode {
 public:
  CrossReferencing(CrossRefOptions options,
                   std::shared_ptr<const FakeSide> side, StageSearch& ladder)
      : checker_(std::move(options), std::move(side)), search_(ladder) {}

  void Handle(const Operator& op, c10::DispatchKeySet keys,
              Stack& stack) override {
    if (IsTransparent(op) ||
        AnyFake(torch::jit::last(stack, op.plan().arguments.size())) ||
        search_.Applies("crossref", "fake kernel",
                        DescribeCall(op.schema(), stack))) {
      return checker_.Handle(op, keys, stack);
    }
    const RealScope real;
    PassOn(op, keys, stack);
  }

 private:
  Checker checker_;
  StageSearch& search_;
};

CrossRefOptions StoppingAtFirst(CrossRefOptions options) {
  options.keep_going = false;
  return options;
}

}  // namespace

StageSearch::StageSearch(Decompositions decompositions,
                         CrossRefOptions crossref,
                         std::shared_ptr<const FakeSide> side)
    : decompositions_(std::move(decompositions)),
      crossref_(StoppingAtFirst(std::move(crossref))),
      side_(std::move(side)),
      stages_{{"eager"},
              {"decompositions", {"decomposition"}},
              {"crossref", {"fake kernel"}}} {}

void StageSearch::AddStage(std::string_view name,
                           const std::vector<std::string>& subsystems) {
  const std::scoped_lock lock(mutex_);
  FAUX_CHECK_VALUE(
      !name.empty() && std::ranges::count(stages_, name, &Stage::name) == 0,
      "a stage needs a name of its own, not '", name, "'");
  stages_.push_back({std::string(name), subsystems});
}

size_t StageSearch::IndexOf(std::string_view stage) const {
  const auto found = std::ranges::find(stages_, stage, &Stage::name);
  FAUX_CHECK_VALUE(found != stages_.end(), "there is no stage named '", stage,
                   "'; add it first");
  return found - stages_.begin();
}

bool StageSearch::Reaches(size_t stage) const {
  return !stage_ || stage == *stage_ ||
         (stage >= kFirstOfUser && stage < *stage_);
}

bool StageSearch::Enabled(std::string_view stage) const {
  const std::scoped_lock lock(mutex_);
  return Reaches(IndexOf(stage));
}

bool StageSearch::Applies(std::string_view stage, std::string_view subsystem,
                          std::string_view description) {
  const std::scoped_lock lock(mutex_);
  const size_t index = IndexOf(stage);
  FAUX_CHECK_VALUE(std::ranges::count(stages_[index].subsystems, subsystem) > 0,
                   "the stage '", stage, "' has no subsystem named '",
                   subsystem, "'");
  if (index != stage_) return Reaches(index);
  if (applied_.size() == limit_) return false;
  applied_.push_back({std::string(subsystem), std::string(description)});
  return true;
}

std::optional<StageSearch::Failure> StageSearch::Try(
    const std::function<bool()>& test, size_t stage, size_t limit) {
  {
    const std::scoped_lock lock(mutex_);
    stage_ = stage;
    limit_ = limit;
    applied_.clear();
  }
  const SavedRandomState random(c10::kCPU);
  bool passed = false;
  const Outcome outcome = Attempt([&] {
    std::optional<ModeScope> scope;
    if (stage == kDecompositions)
      scope.emplace(std::make_shared<Decomposing>(decompositions_, *this));
    if (stage == kCrossRef)
      scope.emplace(
          std::make_shared<CrossReferencing>(crossref_, side_, *this));
    passed = test();
  });
  if (passed) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  return Failure{outcome.raised() ? absl::StrCat(outcome.error_type, ": ",
                                                 outcome.error_message)
                                  : "",
                 std::move(applied_)};
}

Bisection StageSearch::Search(const std::function<bool()>& test, size_t stage,
                              Failure failure) {
  // The test fails with `high` applications, and passes with fewer than `low`.
  size_t low = 0;
  size_t high = failure.applications.size();
  while (low < high) {
    const size_t middle = low == 0 ? 0 : low + (high - low) / 2;
    if (std::optional<Failure> earlier = Try(test, stage, middle)) {
      failure = *std::move(earlier);
      high = std::min(middle, failure.applications.size());
    } else {
      low = middle + 1;
    }
  }
  Bisection found = {.stage = stages_[stage].name,
                     .description = "the test fails with nothing applied"};
  if (high > 0) {
    const Application& last = failure.applications[high - 1];
    found.subsystem = last.subsystem;
    found.number = std::ranges::count(failure.applications, last.subsystem,
                                      &Application::subsystem) -
                   1;
    found.description = last.description;
  }
  if (!failure.error.empty())
    absl::StrAppend(&found.description, "\n", failure.error);
  return found;
}

Bisection StageSearch::Run(const std::function<bool()>& test) {
  const absl::Cleanup finish = [&] {
    const std::scoped_lock lock(mutex_);
    stage_.reset();
  };
  for (size_t stage = 0; stage < stages_.size(); ++stage) {
    if (stage == kDecompositions && decompositions_.empty()) continue;
    if (std::optional<Failure> failure = Try(test, stage, kNoLimit)) {
      return Search(test, stage, *std::move(failure));
    }
  }
  return {.description = "the test passes at every stage"};
}

}  // namespace faux::internal
