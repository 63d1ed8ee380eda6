// The calls that composites make to reshape and to cut tensors.

#include <vector>

#include "meta_kernels/core/inner_calls.h"
#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {

namespace {

TensorMeta ReshapeSteps(const InnerCalls& inner, const TensorMeta& self,
                        Sizes shape) {
  if (inner.Holds([&] { return self.is_contiguous(); }))
    return inner.Call<"view">(self, shape);
  inner.Expect(
      [&] { return InferSizes(shape, self.numel()).size() == shape.size(); });
  const SizeVector sizes = InferSizes(shape, self.numel());
  if (inner.Holds([&] { return ViewStrides(self, sizes).has_value(); }))
    return inner.Call<"view">(self, sizes);
  return inner.Call<"_unsafe_view">(
      inner.Call<"clone">(self, MemoryFormat::Contiguous), sizes);
}

TensorMeta Flatten(const InnerCalls& inner, const TensorMeta& self,
                   int64_t start_dim, int64_t end_dim) {
  inner.Expect([&] {
    return WrapDim(start_dim, self.dim()) <= WrapDim(end_dim, self.dim());
  });
  if (self.dim() == 0) return ReshapeSteps(inner, self, {1});
  const int64_t first = WrapDim(start_dim, self.dim());
  const int64_t end = WrapDim(end_dim, self.dim()) + 1;
  if (end - first == 1) return Itself(self);
  SizeVector sizes = self.sizes;
  sizes[first] = Product(Sizes(self.sizes).slice(first, end - first));
  sizes.erase(sizes.begin() + first + 1, sizes.begin() + end);
  return ReshapeSteps(inner, self, sizes);
}

TensorMeta Unflatten(const InnerCalls& inner, const TensorMeta& self,
                     int64_t dim, Sizes sizes) {
  inner.Expect([&] { return !InferSizes(sizes, self.size(dim)).empty(); });
  const SizeVector parts = InferSizes(sizes, self.size(dim));
  SizeVector shape = self.sizes;
  shape.insert(shape.erase(shape.begin() + WrapDim(dim, self.dim())),
               parts.begin(), parts.end());
  return inner.Call<"view">(self, shape);
}

TensorMeta Narrow(const InnerCalls& inner, const TensorMeta& self, int64_t dim,
                  Size start, Size length) {
  if (!inner.Holds([&] { return start >= 0; })) {
    inner.DeclineUnless(dim >= -self.dim() && dim < self.dim() &&
                        inner.Holds([&] { return start < 0; }));
    start += self.size(dim);
  }
  inner.Expect([&] {
    return start >= 0 && length >= 0 && start + length <= self.size(dim);
  });
  return inner.Call<"slice.Tensor">(self, dim, start, start + length, 1);
}

void LimitChunks(const NamedCall& call) {
  const TensorMeta& self = call.tensor("self");
  const NamedCall::Number dim = call.number("dim");
  const NamedCall::Number size = dim ? NamedCall::SizeOf(self, *dim) : dim;
  const NamedCall::Number chunks = call.number("chunks");
  if (size) CheckRepeats(size == 0 ? chunks : std::min(size, chunks));
}

std::vector<TensorMeta> Chunk(const InnerCalls& inner, const TensorMeta& self,
                              int64_t chunks, int64_t dim) {
  inner.DeclineUnless(chunks > 0 && dim >= -self.dim() && dim < self.dim());
  inner.DeclineUnless(inner.Holds([&] { return self.size(dim) > 0; }));
  // LibTorch's rounding wraps around here.
  inner.DeclineUnless(!self.size(dim).is_plain() ||
                      self.size(dim) <= INT64_MAX - chunks);
  Results pieces;
  inner.CallForAll<"split.Tensor">(pieces, self,
                                   CeilDiv(self.size(dim), chunks), dim);
  return {pieces.tensors.begin(), pieces.tensors.end()};
}

TensorMeta ExpandAs(const InnerCalls& inner, const TensorMeta& self,
                    const TensorMeta& other) {
  return inner.Call<"expand">(self, other.sizes, /*implicit=*/false);
}

TensorMeta ViewAs(const InnerCalls& inner, const TensorMeta& self,
                  const TensorMeta& other) {
  return inner.Call<"view">(self, other.sizes);
}

TensorMeta ReshapeAs(const InnerCalls& inner, const TensorMeta& self,
                     const TensorMeta& other) {
  return ReshapeSteps(inner, self, other.sizes);
}

TensorMeta ViewCopy(const InnerCalls& inner, const TensorMeta& self,
                    Sizes shape) {
  inner.Expect(
      [&] { return InferSizes(shape, self.numel()).size() == shape.size(); });
  return inner.Call<"clone">(ReshapeSteps(inner, self, shape),
                             MemoryFormat::Contiguous);
}

FAUX_RULES(rules) {
  rules.Decompose("view_copy", ViewCopy);
  rules.Decompose("reshape", ReshapeSteps);
  rules.Decompose("reshape_as", ReshapeAs);
  rules.Decompose("view_as", ViewAs);
  rules.Decompose("expand_as", ExpandAs);
  rules.Decompose("flatten.using_ints", Flatten);
  rules.Decompose("unflatten.int", Unflatten);
  rules.Decompose("narrow", Narrow);
  rules.Decompose("chunk", Chunk);

  rules.Describe({"chunk", "unsafe_chunk"}, {.precondition = LimitChunks});
  rules.Replace({"diagonal_scatter", "select_scatter", "slice_scatter"},
                Substitute::kViewScatter);
  rules.Replace({"slice_backward"}, Substitute::kSliceBackward);
  rules.Replace({"diag_embed"}, Substitute::kDiagEmbed);
  rules.Replace({"tensor_split.tensor_indices_or_sections"},
                Substitute::kRealLengths);
}

}  // namespace

}  // namespace faux::internal
