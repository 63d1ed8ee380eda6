#include "fake/internal/arguments.h"

#include <cstddef>
#include <string_view>

#include "ATen/Context.h"
#include "ATen/Parallel.h"
#include "ATen/ops/_nnpack_available.h"
#include "c10/core/GradMode.h"
#include "fake/cuda/device_guard.h"
#include "fake/internal/mode.h"
#include "fake/internal/tensor.h"
#include "meta_kernels/core/check.h"

namespace faux::internal {
namespace {

using Kind = Argument::Kind;

bool AskMkldnn(const char* question) {
  const auto op = c10::Dispatcher::singleton().findSchema({question, ""});
  if (!op) return false;
  Stack stack;
  op->callBoxed(stack);
  return stack.back().toBool();
}

Size ToSize(const c10::IValue& value) {
  if (value.isInt()) return value.toInt();
  if (value.isBool() || value.isSymBool()) {
    return value.toSymBool().guard_bool(__FILE__, __LINE__) ? 1 : 0;
  }
  return Size(value.toSymInt());
}

}  // namespace

Environment CurrentEnvironment() {
  static const Environment kProcessor = [] {
    const RealScope real;
    const c10::impl::ExcludeDispatchKeyGuard quiet(c10::DispatchKey::Python);
    return Environment{
        .mkldnn_bfloat16 = AskMkldnn("mkldnn::_is_mkldnn_bf16_supported"),
        .mkldnn_half = AskMkldnn("mkldnn::_is_mkldnn_fp16_supported"),
        .nnpack_enabled = at::_nnpack_available()};
  }();
  const at::Context& context = at::globalContext();
  Environment environment = kProcessor;
  if (const DeviceProfile* cuda = CurrentFakeCuda()) environment.cuda = *cuda;
  environment.cudnn_enabled =
      context.userEnabledCuDNN() && environment.cuda.cudnn_version > 0;
  environment.mkldnn_enabled = context.userEnabledMkldnn() && at::hasMKLDNN();
  environment.nnpack_enabled &= context.userEnabledNNPACK();
  environment.deterministic = context.deterministicAlgorithms();
  environment.grad_enabled = c10::GradMode::is_enabled();
  environment.cpu_threads = at::get_num_threads();
  return environment;
}

UnboxedArguments::UnboxedArguments(const Plan& plan, Values values) {
  Reserve(plan, values);
  for (size_t i = 0; i < values.size(); ++i) {
    const Slot& slot = plan.arguments[i];
    Argument& argument = arguments_.emplace_back();
    Unbox(slot.type, values[i], argument);
    FAUX_CHECK(slot.flag_count == 0 || argument.length == slot.flag_count,
               "argument ", i, " must hold ", int{slot.flag_count},
               " flags, not ", argument.length);
  }
}

Call UnboxedArguments::call() const { return {arguments_, CurrentEnvironment}; }

void UnboxedArguments::Reserve(const Plan& plan, Values values) {
  size_t counts[static_cast<size_t>(Slot::Type::kOther) + 1] = {};
  for (size_t i = 0; i < values.size(); ++i) {
    counts[static_cast<size_t>(plan.arguments[i].type)] +=
        values[i].isList() ? values[i].toListRef().size() : 1;
  }
  using enum Slot::Type;
  const auto count = [&](Slot::Type type) {
    return counts[static_cast<size_t>(type)];
  };
  tensors_.reserve(count(kTensors) + count(kStorage));
  integers_.reserve(count(kIntegers));
  scalars_.reserve(count(kScalar) + count(kScalars));
  doubles_.reserve(count(kDoubles));
}

void UnboxedArguments::AddTensor(const c10::IValue& value) {
  tensors_.push_back(value.isTensor() ? MetaOf(value.toTensor())
                                      : TensorMeta());
}

void UnboxedArguments::UnboxList(Slot::Type type, Values items,
                                 Argument& argument) {
  argument.length = items.size();
  switch (type) {
    case Slot::Type::kTensors:
      argument.kind = Kind::kTensorList;
      argument.data = tensors_.end();
      for (const c10::IValue& item : items) AddTensor(item);
      break;
    case Slot::Type::kIntegers:
      argument.kind = Kind::kIntegerList;
      argument.data = integers_.end();
      for (const c10::IValue& item : items) integers_.push_back(ToSize(item));
      break;
    case Slot::Type::kScalars:
      argument.kind = Kind::kScalarList;
      argument.data = scalars_.end();
      for (const c10::IValue& item : items) scalars_.push_back(item.toScalar());
      break;
    case Slot::Type::kDoubles:
      argument.kind = Kind::kDoubleList;
      argument.data = doubles_.end();
      for (const c10::IValue& item : items) doubles_.push_back(item.toDouble());
      break;
    default:
      argument.kind = Kind::kOpaque;
  }
}

void UnboxedArguments::Unbox(Slot::Type type, const c10::IValue& value,
                             Argument& argument) {
  if (value.isTensor()) {
    if (!value.toTensor().defined()) return;
    argument = {.kind = Kind::kTensor, .length = 1, .data = tensors_.end()};
    AddTensor(value);
  } else if (value.isNone()) {
    return;
  } else if (value.isList()) {
    UnboxList(type, value.toListRef(), argument);
  } else if (type == Slot::Type::kScalar) {
    argument = {.kind = Kind::kScalar,
                .data = &scalars_.emplace_back(value.toScalar())};
  } else if (value.isInt() || value.isBool() || value.isSymInt() ||
             value.isSymBool()) {
    argument = {.kind = Kind::kInteger, .integer = ToSize(value)};
  } else if (value.isDouble() || value.isSymFloat()) {
    argument = {.kind = Kind::kDouble, .real = value.toDouble()};
  } else if (value.isString()) {
    const std::string_view text = value.toStringView();
    argument = {.kind = Kind::kString,
                .length = static_cast<uint32_t>(text.size()),
                .data = text.data()};
  } else if (value.isDevice()) {
    argument = {.kind = Kind::kDevice,
                .device = ResolveDevice(value.toDevice())};
  } else if (value.isStorage()) {
    argument = {.kind = Kind::kTensor,
                .length = 1,
                .data = &tensors_.emplace_back(MetaOf(value.toStorage()))};
  } else {
    argument.kind = Kind::kOpaque;
  }
}

}  // namespace faux::internal
