#include "tests/conformance/real_arguments.h"

#include <cstdint>
#include <map>
#include <vector>

#include "ATen/ops/from_blob.h"
#include "ATen/ops/zeros.h"
#include "fake/internal/tensor.h"
#include "meta_kernels/core/strides.h"
#include "tests/conformance/variations.h"

namespace faux::internal {
namespace {

double ValueAt(const TensorLiteral& literal, int64_t index) {
  const TensorMeta& meta = literal.meta;
  if (!literal.values.empty()) {
    return literal.values[index % std::ssize(literal.values)];
  }
  if (literal.eye) {
    const Size columns = meta.size(-1);
    return index % columns == index / columns % meta.size(-2) ? 1 : 0;
  }
  if (literal.placeholder == 0 && meta.dtype == kBool) return index % 2 == 0;
  if (IsIntegralOrBool(meta.dtype)) return literal.placeholder == 0 ? 0 : 1;
  return 0.1 + static_cast<double>(index * 37 % 80) / 100;
}

at::Tensor Bytes(Size count) { return at::zeros({count.value()}, at::kByte); }

at::Tensor OverStorage(const TensorMeta& meta, c10::Storage storage) {
  at::Tensor tensor =
      at::zeros({0}, at::TensorOptions(at::kByte).device(meta.device));
  c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  impl.set_storage_and_dtype(std::move(storage),
                             caffe2::TypeMeta::fromScalarType(meta.dtype));
  SetLayout(impl, meta);
  return tensor;
}

// Writes the values into CPU bytes.
void Fill(const TensorLiteral& literal, const at::Tensor& bytes) {
  TensorMeta meta = literal.meta;
  if (meta.empty() || SpannedBytes(meta) > bytes.numel()) return;
  meta.device = c10::kCPU;
  for (int64_t dim = 0; dim < meta.dim(); ++dim) {
    if (meta.strides[dim] == 0) meta.sizes[dim] = 1;
  }
  std::vector<double> values(meta.numel().value());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = ValueAt(literal, i);
  }
  const at::Tensor target = OverStorage(meta, bytes.storage());
  target.copy_(at::from_blob(values.data(), target.sizes(), at::kDouble));
}

at::Tensor Finish(const TensorLiteral& literal, const at::Tensor& bytes) {
  at::Tensor tensor = OverStorage(literal.meta, bytes.storage());
  tensor._set_conj(literal.meta.conj && tensor.is_complex());
  tensor._set_neg(literal.meta.neg);
  if (literal.meta.wrapped_number) {
    tensor.unsafeGetTensorImpl()->set_wrapped_number(true);
  }
  return tensor.set_requires_grad(
      literal.meta.requires_grad &&
      (tensor.is_floating_point() || tensor.is_complex()));
}

}  // namespace

at::Tensor RealTensor(const TensorLiteral& literal) {
  const at::Tensor bytes = Bytes(literal.Meta().storage.nbytes);
  Fill(literal, bytes);
  return Finish(literal, bytes.to(literal.meta.device));
}

Stack RealArguments(const ParsedCall& call) {
  ParsedCall copy = call;
  std::map<int64_t, std::vector<const TensorLiteral*>> groups;
  for (const TensorLiteral* literal : TensorsOf(copy)) {
    if (literal->storage) groups[*literal->storage].push_back(literal);
  }
  std::map<int64_t, at::Tensor> shared;
  for (const auto& [number, literals] : groups) {
    Size nbytes = 0;
    for (const auto* literal : literals) {
      nbytes = Max(nbytes, literal->Meta().storage.nbytes);
    }
    const at::Tensor bytes = Bytes(nbytes);
    for (const auto* literal : literals) Fill(*literal, bytes);
    shared[number] = bytes.to(literals.front()->meta.device);
  }
  return BuildArguments(call, [&](const TensorLiteral& literal) {
    return literal.storage ? Finish(literal, shared[*literal.storage])
                           : RealTensor(literal);
  });
}

}  // namespace faux::internal
