#include "infer/plan.h"

#include <algorithm>
#include <string>

#include "ATen/core/jit_type.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/release.h"
#include "infer/layout_placeholders.h"

namespace faux::internal {

namespace {

using c10::DispatchKey;
using c10::TypeKind;

constexpr std::string_view kAten = "aten::";

// The composites of a release that was not tested may make other calls.
constexpr bool kKnowsComposites =
    release::kMinor <= release::kTestedMinors.back();

const c10::Type* WithoutOptional(const c10::Type* type) {
  const auto* optional = type->castRaw<c10::OptionalType>();
  return optional != nullptr ? optional->getElementType().get() : type;
}

Slot::Type TypeOf(const c10::Argument& argument) {
  const c10::Type* type = WithoutOptional(argument.real_type().get());
  const bool is_list = type->kind() == TypeKind::ListType;
  while (const auto* list = type->castRaw<c10::ListType>()) {
    type = WithoutOptional(list->getElementType().get());
  }
  switch (type->kind()) {
    case TypeKind::TensorType:
      return Slot::Type::kTensors;
    case TypeKind::NumberType:
      return is_list ? Slot::Type::kScalars : Slot::Type::kScalar;
    case TypeKind::IntType:
    case TypeKind::SymIntType:
    case TypeKind::BoolType:
      return is_list ? Slot::Type::kIntegers : Slot::Type::kOther;
    case TypeKind::FloatType:
      return is_list ? Slot::Type::kDoubles : Slot::Type::kOther;
    case TypeKind::LayoutType:
      return Slot::Type::kLayout;
    case TypeKind::StorageType:
      return Slot::Type::kStorage;
    default:
      return Slot::Type::kOther;
  }
}

uint8_t FlagCount(const c10::Argument& argument) {
  return *argument.type() == *c10::ListType::ofBools()
             ? argument.N().value_or(0)
             : 0;
}

bool IsWritten(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

// The rule of the overload of `base_name` that takes just these arguments.
const Rule* FindSibling(const Registration& op, std::string_view base_name,
                        c10::ArrayRef<c10::Argument> arguments) {
  for (const Rule* rule : FindOverloads(base_name)) {
    const std::string_view overload =
        absl::StripPrefix(rule->name.substr(base_name.size()), ".");
    const c10::FunctionSchema* sibling =
        op.FindSchema({absl::StrCat(kAten, base_name), std::string(overload)});
    if (sibling != nullptr &&
        std::ranges::equal(sibling->arguments(), arguments,
                           [](const c10::Argument& a, const c10::Argument& b) {
                             return *a.type() == *b.type();
                           })) {
      return rule;
    }
  }
  return nullptr;
}

// "add" for "add_", and "__lshift__" for "__ilshift__".
std::string FunctionalName(std::string_view name) {
  if (absl::ConsumePrefix(&name, "__i")) return absl::StrCat("__", name);
  return std::string(absl::StripSuffix(name, "_"));
}

void ChooseForAten(const Registration& op, std::string_view name, Plan& plan) {
  plan.rule = FindRule(name);
  if (plan.rule == nullptr) plan.rule = FindLayoutPlaceholder(op, name);
  if (plan.rule != nullptr) {
    plan.strategy = Strategy::kRule;
    return;
  }
  if (plan.facts->only_calls_operators) {
    plan.strategy = Strategy::kDecompose;
    return;
  }
  // A CPU kernel overrides a composite one, which then says nothing of it.
  if (!op.HasKernel(DispatchKey::CPU)) {
    if (op.HasKernel(DispatchKey::CompositeImplicitAutograd)) {
      plan.strategy = Strategy::kDecomposeImplicitly;
      return;
    }
    if (op.HasKernel(DispatchKey::CompositeExplicitAutograd) ||
        (op.HasKernel(DispatchKey::CompositeExplicitAutogradNonFunctional) &&
         !op.HasKernel(DispatchKey::CUDA))) {
      plan.strategy = Strategy::kDecompose;
      return;
    }
  }
  const std::string_view base_name = name.substr(0, name.find('.'));
  const c10::ArrayRef<c10::Argument> arguments = op.schema().arguments();
  if (plan.out_count > 0) {
    plan.rule = FindSibling(
        op, base_name, arguments.slice(0, arguments.size() - plan.out_count));
    if (plan.rule != nullptr) plan.strategy = Strategy::kOutForm;
  } else if (plan.writes && plan.returns_written.size() == 1) {
    plan.rule = FindSibling(op, FunctionalName(base_name), arguments);
    if (plan.rule != nullptr) plan.strategy = Strategy::kInPlaceForm;
  }
}

Effect EffectOn(const Registration& op, const OperatorFacts& facts,
                const c10::Argument& argument) {
  // The schemas of batch norm do not say that it writes to these.
  if (argument.name() == "running_mean" || argument.name() == "running_var")
    return Effect::kUpdated;
  if (!IsWritten(argument) || op.HasTag(at::Tag::inplace_view) ||
      facts.values == ValueEffect::kKeeps) {
    return Effect::kRead;
  }
  if (argument.name() == facts.rarely_updated) return Effect::kRarelyUpdated;
  return facts.values == ValueEffect::kOverwrites || argument.is_out()
             ? Effect::kOverwritten
             : Effect::kUpdated;
}

Source SourceOf(const Registration& op, const OperatorFacts& facts) {
  if (op.HasTag(at::Tag::nondeterministic_seeded)) return Source::kRandom;
  return facts.values == ValueEffect::kLeavesUninitialized ? Source::kNowhere
                                                           : Source::kInputs;
}

// Returns whether the operator takes a tensor.
bool ReadSchema(const Registration& op, Plan& plan) {
  bool takes_tensors = false;
  for (const c10::Argument& argument : op.schema().arguments()) {
    const c10::Type* type = argument.real_type().get();
    const std::optional<c10::IValue>& preset = argument.default_value();
    const Slot slot = {TypeOf(argument),
                       IsWritten(argument),
                       EffectOn(op, *plan.facts, argument),
                       FlagCount(argument),
                       WithoutOptional(type)->kind(),
                       WithoutOptional(type) != type,
                       preset ? &*preset : nullptr};
    if (slot.type == Slot::Type::kLayout)
      plan.layout_index = std::ssize(plan.arguments);
    plan.starts_values |= slot.effect == Effect::kOverwritten;
    plan.arguments.push_back(slot);
    plan.argument_names.emplace_back(argument.name());
    plan.writes |= slot.written;
    plan.out_count += argument.is_out() ? 1 : 0;
    takes_tensors |= slot.type == Slot::Type::kTensors;
  }
  for (const c10::Argument& result : op.schema().returns()) {
    plan.returns_written.push_back(IsWritten(result) ? 1 : 0);
    plan.returns_tensors |= TypeOf(result) == Slot::Type::kTensors;
    plan.returns_views |= result.alias_info() != nullptr && !IsWritten(result);
  }
  return takes_tensors;
}

void NoteRule(const Registration& op, Plan& plan) {
  plan.dynamic_sizes = plan.rule->reads_data || plan.rule->dynamic_sizes;
  if (IsLayoutPlaceholder(*plan.rule)) return;
  // Autograd may decompose an operator before any rule sees it, and has a
  // kernel of its own for resizing. An item and a literal belong to a tensor.
  const ValueEffect effect = plan.facts->values;
  plan.direct =
      !op.HasKernel(DispatchKey::CompositeImplicitAutograd) &&
      effect != ValueEffect::kResizes && effect != ValueEffect::kReadsItem &&
      effect != ValueEffect::kLiftsLiteral && !plan.facts->may_return_sparse;
  if (op.HasKernel(DispatchKey::BackendSelect)) return;
  plan.runs_on_cpu = op.ReachesKernel(DispatchKey::CPU);
  plan.runs_without_tensors = op.ReachesKernel(DispatchKey::Undefined);
}

}  // namespace

Plan PlanFor(const Registration& op) {
  const std::string full_name = c10::toString(op.schema().operator_name());
  std::string_view name = full_name;
  const bool is_aten = absl::ConsumePrefix(&name, kAten);
  Plan plan = {.schema = &op.schema(), .facts = &FactsOf(name)};
  const bool takes_tensors = ReadSchema(op, plan);
  plan.lifts_literal =
      plan.facts->values == ValueEffect::kLiftsLiteral && !plan.writes;
  plan.source = SourceOf(op, *plan.facts);
  plan.starts_values |= !takes_tensors || plan.source != Source::kInputs;
  plan.changes_layout_only = op.HasTag(at::Tag::inplace_view);

  if (!takes_tensors && !plan.returns_tensors) {
    plan.strategy = Strategy::kPassBy;
  } else if (is_aten) {
    ChooseForAten(op, name, plan);
  } else {
    plan.rule = FindRule(name);
    plan.strategy =
        plan.rule != nullptr ? Strategy::kRule : Strategy::kThirdParty;
  }
  if (plan.rule != nullptr) {
    NoteRule(op, plan);
  } else if (plan.strategy == Strategy::kDecompose ||
             plan.strategy == Strategy::kDecomposeImplicitly) {
    plan.composite = FindComposite(name);
    plan.direct = kKnowsComposites && plan.composite != nullptr;
  }
  return plan;
}

std::string_view StatusOf(const Plan& plan) {
  if (plan.rule != nullptr && plan.rule->reads_data) return "data-dependent";
  switch (plan.strategy) {
    case Strategy::kRule:
      return IsLayoutPlaceholder(*plan.rule) ? plan.rule->name : "rule";
    case Strategy::kInPlaceForm:
    case Strategy::kOutForm:
      return "derived";
    case Strategy::kDecompose:
    case Strategy::kDecomposeImplicitly:
      return "composite";
    case Strategy::kThirdParty:
      return "third-party";
    case Strategy::kPassBy:
      return "no-tensors";
    default:
      return "unsupported";
  }
}

}  // namespace faux::internal
