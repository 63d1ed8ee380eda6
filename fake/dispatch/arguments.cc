#include "fake/dispatch/arguments.h"

#include "fake/dispatch/fit_argument.h"
#include "fake/tensor/device.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"
#include "infer/evaluate.h"

namespace faux::internal {

namespace {

TensorMeta ReadTensor(const c10::IValue& value) {
  if (!value.isTensor()) return {};
  const at::Tensor& tensor = value.toTensor();
  const bool strided = !tensor.defined() || (tensor.layout() == c10::kStrided &&
                                             !tensor.is_nested());
  if (strided) [[likely]]
    return MetaOf(tensor);
  TensorMeta meta;
  meta.dtype = tensor.scalar_type();
  meta.device = tensor.device();
  meta.layout = tensor.is_nested() ? c10::kJagged : tensor.layout();
  meta.sizes = tensor.is_nested() ? SizeVector(tensor.dim(), 0)
                                  : SizeVector(AsSizes(tensor.sym_sizes()));
  return meta;
}

struct Boxer {
  using Kind = Argument::Kind;

  c10::IValue Box(const Argument& argument) const {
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

  c10::IValue Box(const TensorMeta& meta) const {
    return meta.defined() ? c10::IValue(tensor_of(meta)) : c10::IValue();
  }
  c10::IValue Box(Size size) const { return size_of(size).sym(); }
  static c10::IValue Box(const Scalar& scalar) { return scalar; }
  static c10::IValue Box(double real) { return real; }

  template <typename T>
  c10::IValue BoxAll(c10::ArrayRef<T> items) const {
    c10::impl::GenericList list(c10::AnyType::get());
    for (const T& item : items) list.push_back(Box(item));
    return list;
  }

  absl::FunctionRef<at::Tensor(const TensorMeta&)> tensor_of;
  absl::FunctionRef<Size(Size)> size_of;
};

}  // namespace

UnboxedArguments::UnboxedArguments(const Plan& plan, Values values)
    : list_(ResolveDevice) {
  for (size_t i = 0; i < values.size(); ++i) {
    const Slot& slot = plan.arguments[i];
    const c10::IValue& value = values[i];
    if (value.isTensor() && value.toTensor().defined()) {
      list_.AddTensor() = ReadTensor(value);
    } else if (value.isTensor()) {
      list_.Add(slot, c10::IValue());
    } else if (value.isStorage()) {
      list_.AddTensor() = MetaOf(value.toStorage());
    } else if (slot.type == Slot::Type::kTensors && value.isList()) {
      list_.AddTensorList(value.toListRef().size());
      for (const c10::IValue& item : value.toListRef())
        list_.AddItem() = ReadTensor(item);
    } else {
      list_.Add(slot, value);
    }
  }
  arguments_ = list_.Finish();
}

Stack BoxedArguments(const Plan& plan, c10::ArrayRef<Argument> arguments,
                     absl::FunctionRef<at::Tensor(const TensorMeta&)> tensor_of,
                     absl::FunctionRef<Size(Size)> size_of) {
  const Boxer boxer = {tensor_of, size_of};
  Stack stack;
  for (size_t i = 0; i < arguments.size(); ++i) {
    c10::IValue value = boxer.Box(arguments[i]);
    // Flags and enums are integers to a rule.
    const bool as_it_is =
        value.isNone() || plan.arguments[i].type == Slot::Type::kTensors;
    stack.push_back(as_it_is ? std::move(value)
                             : FitArgument(*plan.schema, i, std::move(value)));
  }
  return stack;
}

void CheckPrecondition(const Operator& op, Values arguments) {
  if (op.plan().facts->precondition == nullptr) return;
  CheckPrecondition(op.plan(), UnboxedArguments(op.plan(), arguments).get());
}

}  // namespace faux::internal
