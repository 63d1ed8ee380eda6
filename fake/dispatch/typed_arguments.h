// Presents a typed kernel's arguments to a rule, as UnboxedArguments does with
// boxed ones.

#ifndef FAUX_FAKE_DISPATCH_TYPED_ARGUMENTS_H_
#define FAUX_FAKE_DISPATCH_TYPED_ARGUMENTS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "ATen/core/IListRef.h"
#include "ATen/core/List.h"
#include "ATen/core/Tensor.h"
#include "c10/util/OptionalArrayRef.h"
#include "c10/util/SmallVector.h"
#include "fake/dispatch/autograd_engine.h"
#include "fake/tensor/device.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"
#include "meta_kernels/core/call.h"

namespace faux::internal {

// Borrows from the values. Add returns false for one that takes more than the
// rule: a real tensor, one with an attachment, another layout, a long list.
class TypedArguments {
 public:
  // Not defaulted, which would zero the buffers.
  TypedArguments() {}  // NOLINT(modernize-use-equals-default)
  TypedArguments(const TypedArguments&) = delete;
  TypedArguments& operator=(const TypedArguments&) = delete;

  // Whether autograd would note the call, for either direction. Once below
  // autograd, only inference tensors matter, since they have passed it by.
  bool AreDifferentiated(bool below_autograd) const {
    return std::any_of(
        tensors_.begin(), tensors_.end(), [&](const TensorMeta& meta) {
          const auto* tensor = static_cast<const c10::TensorImpl*>(meta.origin);
          return tensor != nullptr && tensor->autograd_meta() != nullptr &&
                 (!below_autograd ||
                  !tensor->key_set().has(c10::DispatchKey::ADInplaceOrView)) &&
                 IsDifferentiated(*tensor);
        });
  }

  c10::ArrayRef<Argument> get() const { return arguments_; }

  [[gnu::flatten, gnu::noinline]] bool Add(const at::Tensor& tensor) {
    if (!tensor.defined()) return Push({});
    return Push({.kind = Kind::kTensor, .length = 1, .data = tensors_.end()}) &&
           Read(tensor);
  }
  // The call writes to it.
  bool Add(at::Tensor& tensor) {
    const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
    return IsFake(impl) && AttachmentOf(impl) == nullptr &&
           Add(std::as_const(tensor));
  }
  bool Add(const at::ITensorListRef& tensors) {
    return PushTensorList(tensors.size()) &&
           std::all_of(tensors.begin(), tensors.end(),
                       [&](const at::Tensor& tensor) { return Read(tensor); });
  }
  bool Add(const c10::List<std::optional<at::Tensor>>& tensors) {
    const at::Tensor absent;
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (i == 0) PushTensorList(tensors.size());
      if (!Read(tensors.get(i).value_or(absent))) return false;
    }
    return !tensors.empty();
  }
  bool Add(const Scalar& value) {
    return Push({.kind = Kind::kScalar, .data = &value});
  }
  bool Add(const c10::SymInt& value) {
    return Push({.kind = Kind::kInteger, .integer = Size(value)});
  }
  template <typename T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  bool Add(T value) {
    return Push(
        {.kind = Kind::kInteger, .integer = static_cast<int64_t>(value)});
  }
  bool Add(Dtype dtype) {
    return !c10::isQIntType(dtype) && Add(static_cast<int64_t>(dtype));
  }
  bool Add(c10::Layout layout) {
    return layout == c10::kStrided && Add(static_cast<int64_t>(layout));
  }
  bool Add(double value) {
    return Push({.kind = Kind::kDouble, .real = value});
  }
  bool Add(c10::Device device) {
    return Push({.kind = Kind::kDevice, .device = ResolveDevice(device)});
  }
  bool Add(std::string_view text) { return PushList(Kind::kString, text); }
  bool Add(c10::SymIntArrayRef sizes) {
    return PushList(Kind::kIntegerList, sizes);
  }
  bool Add(c10::IntArrayRef values) {
    // Below that range, an integer's bits would read as a symbol.
    return std::all_of(values.begin(), values.end(),
                       c10::SymInt::check_range) &&
           PushList(Kind::kIntegerList, values);
  }
  bool Add(const at::OptionalIntArrayRef& values) {
    return values ? Add(*values) : Push({});
  }
  template <typename T>
  bool Add(const std::optional<T>& value) {
    return value ? Add(*value) : Push({});
  }

 private:
  using Kind = Argument::Kind;

  static bool IsAttended(const c10::TensorImpl& tensor) {
    const Attachment* attachment = AttachmentOf(tensor);
    return attachment != nullptr &&
           (attachment->on_weights || !tensor.requires_grad());
  }

  [[gnu::always_inline]] bool Push(const Argument& argument) {
    if (arguments_.size() == arguments_.capacity()) return false;
    new (arguments_.end()) Argument(argument);
    arguments_.set_size(arguments_.size() + 1);
    return true;
  }
  template <typename List>
  bool PushList(Kind kind, List list) {
    return Push({.kind = kind,
                 .length = static_cast<uint32_t>(list.size()),
                 .data = list.data()});
  }
  bool PushTensorList(size_t length) {
    return Push({.kind = Kind::kTensorList,
                 .length = static_cast<uint32_t>(length),
                 .data = tensors_.end()});
  }

  // Arguments point into `tensors_`, which therefore never grows.
  bool Read(const at::Tensor& tensor) {
    const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
    if (tensors_.size() == tensors_.capacity() ||
        (tensor.defined() &&
         (HasOtherLayout(impl.key_set()) ||
          (IsFake(impl) ? IsAttended(impl) : !IsNumber(impl))))) {
      return false;
    }
    new (tensors_.end()) TensorMeta(MetaOf(tensor));
    tensors_.set_size(tensors_.size() + 1);
    return true;
  }

  c10::SmallVector<Argument, 12> arguments_;
  c10::SmallVector<TensorMeta, 8> tensors_;
};

}  // namespace faux::internal

#endif  // FAUX_FAKE_DISPATCH_TYPED_ARGUMENTS_H_
