#include "crossref/audit/variations/trial.h"

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ATen/autocast_mode.h"
#include "ATen/core/Generator.h"
#include "ATen/detail/CUDAHooksInterface.h"
#include "ATen/ops/zeros.h"
#include "base/check.h"
#include "crossref/internal/copies.h"
#include "crossref/internal/real_arguments.h"
#include "fake/dispatch/mode.h"
#include "fake/dispatch/operator.h"
#include "fake/tensor/converter.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"
#include "meta_kernels/core/strides.h"

namespace faux::internal {

namespace {

bool IsOpaque(const at::Tensor& tensor) {
  return HasOtherLayout(tensor.key_set()) || !tensor.has_storage() ||
         tensor._is_zerotensor() || !kReadableDtypes.has(tensor.scalar_type());
}

void ReadValues(const at::Tensor& tensor, TensorLiteral& literal) {
  at::Tensor distinct = tensor.detach();
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (tensor.stride(dim) == 0) distinct = distinct.slice(dim, 0, 1);
  }
  const bool complex = tensor.is_complex();
  const at::Tensor dense =
      distinct.to(c10::kCPU, complex ? kComplexDouble : kDouble)
          .resolve_conj()
          .resolve_neg()
          .contiguous();
  const auto* next = static_cast<const double*>(dense.const_data_ptr());
  for (int64_t i = 0; i < dense.numel(); ++i) {
    literal.values.push_back(*next++);
    if (complex) literal.imag.push_back(*next++);
  }
}

class Capturer {
 public:
  explicit Capturer(Values arguments) {
    ForEachTensor(arguments, [&](const at::Tensor& tensor) {
      if (!IsOpaque(tensor)) storages_.push_back(MetaOf(tensor).storage.id);
    });
  }

  Literal Of(const c10::IValue& value) const {
    if (value.isTensor()) return OfTensor(value.toTensor());
    if (value.isGenerator()) {
      at::Generator generator = value.toGenerator();
      const std::scoped_lock lock(generator.mutex());
      return {c10::IValue(generator.clone())};
    }
    if (!value.isList()) return {value};
    std::vector<Literal> items;
    for (const c10::IValue& item : value.toListRef()) items.push_back(Of(item));
    return {std::move(items)};
  }

 private:
  Literal OfTensor(const at::Tensor& tensor) const {
    if (!tensor.defined()) return {c10::IValue()};
    if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) {
      return {c10::IValue(tensor.item())};
    }
    FAUX_CHECK_VALUE(
        !tensor.is_meta() && !tensor.key_set().has(c10::DispatchKey::Python),
        "an audit runs the real kernel, so its example cannot hold "
        "meta tensors or tensor subclasses");
    if (IsOpaque(tensor)) return {c10::IValue(tensor.detach().clone())};
    TensorLiteral literal = {.meta = MetaOf(tensor), .names_device = true};
    const StorageMeta storage = std::exchange(literal.meta.storage, {});
    literal.meta.origin = nullptr;
    if (storage.nbytes != SpannedBytes(literal.meta)) {
      literal.nbytes = storage.nbytes.value();
    }
    if (std::ranges::count(storages_, storage.id) > 1) {
      literal.storage =
          std::ranges::find(storages_, storage.id) - storages_.begin();
    }
    if (!IsFake(*tensor.unsafeGetTensorImpl())) ReadValues(tensor, literal);
    return {std::move(literal)};
  }

  std::vector<const void*> storages_;
};

bool AreEqualViews(const at::Tensor& a, const at::Tensor& b) {
  return !IsOpaque(a) && !IsOpaque(b) && a.is_alias_of(b) && SameLayout(a, b) &&
         a.key_set() == b.key_set() && a.dtype() == b.dtype() &&
         a.requires_grad() == b.requires_grad();
}

}  // namespace

ParsedCall Capture(const Operator& op, Values arguments) {
  const RealScope real;
  const auto& schema = op.schema().arguments();
  FAUX_CHECK_VALUE(arguments.size() <= schema.size(), "the example has ",
                   arguments.size(), " arguments, too many for ", op.schema());
  const Capturer capturer(arguments);
  ParsedCall call = {.op = &op};
  for (size_t i = 0; i < schema.size(); ++i) {
    FAUX_CHECK_VALUE(i < arguments.size() || schema[i].default_value(),
                     "the example lacks the argument ", schema[i].name(),
                     " of ", op.schema());
    call.arguments.push_back(capturer.Of(
        i < arguments.size() ? arguments[i] : *schema[i].default_value()));
  }
  return call;
}

ParsedCall ParseExample(std::string_view text, Device device) {
  return Instantiate(ParseCall(text), kFloat, device);
}

void Pin(ParsedCall& call, const AuditOptions& options) {
  const auto position = [&](const std::string& name) -> size_t {
    const auto index = call.op->schema().argumentIndexWithName(name);
    FAUX_CHECK_VALUE(index.has_value(), "there is no argument '", name,
                     "' to pin in ", call.op->schema());
    return *index;
  };
  for (const std::string& name : options.pin)
    call.pinned.insert(position(name));
  call.pinned_values = call.pinned;
  for (const std::string& name : options.pin_values)
    call.pinned_values.insert(position(name));
}

bool CanUseGpu(Device device) {
  const RealScope real;
  return at::detail::getCUDAHooks().hasCUDA() &&
         !Attempt([&] { at::zeros({1}, device).cpu(); }).raised();
}

Device DeviceOf(const ParsedCall& call) {
  if (const auto index = call.op->schema().argumentIndexWithName("device")) {
    const auto& given = call.arguments[*index].value;
    if (const auto* name = std::get_if<Literal::Name>(&given))
      return {name->text};
    const auto* value = std::get_if<c10::IValue>(&given);
    if (value != nullptr && value->isDevice()) return value->toDevice();
  }
  for (const TensorLiteral* tensor : TensorsOf(call)) {
    if (!tensor->meta.is_cpu_scalar()) return tensor->meta.device;
  }
  return c10::kCPU;
}

std::vector<size_t> PositionsOf(const ParsedCall& call) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const auto count = [&](const Literal& literal) {
      if (std::holds_alternative<TensorLiteral>(literal.value))
        positions.push_back(i);
    };
    ForEachLiteral(c10::ArrayRef(call.arguments[i]), count);
  }
  return positions;
}

bool HasOpaqueTensor(const ParsedCall& call) {
  bool any = false;
  ForEachLiteral(call.arguments, [&](const Literal& literal) {
    const auto* value = std::get_if<c10::IValue>(&literal.value);
    any |= value != nullptr && (value->isTensor() || value->isStorage());
  });
  return any;
}

Stack Materialize(const ParsedCall& call) {
  const RealScope real;
  Stack arguments = RealArguments(call);
  std::vector<at::Tensor> earlier;
  for (c10::IValue& argument : arguments) {
    argument = MapTensors(argument, [&](const at::Tensor& tensor) {
      if (IsOpaque(tensor)) return tensor.clone();
      for (const at::Tensor& other : earlier) {
        if (AreEqualViews(tensor, other)) return other;
      }
      return earlier.emplace_back(tensor);
    });
  }
  return arguments;
}

std::vector<at::Tensor> PrepareLeaves(const Operator& op, Stack& arguments) {
  const RealScope real;
  const c10::AutoGradMode grad_mode(true);
  std::vector<at::Tensor> leaves;
  for (size_t i = 0; i < arguments.size(); ++i) {
    ForEachTensor(arguments[i], [&](const at::Tensor& tensor) {
      if (!tensor.requires_grad() || !tensor.is_leaf()) return;
      if (!op.plan().arguments[i].written) return leaves.push_back(tensor);
      tensor.set_requires_grad(false);
      tensor.copy_(leaves.emplace_back(tensor.clone().requires_grad_()));
    });
  }
  return leaves;
}

TrialScope::TrialScope(Device device, bool autocast, bool grad)
    : device_(device.is_cuda() ? c10::kCUDA : c10::kCPU),
      outer_autocast_(at::autocast::is_autocast_enabled(device_)),
      grad_mode_(grad) {
  at::autocast::set_autocast_enabled(device_, autocast);
}

TrialScope::~TrialScope() {
  if (at::autocast::is_autocast_enabled(device_)) at::autocast::clear_cache();
  at::autocast::set_autocast_enabled(device_, outer_autocast_);
}

Run RunPlainly(ParsedCall call) {
  for (TensorLiteral* tensor : TensorsOf(call))
    tensor->meta.requires_grad = false;
  return RunOperator(*call.op, Materialize(call));
}

}  // namespace faux::internal
