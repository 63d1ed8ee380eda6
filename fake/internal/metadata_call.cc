#include "fake/internal/metadata_call.h"

#include <map>

#include "ATen/core/jit_type.h"
#include "fake/dispatch/arguments.h"
#include "fake/dispatch/fit_argument.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/switches.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/tensor.h"
#include "infer/evaluate.h"

namespace faux::internal {

namespace {

// On tensors it would be a real one, which only a rule may read.
bool AddNumber(const Plan& plan, size_t index, Dtype dtype,
               ArgumentList& arguments) {
  const Slot& slot = plan.arguments[index];
  if (slot.kind != c10::TypeKind::TensorType || slot.written ||
      !plan.returns_tensors || plan.returns_views || plan.composite != nullptr)
    return false;
  TensorMeta& number = arguments.AddTensor();
  number.dtype = dtype;
  number.storage.nbytes = number.itemsize();
  number.wrapped_number = true;
  return true;
}

}  // namespace

Environment MetadataCaller::environment() const {
  return ReadEnvironment(gpu_, grad_enabled_);
}

AttentionSwitches MetadataCaller::attention_switches() const {
  return ReadAttentionSwitches(grad_enabled_);
}

const Plan* MetadataCaller::PlanOf(InnerOperator& op) const {
  const auto* found =
      static_cast<const Operator*>(op.found.load(std::memory_order_acquire));
  if (found == nullptr) [[unlikely]]
    op.found = found = &FindOperatorAlone(op.name);
  return found->has_user_rules() ? nullptr : &found->plan();
}

std::string MetadataCaller::Describe(const Plan& plan,
                                     c10::ArrayRef<Argument> arguments) const {
  // These tensors are made just to be printed.
  InstallHook();
  std::map<const void*, c10::Storage> storages;
  const auto tensor_of = [&](const TensorMeta& meta) {
    c10::Storage storage =
        MakeUnwatchedStorage(meta.storage, meta.device, {}, nullptr);
    if (meta.storage.id != nullptr)
      storage = storages.try_emplace(meta.storage.id, storage).first->second;
    const c10::InferenceMode can_require_grad(false);
    return MakeFakeTensorLike(meta, storage)
        .set_requires_grad(meta.requires_grad);
  };
  const Stack stack =
      BoxedArguments(plan, arguments, tensor_of, std::identity());
  return DescribeCall(*plan.schema, stack);
}

bool AddUnfitArgument(const Plan& plan, size_t index, const c10::IValue& value,
                      ArgumentList& arguments) {
  const Slot& slot = plan.arguments[index];
  if (value.isTensor() &&
      value.toTensor().unsafeGetTensorImpl()->is_wrapped_number())
    return AddNumber(plan, index, value.toTensor().scalar_type(), arguments);
  if (slot.type == Slot::Type::kTensors)
    return value.isScalar() &&
           AddNumber(plan, index, value.toScalar().type(), arguments);
  bool holds_tensor = value.isTensor() || value.isStorage();
  ForEachTensor(value,
                [&](const at::Tensor& /*tensor*/) { holds_tensor = true; });
  if (holds_tensor) return false;
  const c10::IValue fitted = FitArgument(*plan.schema, index, value);
  // `to` tells "cpu:0" from "cpu", and a rule cannot.
  if (fitted.isDevice() && fitted.toDevice().has_index() &&
      !fitted.toDevice().is_cuda())
    return false;
  if (slot.flag_count != 0 && fitted.toListRef().size() != slot.flag_count)
    return false;
  arguments.Add(slot, fitted);
  return true;
}

bool AddNumbers(const Plan& plan, size_t index, Values numbers,
                ArgumentList& arguments) {
  const Slot& slot = plan.arguments[index];
  const auto fits = [&](const c10::IValue& number) {
    return number.isInt() ||
           (number.isSymInt() &&
            TakesListOf(c10::TypeKind::SymIntType, plan, index));
  };
  if (slot.type == Slot::Type::kIntegers && slot.flag_count == 0 &&
      std::ranges::all_of(numbers, fits)) {
    arguments.AddList(slot, numbers);
    return true;
  }
  c10::impl::GenericList list(c10::AnyType::get());
  for (const c10::IValue& number : numbers) list.push_back(number);
  return AddPlainArgument(plan, index, list, arguments);
}

bool TakesListOf(c10::TypeKind kind, const Plan& plan, size_t index) {
  const auto* list =
      plan.schema->arguments()[index].real_type()->castRaw<c10::ListType>();
  return list != nullptr && list->getElementType()->kind() == kind;
}

}  // namespace faux::internal
