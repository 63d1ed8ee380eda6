#include "infer/direct.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <optional>
#include <utility>

#include "base/check.h"
#include "infer/branching_calls.h"
#include "infer/evaluate.h"
#include "infer/foreign_call.h"
#include "infer/symbolic_rule.h"
#include "symbolic/operator_scope.h"

namespace faux::internal {

namespace {

using Arguments = c10::ArrayRef<Argument>;

bool AsksForOtherLayout(const Plan& plan, Arguments arguments) {
  if (plan.layout_index < 0) return false;
  const Argument& layout = arguments[plan.layout_index];
  const Argument& dtype = arguments[std::max(plan.layout_index - 1, 0)];
  return (!layout.is_none() &&
          layout.integer != static_cast<int64_t>(c10::kStrided)) ||
         (dtype.kind == Argument::Kind::kInteger &&
          c10::isQIntType(static_cast<Dtype>(dtype.integer.value())));
}

// Autograd has an error of its own for the lists of a foreach operator.
[[gnu::noinline]] bool HasUnequalLists(const Plan& plan, Arguments arguments) {
  if (!plan.schema->name().starts_with("aten::_foreach")) return false;
  std::optional<uint32_t> length;
  return std::ranges::any_of(arguments, [&](const Argument& argument) {
    return argument.kind == Argument::Kind::kTensorList &&
           std::exchange(length, argument.length).value_or(argument.length) !=
               argument.length;
  });
}

bool AnyGradient(Arguments arguments) {
  return std::ranges::any_of(arguments, [](const Argument& argument) {
    return std::ranges::any_of(argument.tensors(), &TensorMeta::requires_grad);
  });
}

// Autograd has checks of its own for these. A composite writes only to what it
// has made, and so to no leaf.
[[gnu::noinline]] bool MayRefuseWrite(const Plan& plan, Arguments arguments,
                                      bool records, bool is_inner) {
  if (records && (!is_inner || plan.out_count > 0)) return true;
  for (size_t i = 0; i < arguments.size() && !is_inner; ++i) {
    if (plan.arguments[i].written && AnyGradient(arguments[i])) return true;
  }
  return false;
}

// Whether nothing that lies between the user and the hook would act.
bool ReachesRuleAsItIs(const Plan& plan, Arguments arguments, bool records,
                       bool is_inner) {
  bool any_tensor = false;
  bool all_on_cpu = true;
  bool any_gradient = false;
  int lists = 0;
  for (const Argument& argument : arguments) {
    lists += argument.kind == Argument::Kind::kTensorList ? 1 : 0;
    for (const TensorMeta& tensor : argument.tensors()) {
      if (!tensor.defined()) continue;
      // LibTorch's composites take other ways on the meta device.
      if (tensor.conj || tensor.neg || tensor.zero ||
          (plan.composite != nullptr && tensor.device.is_meta()))
        return false;
      any_tensor = true;
      all_on_cpu &= tensor.device.is_cpu();
      any_gradient |= tensor.requires_grad;
    }
  }
  if (lists > 1 && HasUnequalLists(plan, arguments)) return false;
  if (any_gradient && plan.writes &&
      MayRefuseWrite(plan, arguments, records, is_inner))
    return false;
  const bool has_kernel =
      any_tensor ? plan.runs_on_cpu || !all_on_cpu : plan.runs_without_tensors;
  return has_kernel && !AsksForOtherLayout(plan, arguments);
}

// _reshape_alias takes any numbers, and LibTorch then replaces some.
bool AnyNegative(Sizes values) {
  return std::ranges::any_of(
      values, [](Size value) { return value.is_plain() && value < 0; });
}

bool HasSoundLayout(const TensorMeta& result) {
  // Small numbers need no closer look.
  uint64_t bits = 0;
  for (int64_t dim = 0; dim < result.dim(); ++dim) {
    bits |= std::bit_cast<uint64_t>(result.sizes[dim]) |
            std::bit_cast<uint64_t>(result.strides[dim]) >> 48;
  }
  if (result.dim() <= 4 && bits < (1 << 15)) [[likely]]
    return true;
  return IsCountable(result.sizes) && !AnyNegative(result.sizes) &&
         !AnyNegative(result.strides);
}

// False for a result that no fake tensor can be.
bool Settle(const Plan& plan, Results& results) {
  // Autograd does not follow a view that is asked for by its dtype.
  const bool follows_base =
      plan.returns_views && !plan.facts->detaches &&
      plan.arguments.back().kind != c10::TypeKind::ScalarTypeType;
  for (TensorMeta& result : results.tensors) {
    if (!result.defined() || result.same_tensor) continue;
    if (!IsFakeable(result.device) || !HasSoundLayout(result)) return false;
    result.wrapped_number = false;
    if (plan.composite == nullptr) result.requires_grad &= follows_base;
  }
  return true;
}

// Gives an error the call, as each kernel on the way to the rule would.
template <typename Run>
void NamingTheCall(const Plan& plan, Arguments arguments,
                   const DirectCaller& caller, const Run& run) {
  try {
    run();
  } catch (const OwnError& error) {
    Throw(error, " (in " + caller.Describe(plan, arguments) + ")");
  } catch (c10::Error& error) {
    error.add_context("in " + caller.Describe(plan, arguments));
    throw;
  }
}

void Answer(const Plan& plan, Arguments arguments, const DirectCaller& caller,
            const InnerCalls* inner, Results& results) {
  const auto run = [&] {
    if (plan.composite != nullptr)
      return plan.composite->run(plan.composite->data, {arguments, inner},
                                 results);
    EvaluateRule(plan, arguments, caller, results);
  };
  const auto run_kernel = [&] {
    // Autograd runs such a kernel itself.
    if (plan.strategy == Strategy::kDecomposeImplicitly) return run();
    NamingTheCall(plan, arguments, caller, run);
  };
  if (plan.facts->precondition == nullptr) [[likely]]
    return run_kernel();
  NamingTheCall(plan, arguments, caller, [&] {
    CheckPrecondition(plan, arguments);
    run_kernel();
  });
}

// Whether Answer would only check the devices, and then run the rule.
bool NeedsOnlyItsRule(const Plan& plan) {
  return plan.strategy == Strategy::kRule && !plan.writes &&
         !plan.dynamic_sizes && plan.facts->precondition == nullptr &&
         !SymbolTable::AnyAlive();
}

// Autograd sees the calls of an implicit composite, and not the composite.
bool SettleGradients(const Plan& plan, Arguments arguments,
                     const DirectCaller& caller, Results& results) {
  return plan.strategy == Strategy::kDecomposeImplicitly ||
         !AnyGradient(arguments) ||
         caller.Differentiate(plan, arguments, results);
}

class DirectCalls final : public BranchingCalls {
 public:
  // With `records`, autograd sees the calls.
  DirectCalls(const DirectCaller& caller, SymbolTable* table, bool records)
      : BranchingCalls(caller),
        direct_(caller),
        table_(table),
        records_(records) {}

 private:
  SymbolTable* table() const override { return table_; }

  [[gnu::flatten]] void Run(InnerOperator& op, Arguments arguments,
                            Results& results) const override {
    const Plan* plan = direct_.PlanOf(op);
    DeclineUnless(plan != nullptr && plan->direct &&
                  arguments.size() == plan->arguments.size() &&
                  ReachesRuleAsItIs(*plan, arguments, records_,
                                    /*is_inner=*/true));
    const bool records = records_;
    records_ &= plan->strategy == Strategy::kDecomposeImplicitly;
    Answer(*plan, arguments, direct_, this, results);
    records_ = records;
    DeclineUnless(
        Settle(*plan, results) &&
        (!records || SettleGradients(*plan, arguments, direct_, results)));
    // So that a later call can write to it.
    for (TensorMeta& result : results.tensors) {
      if (result.origin == nullptr) result.origin = this;
    }
  }

  const DirectCaller& direct_;
  SymbolTable* const table_;
  mutable bool records_;
};

[[gnu::noinline, gnu::flatten]] bool Decompose(const Plan& plan,
                                               Arguments arguments,
                                               const DirectCaller& caller,
                                               Results& results) {
  if (HasForeignSymbols(arguments)) [[unlikely]] {
    return RunTranslated(arguments, results, [&](Arguments own) {
      return Decompose(plan, own, caller, results);
    });
  }
  SymbolTable* table = SymbolTable::AnyAlive() ? TableOf(arguments) : nullptr;
  std::optional<OperatorScope> scope;
  std::unique_lock<std::recursive_mutex> lock;
  SymbolTable::Mark before = {};
  if (table != nullptr) {
    scope.emplace(plan.schema->operator_name());
    lock = table->Lock();
    before = table->Now();
  }
  // What it has assumed on the way must not bind the way through tensors.
  const auto decline = [&] {
    if (table != nullptr) table->RollBack(before);
    return false;
  };
  const DirectCalls inner(
      caller, table,
      caller.grad_enabled() && plan.strategy == Strategy::kDecomposeImplicitly);
  try {
    Answer(plan, arguments, caller, &inner, results);
  } catch (const Declined&) {
    return decline();
  } catch (const OwnError& error) {
    // LibTorch's kernel may get by without the branch that is open here.
    if (error.kind() == ErrorKind::kDataDependent) return decline();
    throw;
  }
  for (TensorMeta& result : results.tensors) {
    if (result.origin == &inner) result.origin = nullptr;
  }
  return true;
}

}  // namespace

[[gnu::flatten]] bool EvaluateOrdinaryCall(const Plan& plan,
                                           Arguments arguments,
                                           const DirectCaller& caller,
                                           Results& results) {
  if (!plan.runs_on_cpu || plan.layout_index >= 0) [[unlikely]]
    return EvaluateDirectly(plan, arguments, caller, results);
  if (plan.composite != nullptr) {
    if (!Decompose(plan, arguments, caller, results)) return false;
  } else if (NeedsOnlyItsRule(plan)) [[likely]] {
    NamingTheCall(plan, arguments, caller, [&] {
      plan.rule->run(plan.rule->data, {arguments, &caller}, results);
    });
    if (results.values.size() < plan.returns_written.size()) [[unlikely]]
      return false;
  } else {
    Answer(plan, arguments, caller, nullptr, results);
  }
  return Settle(plan, results);
}

[[gnu::noinline, gnu::flatten]] bool EvaluateDirectly(
    const Plan& plan, Arguments arguments, const DirectCaller& caller,
    Results& results) {
  const bool records = caller.grad_enabled();
  if (!ReachesRuleAsItIs(plan, arguments, records, /*is_inner=*/false))
    return false;
  const auto evaluate = [&] {
    if (plan.composite == nullptr) {
      Answer(plan, arguments, caller, nullptr, results);
    } else if (!Decompose(plan, arguments, caller, results)) {
      return false;
    }
    return Settle(plan, results);
  };
  if (!records || !AnyGradient(arguments)) return evaluate();
  // To ask autograd would make a second set of unknowns.
  if (plan.dynamic_sizes) return false;
  try {
    return evaluate() && SettleGradients(plan, arguments, caller, results);
  } catch (const c10::Error&) {
    // Autograd may have an error of its own, which comes first.
    return false;
  }
}

}  // namespace faux::internal
