#include "crossref/internal/real_arguments.h"

#include <cstdint>
#include <map>
#include <vector>

#include "ATen/ops/from_blob.h"
#include "ATen/ops/zeros.h"
#include "crossref/internal/copies.h"
#include "crossref/internal/literals.h"
#include "meta_kernels/core/strides.h"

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

at::Tensor PaddedBytes(Size count) {
  const Size slack = 4096 + 8 * Min(count, 1 << 16);
  return at::zeros({(count + slack).value()}, at::kByte);
}

c10::Storage StorageOn(Device device, const at::Tensor& bytes, Size count) {
  c10::Storage storage = bytes.to(device).storage();
  storage.set_nbytes(count.value());
  return storage;
}

// Writes the values into CPU bytes.
void Fill(const TensorLiteral& literal, const at::Tensor& bytes) {
  TensorMeta meta = literal.meta;
  if (meta.empty() || SpannedBytes(meta) > bytes.numel()) return;
  meta.requires_grad = false;
  meta.neg &= (kFloating | kComplex).has(meta.dtype);
  for (int64_t dim = 0; dim < meta.dim(); ++dim) {
    if (meta.strides[dim] == 0) meta.sizes[dim] = 1;
  }
  const bool imag = meta.is_complex() && !literal.imag.empty();
  std::vector<double> values;
  for (int64_t i = 0, count = meta.numel().value(); i < count; ++i) {
    values.push_back(ValueAt(literal, i));
    if (imag) values.push_back(literal.imag[i % std::ssize(literal.imag)]);
  }
  const at::Tensor target = TensorOver(bytes.storage(), meta);
  target.copy_(at::from_blob(values.data(), target.sizes(),
                             imag ? kComplexDouble : kDouble));
}

}  // namespace

at::Tensor RealTensor(const TensorLiteral& literal) {
  const Size nbytes = literal.Meta().storage.nbytes;
  const at::Tensor bytes = PaddedBytes(nbytes);
  Fill(literal, bytes);
  return TensorOver(StorageOn(literal.meta.device, bytes, nbytes),
                    literal.meta);
}

Stack RealArguments(const ParsedCall& call) {
  std::map<int64_t, std::vector<const TensorLiteral*>> groups;
  for (const TensorLiteral* literal : TensorsOf(call)) {
    if (literal->storage) groups[*literal->storage].push_back(literal);
  }
  std::map<int64_t, c10::Storage> shared;
  for (const auto& [number, literals] : groups) {
    Size nbytes = 0;
    for (const auto* literal : literals) {
      nbytes = Max(nbytes, literal->Meta().storage.nbytes);
    }
    const at::Tensor bytes = PaddedBytes(nbytes);
    for (const auto* literal : literals) Fill(*literal, bytes);
    shared[number] = StorageOn(literals.front()->meta.device, bytes, nbytes);
  }
  return BuildArguments(call, [&](const TensorLiteral& literal) {
    return literal.storage ? TensorOver(shared[*literal.storage], literal.meta)
                           : RealTensor(literal);
  });
}

}  // namespace faux::internal
