// Embeddings and bags of them.

#include "c10/core/ScalarType.h"
#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/indexing.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

TensorMeta Embedding(const TensorMeta& weight, const TensorMeta& indices) {
  CheckRank("weight", weight, 2);
  CheckIndexDtype("indices", indices);
  // Indices with no data choose the meta kernel, which follows the weight.
  if (!indices.device.is_meta())
    CheckSameDevice("indices", indices, weight.device);
  FAUX_CHECK(indices.empty() || weight.sizes[0] > 0,
             "no index is valid for a weight with no rows");
  if (indices.dim() == 1) return IndexSelect(weight, 0, indices);
  return View(Empty({indices.numel(), weight.sizes[1]}, weight.options()),
              Concat(indices.sizes, {weight.sizes[1]}));
}

TensorMeta EmbeddingBackward(const TensorMeta& grad_output,
                             const TensorMeta& indices, Size num_weights) {
  CheckIndexDtype("indices", indices);
  const Size width = grad_output.size(-1);
  FAUX_CHECK(grad_output.numel() == indices.numel() * width,
             "grad_output with sizes ", Sizes(grad_output.sizes),
             " must have a row for each of the ", indices.numel(), " indices");
  if (grad_output.is_cuda() || !indices.empty()) {
    CheckKernelDtype(grad_output, {kIndexable | kComplexHalf, kFloating});
  }
  return Empty({num_weights, width}, grad_output.options());
}

TensorMeta EmbeddingRenorm(const TensorMeta& self, const TensorMeta& indices) {
  CheckRank("self", self, 2);
  CheckIndexKernelDtype("indices", indices);
  if (indices.empty()) return self;
  FAUX_CHECK_INDEX(self.is_cuda() || self.sizes[0] > 0,
                   "no index is valid, since self has no rows");
  if (!self.is_cuda()) CheckInexact("self", self.dtype);
  CheckKernelDtype(self, {kFloating | kComplex | kComplexHalf, kFloating});
  return self;
}

enum BagMode : uint8_t { kSum, kMean, kMax };

void CheckBagMode(int64_t mode) {
  FAUX_CHECK(mode >= kSum && mode <= kMax, "mode must be 0 to 2, not ", mode);
}

// The gradients that CUDA does not have for bfloat16.
constexpr KernelDtypes kRareGradientDtypes = {/*cpu=*/kFloating,
                                              /*cuda=*/kFloating - kBFloat16};

// The dtype that indices and offsets are promoted to.
Dtype BagIndexDtype(const TensorMeta& indices, const TensorMeta& offsets) {
  const Dtype dtype = c10::promoteTypes(indices.dtype, offsets.dtype);
  FAUX_CHECK(IsIndexDtype(dtype),
             "indices and offsets must promote to int32 or int64, not ",
             DtypeName(dtype));
  return dtype;
}

void CheckBagFloats(const char* name, const TensorMeta& tensor) {
  if (tensor.is_cuda()) CheckKernelDtype(tensor, kFloating);
  FAUX_CHECK(kFloating.has(tensor.dtype), name, " must be floating, not ",
             DtypeName(tensor.dtype));
}

void CheckSampleWeights(const TensorMeta& weights, const TensorMeta& table,
                        const TensorMeta& indices, int64_t mode) {
  CheckSameDtype("per_sample_weights", weights, "the embeddings", table);
  FAUX_CHECK(mode == kSum || table.is_cuda(),
             "per_sample_weights need the mode sum, not ", mode);
  CheckSizes("per_sample_weights", weights, {indices.numel()});
}

// Whether the CPU sums with FBGEMM, which needs no map from index to bag.
bool SumsDirectly(const TensorMeta& weight, OptionalTensor per_sample_weights,
                  int64_t padding_idx) {
  return weight.dtype != kDouble && weight.strides[1] == 1 && padding_idx < 0 &&
         (per_sample_weights == nullptr || per_sample_weights->strides[0] == 1);
}

// Returns the output, offset2bag, bag_size and max_indices.
template <bool kForBackward>
std::tuple<TensorMeta, TensorMeta, TensorMeta, TensorMeta> EmbeddingBag(
    const TensorMeta& weight, const TensorMeta& indices,
    const TensorMeta& offsets, Unused /*scale_grad_by_freq*/, int64_t mode,
    Unused /*sparse*/, OptionalTensor per_sample_weights,
    bool include_last_offset, int64_t padding_idx) {
  CheckBagMode(mode);
  CheckRank("indices", indices, 1, 2);
  CheckRank("offsets", offsets, 1);
  CheckRank("weight", weight, 2);
  const Options integers = weight.options(BagIndexDtype(indices, offsets));
  CheckBagFloats("weight", weight);
  if (per_sample_weights != nullptr) {
    CheckSampleWeights(*per_sample_weights, weight, indices, mode);
  }
  const Size bags = offsets.sizes[0] - (include_last_offset ? 1 : 0);
  FAUX_CHECK(bags >= 0, "include_last_offset needs at least one offset");
  const Size count = indices.sizes[0];
  const TensorMeta output = Empty({bags, weight.sizes[1]}, weight.options());
  TensorMeta bag_size = Empty(offsets.sizes, integers);
  if (weight.is_cuda()) {
    return {
        output, Empty({count}, integers), bag_size,
        mode == kMax ? Empty(output.sizes, integers) : Empty({0}, integers)};
  }
  const bool direct = SumsDirectly(weight, per_sample_weights, padding_idx);
  FAUX_CHECK(direct || mode == kMax || indices.numel() == count,
             "indices must have one entry in each row here, but has sizes ",
             Sizes(indices.sizes));
  if (kForBackward || mode != kSum) bag_size = Resized(bag_size, {bags});
  const TensorMeta per_bag = Empty(bag_size.sizes, integers);
  return {output,
          mode == kSum && direct
              ? Empty({0}, integers)
              : Resized(Empty({count + 1}, integers), {count}),
          bag_size, mode == kMax ? Resized(per_bag, output.sizes) : per_bag};
}

TensorMeta BagDenseBackward(const TensorMeta& grad, const TensorMeta& indices,
                            const TensorMeta& offset2bag,
                            const TensorMeta& bag_size,
                            const TensorMeta& maximum_indices, Size num_weights,
                            Unused /*scale_grad_by_freq*/, int64_t mode,
                            OptionalTensor per_sample_weights) {
  CheckBagFloats("grad", grad);
  CheckMinRank("grad", grad, 2, ThrowIndexError);
  CheckRank("grad", grad, 2);
  CheckBagMode(mode);
  if (mode == kMax) {
    CheckKernelDtype(grad, kRareGradientDtypes);
    CheckIndexKernelDtype("maximum_indices", maximum_indices);
    FAUX_CHECK_INDEX(grad.is_cuda() || grad.sizes[1] == 0 ||
                         (maximum_indices.dim() == 2 &&
                          maximum_indices.sizes[1] >= grad.sizes[1]),
                     "maximum_indices with sizes ",
                     Sizes(maximum_indices.sizes), " must be a matrix with ",
                     grad.sizes[1], " columns");
  } else if (!indices.empty() || !grad.is_cuda()) {
    FAUX_CHECK_IMPLEMENTED(IsIndexDtype(indices.dtype),
                           "not implemented for indices of ",
                           DtypeName(indices.dtype));
  }
  if (mode != kMax && !indices.empty()) {
    CheckSameDtype("offset2bag", offset2bag, "indices", indices);
    CheckSameDtype("bag_size", bag_size, "indices", indices);
  }
  FAUX_CHECK_INDEX(
      mode == kMax || grad.is_cuda() ||
          (indices.dim() <= 1 && SizeOrOne(offset2bag, 0) >= indices.numel()),
      "indices with sizes ", Sizes(indices.sizes),
      " must be a vector no longer than offset2bag, with ",
      Sizes(offset2bag.sizes));
  if (per_sample_weights != nullptr) {
    CheckSampleWeights(*per_sample_weights, grad, indices, mode);
  }
  return Empty({num_weights, grad.sizes[1]}, grad.options());
}

// The forward pass may leave offset2bag empty, and then it is made anew.
TensorMeta OffsetToBag(const TensorMeta& indices,
                       const TensorMeta& offset2bag) {
  if (offset2bag.empty()) return Empty(indices.sizes, indices.options());
  CheckIndexDtype("offset2bag", offset2bag);
  FAUX_CHECK(offset2bag.is_contiguous(), "offset2bag must be contiguous");
  return offset2bag;
}

TensorMeta BagBackward(const TensorMeta& grad, const TensorMeta& indices,
                       const TensorMeta& offsets, const TensorMeta& offset2bag,
                       const TensorMeta& bag_size,
                       const TensorMeta& maximum_indices, Size num_weights,
                       Unused scale_grad_by_freq, int64_t mode, bool sparse,
                       OptionalTensor per_sample_weights) {
  if (sparse) ThrowUnsupported({"the gradient would be a sparse tensor"});
  const Dtype dtype = BagIndexDtype(indices, offsets);
  const TensorMeta promoted = ToDtype(indices, dtype);
  FAUX_CHECK(
      promoted.is_contiguous() && ToDtype(offsets, dtype).is_contiguous(),
      "indices and offsets must be contiguous");
  return BagDenseBackward(grad, promoted, OffsetToBag(promoted, offset2bag),
                          bag_size, maximum_indices, num_weights,
                          scale_grad_by_freq, mode, per_sample_weights);
}

TensorMeta SampleWeightsBackward(const TensorMeta& grad,
                                 const TensorMeta& weight,
                                 const TensorMeta& indices,
                                 const TensorMeta& offsets,
                                 const TensorMeta& offset2bag, int64_t mode) {
  CheckKernelDtype(grad, kRareGradientDtypes);
  FAUX_CHECK(mode == kSum, "per_sample_weights need the mode sum, not ", mode);
  CheckRank("grad", grad, 2);
  CheckRank("indices", indices, 1);
  CheckRank("weight", weight, 2);
  FAUX_CHECK(weight.sizes[1] == grad.sizes[1], "weight has ", weight.sizes[1],
             " columns but grad has ", grad.sizes[1]);
  CheckSameDtype("weight", weight, "grad", grad);
  const TensorMeta promoted =
      ToDtype(indices, c10::promoteTypes(indices.dtype, offsets.dtype));
  CheckIndexKernelDtype("indices and offsets", promoted);
  FAUX_CHECK(grad.is_cuda() || promoted.is_contiguous(),
             "indices must be contiguous");
  if (!grad.is_cuda()) OffsetToBag(promoted, offset2bag);
  CheckSameDtype("offset2bag", offset2bag, "indices", promoted);
  return Empty(indices.sizes, grad.options());
}

// Many indices are sorted, and their gradients summed in segments.
std::optional<double> BackwardBytes(const FinishedCall& call) {
  const double indices = Count(call.tensor(1).sizes);
  const double segments =
      indices / 10 + std::min(indices, Count(call.get<Size>(2)));
  return BytesIfCopied(call.tensor(0)) +
         (indices <= 3072
              ? 0
              : 32 * indices + 4 * segments * Count(call.tensor(0).size(-1)));
}

FAUX_RULES(rules) {
  rules.Add("embedding", Embedding, {.devices = Devices::kCheckedByRule});
  rules.Add("embedding_dense_backward", EmbeddingBackward);
  rules.Add("embedding_renorm_", EmbeddingRenorm);
  rules.Add("_embedding_bag", EmbeddingBag<true>);
  rules.Add("_embedding_bag_forward_only", EmbeddingBag<false>);
  rules.Add("_embedding_bag_backward", BagBackward);
  rules.Describe("_embedding_bag_backward", {.may_return_sparse = true});
  rules.Add("_embedding_bag_dense_backward", BagDenseBackward);
  rules.Add("_embedding_bag_per_sample_weights_backward",
            SampleWeightsBackward);

  rules.Describe("embedding", {.flops = NoFlops});
  rules.Temporaries({"embedding_dense_backward"}, BackwardBytes);
  rules.Replace({"one_hot"}, Substitute::kOneHot);
}

}  // namespace
}  // namespace faux::internal
