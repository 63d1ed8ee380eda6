// Operators that join a list of tensors into one.

#include "meta_kernels/rules/joins.h"

#include <algorithm>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/requirements.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

bool IsVector(const TensorMeta& tensor) { return tensor.dim() == 1; }

// A tensor of sizes [0] joins tensors of any shape, and adds nothing.
bool IsSkipped(const TensorMeta& tensor) {
  return IsVector(tensor) && tensor.sizes[0] == 0;
}

MemoryFormat SharedFormat(TensorList tensors) {
  const MemoryFormat format = tensors.front().suggest_memory_format();
  const bool shared =
      format != MemoryFormat::Contiguous &&
      std::ranges::all_of(tensors.slice(1), [&](const TensorMeta& tensor) {
        return tensor.suggest_memory_format() == format;
      });
  return shared ? format : MemoryFormat::Contiguous;
}

TensorMeta CatOut(TensorList tensors, int64_t dim, const TensorMeta& out) {
  const TensorMeta result = Cat(tensors, dim);
  FAUX_CHECK_TYPE(c10::canCast(result.dtype, out.dtype), "tensors of ",
                  DtypeName(result.dtype), " cannot be cast to out, which is ",
                  DtypeName(out.dtype));
  TensorMeta written = WriteOut(out, result, {.out_dtype = OutDtype::kAny});
  if (IsSkipped(result)) return written;
  CheckNoInternalOverlap(written);
  for (const TensorMeta& tensor : tensors) CheckNoOverlap(written, tensor);
  return written;
}

using Tensors = c10::SmallVector<TensorMeta, 4>;

// The dimension of the result along which `tensors` are stacked.
int64_t StackDim(TensorList tensors, int64_t dim) {
  FAUX_CHECK(!tensors.empty(), "tensors must not be empty");
  dim = WrapDim(dim, tensors.front().dim() + 1);
  for (const TensorMeta& tensor : tensors) {
    FAUX_CHECK(tensor.defined(), "each of tensors must be defined");
    FAUX_CHECK(
        std::ranges::equal(tensor.sizes, tensors.front().sizes, MustBeEqual),
        "each of tensors must have sizes ", Sizes(tensors.front().sizes),
        ", not ", Sizes(tensor.sizes));
  }
  return dim;
}

Tensors Unsqueezed(TensorList tensors, int64_t dim) {
  dim = StackDim(tensors, dim);
  Tensors views;
  for (const TensorMeta& tensor : tensors) {
    views.push_back(Unsqueeze(tensor, dim));
  }
  return views;
}

TensorMeta CatUnsqueezed(TensorList tensors, int64_t dim) {
  return Cat(Unsqueezed(tensors, dim), dim);
}

TensorMeta CatUnsqueezedOut(TensorList tensors, int64_t dim,
                            const TensorMeta& out) {
  // CUDA leaves out the new dimension, and so only concatenates.
  if (out.is_cuda()) return CatOut(tensors, dim, out);
  return CatOut(Unsqueezed(tensors, dim), dim, out);
}

TensorMeta Stack(TensorList tensors, int64_t dim) {
  dim = StackDim(tensors, dim);
  if (dim == tensors.front().dim()) return CatUnsqueezed(tensors, dim);
  SizeVector sizes = tensors.front().sizes;
  sizes.insert(sizes.begin() + dim, std::ssize(tensors));
  return View(Cat(tensors, dim), sizes);
}

FAUX_RULES(rules) {
  rules.Add("cat", Cat);
  rules.Add("cat.out", CatOut);
  rules.Add("stack", Stack);
  rules.Add("_stack", CatUnsqueezed);
  rules.Add("_stack.out", CatUnsqueezedOut);

  rules.Describe("cat", {.flops = NoFlops});
  rules.Replace({"block_diag"}, Substitute::kBlockDiag);
}

}  // namespace

TensorMeta Cat(TensorList tensors, int64_t dim) {
  FAUX_CHECK_VALUE(!tensors.empty(), "tensors must not be empty");
  c10::SmallVector<const TensorMeta*, 32> operands;
  for (const TensorMeta& tensor : tensors) {
    CheckMinRank("each of tensors", tensor, 1);
    operands.push_back(&tensor);
  }
  const Options options = tensors.front().options(ResultType(operands));
  // Asking each vector whether it is empty would make a case of each.
  if ((dim == 0 || dim == -1) && std::ranges::all_of(tensors, IsVector)) {
    Size length = 0;
    for (const TensorMeta& tensor : tensors) length += tensor.sizes[0];
    return Empty({length}, options);
  }
  const auto* first = std::ranges::find_if_not(tensors, IsSkipped);
  if (first == tensors.end()) return Empty({0}, options);
  dim = WrapDim(dim, first->dim());
  SizeVector sizes = first->sizes;
  for (const TensorMeta* next = first + 1; next != tensors.end(); ++next) {
    if (IsSkipped(*next)) continue;
    CheckRank("each of tensors", *next, first->dim());
    for (int64_t other = 0; other < first->dim(); ++other) {
      FAUX_CHECK(other == dim || MustBeEqual(next->sizes[other], sizes[other]),
                 "sizes ", Sizes(first->sizes), " and ", Sizes(next->sizes),
                 " may differ only in dimension ", dim);
    }
    sizes[dim] += next->sizes[dim];
  }
  return Empty(sizes, options, SharedFormat(tensors));
}

}  // namespace faux::internal
