#include "crossref/rewrites/compare_callables.h"

#include <algorithm>
#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c10/core/GradMode.h"
#include "crossref/internal/copies.h"
#include "crossref/internal/fake_side.h"
#include "crossref/values/altered_copies.h"
#include "crossref/values/compare_values.h"
#include "crossref/values/repeatable.h"
#include "fake/dispatch/mode.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {

namespace {

struct Passes {
  // With requires_grad as it was before the call.
  Run inputs;
  Run forward;
  Run backward;
};

class CallableComparison {
 public:
  CallableComparison(const Callee& callee, Callable reference,
                     Callable candidate, Values arguments,
                     const CallableChecks& checks)
      : callee_(callee),
        reference_(reference),
        candidate_(candidate),
        arguments_(arguments),
        checks_(checks),
        random_(DeviceOfCall(arguments)) {}

  Verdict Finish() && {
    const bool gradients = checks_.gradients && !LeavesOf(arguments_).empty();
    // A model needs its one run to have a history; an operator must have none.
    const bool together = gradients && callee_.op == nullptr;
    const Passes expected = Start(reference_, CopiesOf(arguments_), together);
    const bool drew = random_.Advanced();
    const Passes actual = Start(candidate_, CopiesOf(arguments_), together);
    if (actual.forward.outcome.error_type == kMismatch) {
      std::rethrow_exception(actual.forward.outcome.error);
    }
    verdict_ = Compare(callee_, expected.forward.outcome,
                       actual.forward.outcome, checks_.metadata);
    if (expected.forward.raised() && callee_.op == nullptr) {
      std::rethrow_exception(expected.forward.outcome.error);
    }
    if (expected.forward.raised() || actual.forward.raised())
      return std::move(verdict_);
    if (callee_.op != nullptr && (drew || IsUninitialized(*callee_.op))) {
      verdict_.skip_reason = "random or uninitialized values are not compared";
    } else if (CompareForward(expected.forward, actual.forward) && gradients) {
      const Passes first =
          together ? expected : Start(reference_, CopiesOf(arguments_), true);
      CompareBackward(
          first,
          together ? actual : Start(candidate_, CopiesOf(arguments_), true));
    }
    return std::move(verdict_);
  }

 private:
  static bool IsUninitialized(const Operator& op) {
    const ValueEffect effect = op.plan().facts->values;
    return effect == ValueEffect::kLeavesUninitialized ||
           effect == ValueEffect::kResizes;
  }

  Passes Start(Callable call, Stack copies, bool backward) {
    random_.Restore();
    if (!backward) {
      const c10::NoGradGuard no_grad;
      for (const at::Tensor& leaf : LeavesOf(copies))
        leaf.set_requires_grad(false);
      return {.forward = Perform(call, std::move(copies))};
    }
    c10::impl::LocalDispatchKeySet keys =
        c10::impl::tls_local_dispatch_key_set();
    keys.excluded_ =
        keys.excluded_ - c10::autograd_dispatch_keyset_with_ADInplaceOrView;
    const c10::impl::ForceDispatchKeyGuard with_autograd(keys);
    const c10::AutoGradMode grad_mode(true);
    Passes passes = {.inputs = {.arguments = arguments_.vec()}};
    const std::vector<at::Tensor> leaves = GiveHistory(copies);
    passes.forward = Perform(call, std::move(copies));
    if (!passes.forward.raised()) {
      passes.backward = Differentiate(
          callee_.op != nullptr ? LikeFirst(passes.forward) : passes.forward,
          leaves);
    }
    return passes;
  }

  // An operator may declare results such as a mean not differentiable, and its
  // decomposition cannot. The first run, of the reference, says which.
  Run LikeFirst(Run forward) {
    size_t next = 0;
    for (c10::IValue& result : forward.results) {
      result = MapTensors(result, [&](const at::Tensor& tensor) {
        if (next == differentiable_.size())
          differentiable_.push_back(tensor.requires_grad());
        return differentiable_[next++] ? tensor : tensor.detach();
      });
    }
    return forward;
  }

  // A copy is a leaf only if its original is, so that code may write to it
  // exactly when it could write to the original.
  std::vector<at::Tensor> GiveHistory(Values copies) const {
    const std::vector<at::Tensor> originals = LeavesOf(arguments_);
    std::vector<at::Tensor> leaves = LeavesOf(copies);
    for (size_t i = 0; i < leaves.size() && callee_.op == nullptr; ++i) {
      const at::Tensor copy = leaves[i];
      if (originals[i].is_leaf() || !copy.is_leaf() ||
          std::ranges::count(copy.strides(), 0) > 0)
        continue;
      copy.set_requires_grad(false);
      leaves[i] = copy.clone().requires_grad_();
      copy.copy_(leaves[i]);
    }
    return leaves;
  }

  Passes InFloat64(bool backward) {
    return Start(reference_, CastCopies(callee_.op, arguments_, kDouble),
                 backward);
  }

  std::optional<Passes> Precisely(bool backward) {
    if (checks_.tolerance || !HasHalfFloats(arguments_)) return std::nullopt;
    return InFloat64(backward);
  }

  // Where sums cancel, as before a batch norm, the reference is itself far from
  // the truth. A run in float64 shows that, or else one on inputs a few
  // roundings away.
  bool IsRounding(bool backward,
                  absl::FunctionRef<bool(const Passes&)> explains) {
    if (checks_.tolerance) return false;
    if (!explains(InFloat64(backward)) &&
        (HasHalfFloats(arguments_) ||
         !explains(Start(reference_, NudgedCopies(arguments_), backward))))
      return false;
    verdict_.skip_reason = absl::StrCat(
        "the ", backward ? "gradients" : "values",
        " differ, but by no more than the reference's own rounding explains");
    return true;
  }

  // Whether the values agree.
  bool CompareForward(const Run& expected, const Run& actual) {
    const std::optional<Passes> precise = Precisely(false);
    const Judging judging = {checks_.tolerance,
                             precise ? &precise->forward : nullptr};
    std::vector<Finding> findings =
        CompareValues(callee_, expected, actual, judging);
    if (HasResultWithoutValues(expected))
      verdict_.skip_reason =
          "the values of a nested, quantized or meta result are not compared";
    const auto explains = [&](const Passes& other) {
      return CompareValues(callee_, expected, actual,
                           {.precise = &other.forward, .allows_rounding = true})
          .empty();
    };
    if (!findings.empty() && IsRounding(/*backward=*/false, explains))
      findings.clear();
    const bool agree = findings.empty();
    std::ranges::move(findings, std::back_inserter(verdict_.findings));
    return agree;
  }

  void CompareBackward(const Passes& expected, const Passes& actual) {
    if (expected.forward.raised() || expected.backward.raised()) {
      verdict_.skip_reason = "the reference has no backward pass";
      return;
    }
    if (const Run& failed =
            actual.forward.raised() ? actual.forward : actual.backward;
        failed.raised()) {
      // A decomposition that runs below autograd need not have a derivative.
      if (callee_.op != nullptr) {
        verdict_.skip_reason = "the decomposition has no backward pass";
      } else {
        verdict_.findings.push_back({.op = std::string(callee_.name),
                                     .phase = Phase::kBackward,
                                     .subject = "call",
                                     .field = "error",
                                     .real = "returned",
                                     .fake = DescribeEnding(failed.outcome)});
      }
      return;
    }
    const std::optional<Passes> precise = Precisely(true);
    std::vector<Finding> findings = CompareGradients(
        callee_, expected.inputs, expected.backward, actual.backward,
        {checks_.tolerance, precise ? &precise->backward : nullptr});
    const auto explains = [&](const Passes& other) {
      return CompareGradients(
                 callee_, expected.inputs, expected.backward, actual.backward,
                 {.precise = &other.backward, .allows_rounding = true})
          .empty();
    };
    if (!findings.empty() && IsRounding(/*backward=*/true, explains)) return;
    // At a kink or a tie, either side's gradient is right.
    if (!findings.empty() && callee_.op != nullptr) {
      const Stack nudged = NudgedCopies(arguments_);
      const Passes near_expected = Start(reference_, CopiesOf(nudged), true);
      const Passes near_actual = Start(candidate_, CopiesOf(nudged), true);
      if (CompareGradients(callee_, expected.inputs, near_expected.backward,
                           near_actual.backward, {checks_.tolerance})
              .empty()) {
        return;
      }
    }
    std::ranges::move(findings, std::back_inserter(verdict_.findings));
  }

  const Callee& callee_;
  const Callable reference_;
  const Callable candidate_;
  const Values arguments_;
  const CallableChecks& checks_;
  SavedRandomState random_;
  std::vector<bool> differentiable_;
  Verdict verdict_;
};

}  // namespace

Verdict CompareCallables(const Callee& callee, Callable reference,
                         Callable candidate, Values arguments,
                         const CallableChecks& checks) {
  const RealScope real;
  const SilencedWarnings quiet;
  if (std::ranges::any_of(arguments, &c10::IValue::isGenerator)) {
    return NotCompared("running it twice would advance its generator");
  }
  try {
    return CallableComparison(callee, reference, candidate, arguments, checks)
        .Finish();
  } catch (const OwnError& error) {
    if (error.kind() == ErrorKind::kMismatch || callee.op == nullptr) throw;
    return NotCompared(error.reason());
  }
}

}  // namespace faux::internal
