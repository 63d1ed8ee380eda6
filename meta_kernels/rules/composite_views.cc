// The calls that composites make to reshape and to cut tensors.

#include <vector>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/steps.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {

namespace {

TensorMeta ReshapeSteps(const Steps& steps, const TensorMeta& self,
                        Sizes shape) {
  if (steps.Holds([&] { return self.is_contiguous(); }))
    return steps.Call<"view">(self, shape);
  steps.Expect(
      [&] { return InferSizes(shape, self.numel()).size() == shape.size(); });
  const SizeVector sizes = InferSizes(shape, self.numel());
  if (steps.Holds([&] { return ViewStrides(self, sizes).has_value(); }))
    return steps.Call<"view">(self, sizes);
  return steps.Call<"_unsafe_view">(
      steps.Call<"clone">(self, MemoryFormat::Contiguous), sizes);
}

TensorMeta Flatten(const Steps& steps, const TensorMeta& self,
                   int64_t start_dim, int64_t end_dim) {
  steps.Expect([&] {
    return WrapDim(start_dim, self.dim()) <= WrapDim(end_dim, self.dim());
  });
  if (self.dim() == 0) return ReshapeSteps(steps, self, {1});
  const int64_t first = WrapDim(start_dim, self.dim());
  const int64_t end = WrapDim(end_dim, self.dim()) + 1;
  if (end - first == 1) return Itself(self);
  SizeVector sizes = self.sizes;
  sizes[first] = Product(Sizes(self.sizes).slice(first, end - first));
  sizes.erase(sizes.begin() + first + 1, sizes.begin() + end);
  return ReshapeSteps(steps, self, sizes);
}

TensorMeta Unflatten(const Steps& steps, const TensorMeta& self, int64_t dim,
                     Sizes sizes) {
  steps.Expect([&] { return !InferSizes(sizes, self.size(dim)).empty(); });
  const SizeVector parts = InferSizes(sizes, self.size(dim));
  SizeVector shape = self.sizes;
  shape.insert(shape.erase(shape.begin() + WrapDim(dim, self.dim())),
               parts.begin(), parts.end());
  return steps.Call<"view">(self, shape);
}

TensorMeta Narrow(const Steps& steps, const TensorMeta& self, int64_t dim,
                  Size start, Size length) {
  steps.DeclineUnless(steps.Holds([&] { return start >= 0; }));
  steps.Expect([&] { return length >= 0 && start + length <= self.size(dim); });
  return steps.Call<"slice.Tensor">(self, dim, start, start + length, 1);
}

void LimitChunks(const NamedCall& call) {
  const TensorMeta& self = call.tensor("self");
  const NamedCall::Number dim = call.number("dim");
  const NamedCall::Number size = dim ? NamedCall::SizeOf(self, *dim) : dim;
  const NamedCall::Number chunks = call.number("chunks");
  if (size) CheckSteps(size == 0 ? chunks : std::min(size, chunks));
}

std::vector<TensorMeta> Chunk(const Steps& steps, const TensorMeta& self,
                              int64_t chunks, int64_t dim) {
  steps.DeclineUnless(chunks > 0 && dim >= -self.dim() && dim < self.dim());
  steps.DeclineUnless(steps.Holds([&] { return self.size(dim) > 0; }));
  // LibTorch's rounding wraps around here.
  steps.DeclineUnless(!self.size(dim).is_plain() ||
                      self.size(dim) <= INT64_MAX - chunks);
  Results pieces;
  steps.CallForAll<"split.Tensor">(pieces, self,
                                   CeilDiv(self.size(dim), chunks), dim);
  return {pieces.tensors.begin(), pieces.tensors.end()};
}

TensorMeta ExpandAs(const Steps& steps, const TensorMeta& self,
                    const TensorMeta& other) {
  return steps.Call<"expand">(self, other.sizes, /*implicit=*/false);
}

TensorMeta ViewAs(const Steps& steps, const TensorMeta& self,
                  const TensorMeta& other) {
  return steps.Call<"view">(self, other.sizes);
}

TensorMeta ReshapeAs(const Steps& steps, const TensorMeta& self,
                     const TensorMeta& other) {
  return ReshapeSteps(steps, self, other.sizes);
}

FAUX_RULES(rules) {
  rules.Decompose("reshape", ReshapeSteps);
  rules.Decompose("reshape_as", ReshapeAs);
  rules.Decompose("view_as", ViewAs);
  rules.Decompose("expand_as", ExpandAs);
  rules.Decompose("flatten.using_ints", Flatten);
  rules.Decompose("unflatten.int", Unflatten);
  rules.Decompose("narrow", Narrow);
  rules.Decompose("chunk", Chunk);

  rules.Describe({"chunk", "unsafe_chunk"}, {.precondition = LimitChunks});
}

}  // namespace

}  // namespace faux::internal
