#include "fake/internal/metadata_call.h"

#include <map>
#include <vector>

#include "ATen/core/jit_type.h"
#include "fake/dispatch/fit_argument.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/switches.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/tensor.h"
#include "infer/evaluate.h"

namespace faux::internal {

namespace {

using Kind = Argument::Kind;

// Makes tensors of a failed call's arguments, just to print them.
class Boxer {
 public:
  c10::IValue Box(const Argument& argument) {
    switch (argument.kind) {
      case Kind::kTensor:
        return Box(argument.tensor());
      case Kind::kTensorList:
        return BoxAll(argument.tensors());
      case Kind::kScalar:
        return Box(argument.scalar());
      case Kind::kScalarList:
        return BoxAll(argument.list<Scalar>());
      case Kind::kInteger:
        return Box(argument.integer);
      case Kind::kIntegerList:
        return BoxAll(argument.list<Size>());
      case Kind::kDouble:
        return argument.real;
      case Kind::kDoubleList:
        return BoxAll(argument.list<double>());
      case Kind::kString:
        return std::string(argument.list<char>().data(), argument.length);
      case Kind::kDevice:
        return argument.length == 0 ? argument.device
                                    : Device(argument.device.type());
      default:
        return {};
    }
  }

 private:
  c10::IValue Box(const TensorMeta& meta) {
    if (!meta.defined()) return {};
    const auto make = [&] {
      return MakeUnwatchedStorage(meta.storage, meta.device, {}, nullptr);
    };
    const c10::Storage storage =
        meta.storage.id != nullptr
            ? storages_.try_emplace(meta.storage.id, make()).first->second
            : make();
    const c10::InferenceMode can_require_grad(false);
    return MakeFakeTensorLike(meta, storage)
        .set_requires_grad(meta.requires_grad);
  }
  static c10::IValue Box(Size size) { return size.sym(); }
  static c10::IValue Box(const Scalar& scalar) { return scalar; }
  static c10::IValue Box(double real) { return real; }

  template <typename T>
  c10::IValue BoxAll(c10::ArrayRef<T> items) {
    c10::impl::GenericList list(c10::AnyType::get());
    for (const T& item : items) list.push_back(Box(item));
    return list;
  }

  std::map<const void*, c10::Storage> storages_;
};

}  // namespace

Environment MetadataCaller::environment() const {
  return ReadEnvironment(gpu_, grad_enabled_);
}

AttentionSwitches MetadataCaller::attention_switches() const {
  return ReadAttentionSwitches(grad_enabled_);
}

const Plan* MetadataCaller::PlanOf(StepOperator& op) const {
  const auto* found =
      static_cast<const Operator*>(op.found.load(std::memory_order_acquire));
  if (found == nullptr) [[unlikely]]
    op.found = found = &FindOperator(op.name);
  return found->has_user_rules() ? nullptr : &found->plan();
}

std::string MetadataCaller::Describe(const Plan& plan,
                                     c10::ArrayRef<Argument> arguments) const {
  Boxer boxer;
  Stack stack;
  for (size_t i = 0; i < arguments.size(); ++i) {
    c10::IValue value = boxer.Box(arguments[i]);
    // Flags and enums are integers to a rule.
    const bool as_it_is =
        value.isNone() || plan.arguments[i].type == Slot::Type::kTensors;
    stack.push_back(as_it_is ? std::move(value)
                             : FitArgument(*plan.schema, i, std::move(value)));
  }
  return DescribeCall(*plan.schema, stack);
}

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

bool AddUnfitArgument(const Plan& plan, size_t index, const c10::IValue& value,
                      ArgumentList& arguments) {
  const Slot& slot = plan.arguments[index];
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

bool TakesListOf(c10::TypeKind kind, const Plan& plan, size_t index) {
  const auto* list =
      plan.schema->arguments()[index].real_type()->castRaw<c10::ListType>();
  return list != nullptr && list->getElementType()->kind() == kind;
}

}  // namespace faux::internal
