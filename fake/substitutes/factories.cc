// Composites that make a new tensor, on symbolic sizes.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "ATen/ops/empty.h"
#include "fake/substitutes/substitutes.h"
#include "fake/substitutes/symbolic_composites.h"
#include "fake/tensor/layouts.h"
#include "symbolic/node.h"

namespace faux::internal {
namespace {

using c10::SymInt;

// LibTorch's kernel checks the other arguments, on a `small` call.
MaybeResults LikeSample(const Operator& op, Stack small,
                        c10::SymIntArrayRef sizes) {
  const at::Tensor sample = Called(op.name(), std::move(small))[0].toTensor();
  if (HasOtherLayout(sample.key_set())) return std::nullopt;
  return Stack{at::empty_symint(
      sizes, sample.options().pinned_memory(sample.is_pinned()))};
}

}  // namespace

MaybeResults Factory(const Operator& op, Values arguments) {
  const size_t index = op.schema().argumentIndexWithName("size").value();
  if (!IsSymbolic(arguments[index])) return std::nullopt;
  Stack small = arguments.vec();
  small[index] = std::vector<int64_t>{1};
  return LikeSample(op, std::move(small), arguments[index].toSymIntVector());
}

MaybeResults Eye(const Operator& op, Values arguments) {
  const size_t columns = op.schema().argumentIndexWithName("m").value_or(0);
  Stack small = arguments.vec();
  small[0] = small[columns] = 1;
  return LikeSample(op, std::move(small),
                    {arguments[0].toSymInt(), arguments[columns].toSymInt()});
}

// Whether another dtype can hold the numbers depends on how many they are.
MaybeResults Randperm(const Operator& op, Values arguments) {
  const size_t dtype = op.schema().argumentIndexWithName("dtype").value();
  if (arguments[dtype].toOptional<Dtype>().value_or(kLong) != kLong)
    return std::nullopt;
  Stack small = arguments.vec();
  small[0] = 1;
  return LikeSample(op, std::move(small), arguments[0].toSymInt());
}

MaybeResults BlockDiag(const Operator& op, Values arguments) {
  std::vector<at::Tensor> blocks = arguments[0].toTensorVector();
  SymInt sizes[] = {0, 0};
  for (at::Tensor& block : blocks) {
    if (block.dim() > 2) return std::nullopt;
    sizes[0] += block.dim() == 2 ? block.sym_size(0) : 1;
    sizes[1] += block.dim() > 0 ? block.sym_size(-1) : 1;
    block = block.new_empty(std::vector<int64_t>(block.dim(), 1));
  }
  return LikeSample(op, {blocks}, sizes);
}

MaybeResults AffineGrid(const Operator& op, Values arguments) {
  const at::Tensor& theta = arguments[0].toTensor();
  std::vector<SymInt> sizes = arguments[1].toSymIntVector();
  const int64_t rank = std::ssize(sizes) - 2;
  const auto is_positive = [](const SymInt& size) {
    return size.sym_gt(0).guard_or_true(__FILE__, __LINE__);
  };
  if ((rank != 2 && rank != 3) || !std::ranges::all_of(sizes, is_positive) ||
      !AreEqual(theta.sym_sizes(), {sizes[0], rank, rank + 1}))
    return std::nullopt;
  sizes.erase(sizes.begin() + 1);
  sizes.emplace_back(rank);
  return LikeSample(op,
                    {theta.new_empty({1, rank, rank + 1}),
                     std::vector<int64_t>(rank + 2, 1), arguments[2]},
                    sizes);
}

}  // namespace faux::internal
