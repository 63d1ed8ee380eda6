#include "infer/evaluate.h"

#include "base/check.h"
#include "infer/foreign_call.h"
#include "infer/symbolic_rule.h"
#include "meta_kernels/core/forms.h"
#include "symbolic/operator_scope.h"

namespace faux::internal {

namespace {

using ResultKind = Results::Value::Kind;

// LibTorch counts the elements only after it has stored the sizes.
void CheckCountable(Sizes sizes) {
  FAUX_CHECK(IsCountable(sizes), "the product of the sizes ", sizes,
             " overflows");
}

// The size that a result's storage has among the inputs.
Size BytesBefore(const Call& call, const TensorMeta& result) {
  for (const Argument& argument : call.arguments) {
    for (const TensorMeta& input : argument.tensors()) {
      if (input.storage.id == result.storage.id) return input.storage.nbytes;
    }
  }
  return result.storage.nbytes;
}

// Marks the results that the schema says are inputs, and checks that they can
// take their new metadata.
[[gnu::noinline]] void PrepareWrites(const Plan& plan, const Call& call,
                                     Results& results) {
  TensorMeta* next = results.tensors.begin();
  for (size_t i = 0; i < plan.returns_written.size(); ++i) {
    const Results::Value& value = results.values[i];
    if (value.kind != ResultKind::kTensor &&
        value.kind != ResultKind::kTensorList) {
      continue;
    }
    for (int64_t left = value.number.value(); left > 0; --left) {
      (next++)->same_tensor |= plan.returns_written[i] != 0;
    }
  }
  for (const TensorMeta& result : results.tensors) {
    if (!result.same_tensor) continue;
    if (result.origin == nullptr) {
      ThrowUnsupported({"the rule returns a new tensor for one written to"});
    }
    CheckCountable(result.sizes);
    FAUX_CHECK(result.storage.resizable ||
                   result.storage.nbytes <= BytesBefore(call, result),
               "the storage is not resizable, but needs ",
               result.storage.nbytes, " bytes");
  }
}

void ComputeResults(const Plan& plan, const Call& call, Results& results) {
  if (plan.strategy == Strategy::kRule) {
    RunRule(*plan.rule, call, results);
  } else if (plan.strategy == Strategy::kInPlaceForm) {
    RunInPlace(*plan.rule, call, results);
  } else {
    RunOut(*plan.rule, call, plan.out_count, results);
  }
  if (results.values.size() < plan.returns_written.size()) {
    ThrowUnsupported({"the rule returns too few results"});
  }
  if (plan.writes) PrepareWrites(plan, call, results);
}

[[gnu::noinline]] void ComputeWithUnknowns(const Plan& plan,
                                           c10::ArrayRef<Argument> arguments,
                                           const Caller& caller,
                                           Results& results) {
  const OperatorScope scope(plan.schema->operator_name());
  SymbolTable* table = SymbolTable::AnyAlive() ? TableOf(arguments) : nullptr;
  if (table == nullptr && plan.dynamic_sizes) table = caller.symbols();
  if (table == nullptr)
    return ComputeResults(plan, {arguments, &caller}, results);
  RunOnSymbols(
      *table, caller, arguments,
      [&](const Context& context, Results& one) {
        ComputeResults(plan, {arguments, &context}, one);
      },
      results);
}

[[gnu::noinline]] void ComputeTranslated(const Plan& plan,
                                         c10::ArrayRef<Argument> arguments,
                                         const Caller& caller,
                                         Results& results) {
  RunTranslated(arguments, results, [&](c10::ArrayRef<Argument> own) {
    ComputeWithUnknowns(plan, own, caller, results);
    return true;
  });
}

}  // namespace

[[gnu::flatten]] void EvaluateRule(const Plan& plan,
                                   c10::ArrayRef<Argument> arguments,
                                   const Caller& caller, Results& results) {
  if (HasForeignSymbols(arguments)) [[unlikely]] {
    return ComputeTranslated(plan, arguments, caller, results);
  }
  if (SymbolTable::AnyAlive() || plan.dynamic_sizes) [[unlikely]] {
    return ComputeWithUnknowns(plan, arguments, caller, results);
  }
  ComputeResults(plan, {arguments, &caller}, results);
}

}  // namespace faux::internal
