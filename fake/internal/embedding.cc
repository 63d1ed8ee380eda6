#include "fake/internal/embedding.h"

#include <algorithm>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "c10/core/GradMode.h"
#include "fake/internal/call_text.h"
#include "fake/internal/fake_state.h"
#include "fake/internal/layouts.h"
#include "fake/internal/operator.h"
#include "fake/symbolic/entry.h"
#include "fake/symbolic/plain_kernels.h"
#include "meta_kernels/core/check.h"
#include "meta_kernels/core/strides.h"

namespace faux::internal {
namespace {

void CheckNotNegative(const char* name, Sizes values) {
  for (const Size value : values) {
    FAUX_CHECK_VALUE(value.sym().sym_ge(0).expect_true(__FILE__, __LINE__),
                     "a tensor's ", name, " must not be negative, but ", value,
                     " is");
  }
}

// As SpannedBytes, but with no branch on whether the tensor is empty.
Size ReachedBytes(const TensorMeta& meta) {
  Size last = meta.offset;
  Size any = 1;
  for (int64_t dim = 0; dim < meta.dim(); ++dim) {
    last += (meta.sizes[dim] - 1) * meta.strides[dim];
    any *= Min(meta.sizes[dim], 1);
  }
  return any * (last + 1) * meta.itemsize();
}

TensorInfo InfoOf(const c10::TensorImpl& tensor, uint64_t storage) {
  return {.sizes = c10::SymDimVector(tensor.sym_sizes()),
          .strides = c10::SymDimVector(tensor.sym_strides()),
          .offset = tensor.sym_storage_offset(),
          .dtype = tensor.dtype().toScalarType(),
          .device = tensor.device(),
          .requires_grad = tensor.requires_grad(),
          .conj = tensor.is_conj(),
          .neg = tensor.is_neg(),
          .storage = storage,
          .storage_bytes = tensor.unsafe_storage().sym_nbytes()};
}

}  // namespace

IsolatedMode::IsolatedMode(const FakeModeOptions& options, bool grad_enabled,
                           bool profiled)
    : keys_(c10::default_included_set, c10::default_excluded_set),
      scope_(std::make_shared<FakeState>(
          options,
          profiled ? FakeState::Owner::kUser : FakeState::Owner::kEngine)) {
  // The guards put both back. Calls with no symbols skip the key's boxing.
  c10::impl::tls_set_dispatch_key_included(kSymbolicKey, false);
  c10::GradMode::set_enabled(grad_enabled);
}

TensorMeta MetaOf(const TensorInfo& info) {
  TensorMeta meta;
  meta.sizes.Assign(AsSizes(info.sizes));
  meta.strides.Assign(AsSizes(info.strides));
  meta.offset = Size(info.offset);
  meta.dtype = info.dtype;
  meta.device = info.device;
  meta.conj = info.conj;
  meta.neg = info.neg;
  meta.requires_grad = info.requires_grad;
  FAUX_CHECK_VALUE(DtypeName(meta.dtype) != "undefined",
                   "a tensor needs a dtype");
  if (c10::isQIntType(meta.dtype)) {
    ThrowUnsupported({"quantized tensors are not supported"});
  }
  CheckNotNegative("sizes", meta.sizes);
  CheckNotNegative("strides", meta.strides);
  CheckNotNegative("offset", meta.offset);
  if (meta.strides.empty()) meta.strides = FormatStrides(meta.sizes);
  FAUX_CHECK_VALUE(meta.sizes.size() == meta.strides.size(), "sizes ",
                   Sizes(meta.sizes), " and strides ", Sizes(meta.strides),
                   " differ in length");
  meta.storage.nbytes =
      info.storage_bytes ? Size(*info.storage_bytes) : ReachedBytes(meta);
  CheckNotNegative("storage size", meta.storage.nbytes);
  return meta;
}

Value ValueOf(const c10::IValue& value,
              absl::FunctionRef<uint64_t(const c10::Storage&)> id_of) {
  if (value.isTensorList() || value.isOptionalTensorList()) {
    Value::List list;
    for (const c10::IValue& item : value.toListRef()) {
      list.push_back(ValueOf(item, id_of));
    }
    return list;
  }
  if (!value.isTensor()) return value;
  const at::Tensor& tensor = value.toTensor();
  if (!tensor.defined()) return {};
  if (HasOtherLayout(tensor.key_set())) {
    ThrowUnsupported({"a TensorInfo cannot describe ", DescribeValue(value)});
  }
  return InfoOf(*tensor.unsafeGetTensorImpl(), id_of(tensor.storage()));
}

void CallBoxed(const Operator& op, Stack& stack) {
  std::optional<c10::impl::IncludeDispatchKeyGuard> symbolic;
  if (std::ranges::any_of(stack, IsSymbolic)) symbolic.emplace(kSymbolicKey);
  if (op.plan().out_count == 0) return op.handle().callBoxed(stack);
  // A boxed kernel with several outs drops them before it returns them.
  const Stack alive = stack;
  op.handle().callBoxed(stack);
}

Error CurrentError() {
  try {
    throw;
  } catch (const OwnError& error) {
    return {error.kind() == ErrorKind::kDataDependent
                ? Error::Kind::kDataDependent
                : Error::Kind::kUnsupported,
            error.reason()};
  } catch (const c10::Error& error) {
    return {Error::Kind::kInvalid, error.what_without_backtrace()};
  } catch (const std::exception& error) {
    return {Error::Kind::kInvalid, error.what()};
  }
}

}  // namespace faux::internal
