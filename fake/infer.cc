#include "fake/infer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "fake/cuda/device_guard.h"
#include "fake/internal/embedding.h"
#include "fake/internal/fit_argument.h"
#include "fake/internal/hook.h"
#include "fake/internal/operator.h"
#include "fake/internal/tensor.h"
#include "meta_kernels/core/check.h"

namespace faux {
namespace {

using internal::Size;

// Carries the storages' ids through one call.
class Converter {
 public:
  c10::IValue In(const Value& value) {
    if (value.tensor() != nullptr) return In(*value.tensor());
    if (value.other() != nullptr) {
      internal::ForEachTensor(*value.other(), [](const at::Tensor& /*tensor*/) {
        internal::ThrowTypeError({"Infer takes a TensorInfo for a tensor"});
      });
      return *value.other();
    }
    c10::impl::GenericList list(c10::AnyType::get());
    for (const Value& item : *value.list()) list.push_back(In(item));
    return list;
  }

  Value Out(const c10::IValue& value) {
    return internal::ValueOf(value, [&](const c10::Storage& storage) {
      for (const auto& [id, known] : storages_) {
        if (known.is_alias_of(storage)) return id;
      }
      return storages_.emplace_back(internal::NewStorageId(), storage).first;
    });
  }

 private:
  at::Tensor In(const TensorInfo& info) {
    internal::TensorMeta meta = internal::MetaOf(info);
    meta.device = internal::ResolveDevice(meta.device);
    const auto* known =
        std::ranges::find(storages_, info.storage, &Entry::first);
    if (known == storages_.end()) {
      known = &storages_.emplace_back(
          info.storage, internal::MakeFakeStorage(meta.storage, meta.device));
    } else {
      const c10::Storage& shared = known->second;
      FAUX_CHECK_VALUE(shared.device() == meta.device, "tensors on ",
                       shared.device(), " and ", meta.device,
                       " cannot share a storage");
      shared.set_nbytes(
          Max(Size(shared.sym_nbytes()), meta.storage.nbytes).sym());
    }
    at::Tensor tensor = internal::MakeFakeTensorLike(meta, known->second);
    if (!info.requires_grad) return tensor;
    return tensor.set_requires_grad(true);
  }

  using Entry = std::pair<uint64_t, c10::Storage>;
  c10::SmallVector<Entry, 8> storages_;
};

}  // namespace

Result<ResolvedOperator> ResolvedOperator::Find(std::string_view name) {
  return internal::Caught(
      [&] { return ResolvedOperator(internal::FindOperator(name)); });
}

Result<std::vector<Value>> ResolvedOperator::Infer(
    c10::ArrayRef<Value> arguments, const InferOptions& options) const {
  return internal::Caught([&] {
    FAUX_CHECK_VALUE(op_->handle().hasSchema(), op_->name(),
                     " has been unloaded");
    const c10::FunctionSchema& schema = op_->schema();
    FAUX_CHECK_TYPE(arguments.size() <= schema.arguments().size(),
                    arguments.size(), " arguments are too many for ", schema);
    // Autograd would refuse to write to an argument, since each is a leaf.
    const internal::IsolatedMode mode(
        {.cuda = options.cuda, .symbols = options.symbols},
        /*grad_enabled=*/!op_->plan().writes);
    Converter converter;
    internal::Stack stack;
    stack.reserve(schema.arguments().size() + 1);
    for (size_t i = 0; i < schema.arguments().size(); ++i) {
      stack.push_back(
          i < arguments.size()
              ? internal::FitArgument(schema, i, converter.In(arguments[i]))
              : internal::DefaultArgument(schema, i));
    }
    internal::CallBoxed(*op_, stack);
    std::vector<Value> results;
    results.reserve(stack.size());
    for (const c10::IValue& result : stack)
      results.push_back(converter.Out(result));
    return results;
  });
}

Result<std::vector<Value>> Infer(std::string_view op,
                                 c10::ArrayRef<Value> arguments,
                                 const InferOptions& options) {
  const Result<ResolvedOperator> resolved = ResolvedOperator::Find(op);
  if (!resolved.ok()) return resolved.error();
  return resolved->Infer(arguments, options);
}

}  // namespace faux
