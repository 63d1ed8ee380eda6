#include "fake/internal/operator.h"

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "fake/sparse/placeholders.h"
#include "meta_kernels/core/registry.h"

namespace faux::internal {
namespace {

using c10::DispatchKey;
using c10::TypeKind;

constexpr std::string_view kAten = "aten::";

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
const Rule* FindSibling(std::string_view base_name,
                        c10::ArrayRef<c10::Argument> arguments) {
  for (const Rule* rule : FindOverloads(base_name)) {
    const std::string_view overload =
        absl::StripPrefix(rule->name.substr(base_name.size()), ".");
    const auto sibling = c10::Dispatcher::singleton().findSchema(
        {absl::StrCat(kAten, base_name), std::string(overload)});
    if (sibling &&
        std::ranges::equal(sibling->schema().arguments(), arguments,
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

void ChooseForAten(const c10::OperatorHandle& op, std::string_view name,
                   Plan& plan) {
  plan.rule = FindRule(name);
  if (plan.rule == nullptr) plan.rule = FindLayoutPlaceholder(op, name);
  if (plan.rule != nullptr) {
    plan.strategy = Strategy::kRule;
    return;
  }
  // Its one kernel, for the CPU and CUDA, only calls operators, which autocast
  // then sees.
  if (name == "_transformer_encoder_layer_fwd") {
    plan.strategy = Strategy::kDecompose;
    return;
  }
  // A CPU kernel overrides a composite one, which then says nothing of it.
  if (!op.hasKernelForDispatchKey(DispatchKey::CPU)) {
    if (op.hasKernelForDispatchKey(DispatchKey::CompositeImplicitAutograd)) {
      plan.strategy = Strategy::kDecomposeImplicitly;
      return;
    }
    if (op.hasKernelForDispatchKey(DispatchKey::CompositeExplicitAutograd) ||
        (op.hasKernelForDispatchKey(
             DispatchKey::CompositeExplicitAutogradNonFunctional) &&
         !op.hasKernelForDispatchKey(DispatchKey::CUDA))) {
      plan.strategy = Strategy::kDecompose;
      return;
    }
  }
  const std::string_view base_name = name.substr(0, name.find('.'));
  const c10::ArrayRef<c10::Argument> arguments = op.schema().arguments();
  if (plan.out_count > 0) {
    plan.rule = FindSibling(
        base_name, arguments.slice(0, arguments.size() - plan.out_count));
    if (plan.rule != nullptr) plan.strategy = Strategy::kOutForm;
  } else if (plan.writes && plan.returns_written.size() == 1) {
    plan.rule = FindSibling(FunctionalName(base_name), arguments);
    if (plan.rule != nullptr) plan.strategy = Strategy::kInPlaceForm;
  }
}

Plan PlanFor(const c10::OperatorHandle& op, std::string_view name) {
  Plan plan;
  bool takes_tensors = false;
  for (const c10::Argument& argument : op.schema().arguments()) {
    const Slot slot = {TypeOf(argument), IsWritten(argument),
                       EffectOn(op, plan.arguments.size()),
                       FlagCount(argument)};
    plan.starts_values |= slot.effect == Effect::kOverwritten;
    plan.arguments.push_back(slot);
    plan.writes |= slot.written;
    plan.out_count += argument.is_out() ? 1 : 0;
    takes_tensors |= slot.type == Slot::Type::kTensors;
  }
  for (const c10::Argument& result : op.schema().returns()) {
    plan.returns_written.push_back(IsWritten(result) ? 1 : 0);
    plan.returns_tensors |= TypeOf(result) == Slot::Type::kTensors;
  }
  plan.lifts_literal =
      name == "aten::lift_fresh" || name == "aten::lift_fresh_copy";
  plan.precondition = PreconditionOf(op.schema());
  plan.source = SourceOf(op);
  plan.starts_values |= !takes_tensors || plan.source != Source::kInputs;
  plan.changes_layout_only = op.hasTag(at::Tag::inplace_view);
  if (!takes_tensors && !plan.returns_tensors) {
    plan.strategy = Strategy::kPassBy;
  } else if (absl::ConsumePrefix(&name, kAten)) {
    ChooseForAten(op, name, plan);
  } else {
    plan.strategy = Strategy::kForeign;
  }
  plan.dynamic_sizes =
      plan.rule != nullptr &&
      (plan.rule->reads_data || op.hasTag(at::Tag::dynamic_output_shape));
  if (plan.rule != nullptr && !IsLayoutPlaceholder(*plan.rule) &&
      !op.hasKernelForDispatchKey(DispatchKey::BackendSelect)) {
    plan.runs_on_cpu = op.hasComputedKernelForDispatchKey(DispatchKey::CPU);
    plan.runs_without_tensors =
        op.hasComputedKernelForDispatchKey(DispatchKey::Undefined);
  }
  return plan;
}

}  // namespace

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
    case Strategy::kForeign:
      return "foreign";
    case Strategy::kPassBy:
      return "no-tensors";
    default:
      return "unsupported";
  }
}

Operator::Operator(const c10::OperatorHandle& handle)
    : handle_(handle), name_(c10::toString(handle.operator_name())) {}

bool Operator::HasDerivative() const {
  using enum DispatchKey;
  return std::ranges::any_of(
      std::array{Autograd, AutogradCPU, AutogradCUDA,
                 CompositeImplicitAutograd},
      [&](DispatchKey key) { return handle_.hasKernelForDispatchKey(key); });
}

const Plan& Operator::MakePlan() const {
  const std::scoped_lock lock(mutex_);
  if (plan_ == nullptr) {
    owned_plan_ = std::make_unique<const Plan>(PlanFor(handle_, name_));
    plan_ = owned_plan_.get();
  }
  return *owned_plan_;
}

std::vector<Operator::UserRule> Operator::user_rules() const {
  const std::scoped_lock lock(mutex_);
  return user_rules_;
}

void Operator::AddUserRule(UserRule rule) {
  const std::scoped_lock lock(mutex_);
  user_rules_.push_back(std::move(rule));
  has_user_rules_ = true;
}

void Operator::RemoveUserRule(const UserRule& rule) {
  const std::scoped_lock lock(mutex_);
  std::erase(user_rules_, rule);
  has_user_rules_ = !user_rules_.empty();
}

}  // namespace faux::internal
