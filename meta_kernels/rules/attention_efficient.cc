// Memory-efficient attention. Its tensors are (batch, token, head, feature),
// and its bias is (batch, head, query token, key token).

#include <array>
#include <utility>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/attention.h"
#include "meta_kernels/rules/attention_costs.h"
#include "meta_kernels/rules/cuda_changes.h"
#include "meta_kernels/rules/temporaries.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

using Gradients = std::tuple<TensorMeta, TensorMeta, TensorMeta, TensorMeta>;

// A larger batch is split into several launches.
constexpr int64_t kLargestBatch = 65535;

// The elements that a kernel loads at once. Before Ampere there are also
// kernels for unaligned tensors.
int64_t Alignment(const Environment& environment, const TensorMeta& query) {
  return environment.cuda.capability >= 80 ? 16 / query.itemsize() : 1;
}

void CheckStrideAligned(const char* name, const TensorMeta& tensor, int64_t dim,
                        int64_t alignment) {
  FAUX_CHECK(tensor.stride(dim) % alignment == 0, "the strides of ", name, ", ",
             Sizes(tensor.strides), ", must be multiples of ", alignment);
}

// The kernel applies its alignment in elements to an address in bytes.
void CheckStartAligned(const char* name, const TensorMeta& tensor,
                       int64_t alignment) {
  FAUX_CHECK(tensor.offset * tensor.itemsize() % alignment == 0,
             "the storage offset of ", name, ", ", tensor.offset,
             ", is not aligned");
}

struct Problem {
  // Returns the number of sequences.
  Size Check(bool backward) const;
  void CheckLaunch(int64_t custom_mask_type, bool backward) const;

  auto inputs() const {
    return std::array{std::pair("query", &query), std::pair("key", &key),
                      std::pair("value", &value)};
  }

  const Environment& environment;
  const TensorMeta& query;
  const TensorMeta& key;
  const TensorMeta& value;
  OptionalTensor bias;
  OptionalTensor cu_seqlens_q;
  OptionalTensor cu_seqlens_k;
};

Size Problem::Check(bool backward) const {
  for (const OptionalTensor tensor :
       {&key, &value, bias, cu_seqlens_q, cu_seqlens_k}) {
    if (tensor != nullptr) CheckSameDevice("an input", *tensor, query.device);
  }
  CheckKernelDevice(query.device, c10::kCUDA);
  CheckQueryKeyValue(query, key, value, 4);
  const bool grouped =
      release::kAttentionSharesMoreHeads && key.size(2) != query.size(2);
  if (grouped) CheckHeadGroups(query.size(2), key.size(2));
  CheckSizes("key", key,
             {query.size(0), key.size(1), (grouped ? key : query).size(2),
              query.size(3)});
  CheckSizes("value", value, Concat(key.sizes_but_last(1), {value.size(3)}));
  const DtypeSet dtypes =
      environment.cuda.capability >= 80 ? kHalfFloats | kFloat : kHalf | kFloat;
  FAUX_CHECK(dtypes.has(query.dtype), "there is no kernel for ",
             DtypeName(query.dtype));
  for (const auto& [name, tensor] : inputs()) {
    CheckLastStride(name, *tensor);
    // The forward kernel trusts value, and never steps over a single head.
    if (!backward && tensor == &value && value.size(2) == 1) continue;
    CheckStrideAligned(name, *tensor, 2, Alignment(environment, query));
  }
  if (bias != nullptr) {
    CheckSameDtype("bias", *bias, "query", query);
    CheckSizes("bias", *bias,
               {query.size(0), query.size(2), query.size(1), key.size(1)});
    CheckLastStride("bias", *bias);
  }
  FAUX_CHECK((cu_seqlens_q == nullptr) == (cu_seqlens_k == nullptr),
             "cu_seqlens_q and cu_seqlens_k must be given together");
  if (cu_seqlens_q == nullptr) return query.size(0);
  FAUX_CHECK(query.size(0) == 1, "packed sequences need a batch of 1, not ",
             query.size(0));
  return CheckSequenceStarts(*cu_seqlens_q, *cu_seqlens_k);
}

void Problem::CheckLaunch(int64_t custom_mask_type, bool backward) const {
  if (query.empty() || key.empty()) return;
  FAUX_CHECK(custom_mask_type >= 0 && custom_mask_type <= 2,
             "custom_mask_type must be 0, 1 or 2, not ", custom_mask_type);
  const int64_t alignment = Alignment(environment, query);
  for (const auto& [name, tensor] : inputs()) {
    CheckStartAligned(name, *tensor, alignment);
    CheckStrideAligned(name, *tensor, 1, alignment);
    if (backward && query.size(0) > 1) {
      CheckStrideAligned(name, *tensor, 0, alignment);
    }
  }
  if (bias == nullptr) return;
  CheckStartAligned("bias", *bias, alignment);
  for (int64_t dim = 0; dim < 3; ++dim) {
    if (bias->size(dim) > 1) CheckStrideAligned("bias", *bias, dim, alignment);
  }
}

std::tuple<TensorMeta, TensorMeta, TensorMeta, TensorMeta, Size, Size>
Efficient(const Environment& environment, const TensorMeta& query,
          const TensorMeta& key, const TensorMeta& value, OptionalTensor bias,
          OptionalTensor cu_seqlens_q, OptionalTensor cu_seqlens_k,
          std::optional<Size> max_seqlen_q, std::optional<Size> max_seqlen_k,
          Unused /*dropout_p*/, int64_t custom_mask_type,
          bool compute_log_sumexp, Unused /*scale*/, OptionalTensor seqlen_k,
          std::optional<Size> window_size) {
  const Problem problem = {environment, query,        key,         value,
                           bias,        cu_seqlens_q, cu_seqlens_k};
  const Size batch = problem.Check(/*backward=*/false);
  const bool packed = cu_seqlens_q != nullptr;
  FAUX_CHECK(!packed || max_seqlen_q, "cu_seqlens_q needs max_seqlen_q");
  if (seqlen_k != nullptr) {
    CheckLastStride("seqlen_k", *seqlen_k);
    CheckDtype("seqlen_k", *seqlen_k, kInt);
  }
  problem.CheckLaunch(custom_mask_type, /*backward=*/false);
  FAUX_CHECK(window_size.value_or(0) <= 0 || custom_mask_type != 0,
             "window_size needs a causal custom_mask_type");
  const Size longest = packed ? max_seqlen_q.value_or(0) : query.size(1);
  const Size padded = compute_log_sumexp ? RoundUp(longest, 32) : 0;
  return {
      Empty(Concat(query.sizes_but_last(1), {value.size(3)}), query.options()),
      Empty({batch, query.size(2), padded}, query.options(kFloat)),
      Empty({}, {kLong, c10::kCPU}),
      Empty({}, {kLong, c10::kCPU}),
      longest,
      max_seqlen_k.value_or(packed ? 0 : key.size(1))};
}

// Rows are padded, so that each starts aligned.
TensorMeta BiasGradient(const TensorMeta& bias) {
  const SizeVector padded =
      Concat(bias.sizes_but_last(1), {RoundUp(bias.size(-1), 16)});
  TensorMeta gradient = Empty(padded, bias.options());
  gradient.sizes = bias.sizes;
  return gradient;
}

Gradients EfficientBackward(
    const Environment& environment, OptionalTensor grad_out,
    const TensorMeta& query, const TensorMeta& key, const TensorMeta& value,
    OptionalTensor bias, const TensorMeta& out, OptionalTensor cu_seqlens_q,
    OptionalTensor cu_seqlens_k, Size max_seqlen_q, Size max_seqlen_k,
    const TensorMeta& logsumexp, Unused /*dropout_p*/, Unused /*philox_seed*/,
    Unused /*philox_offset*/, int64_t custom_mask_type, bool bias_requires_grad,
    Unused /*scale*/, Unused /*num_splits_key*/, Unused /*window_size*/,
    bool shared_storage_dqdkdv) {
  if (grad_out == nullptr) return {};
  const Problem problem = {environment, query,        key,         value,
                           bias,        cu_seqlens_q, cu_seqlens_k};
  problem.Check(/*backward=*/true);
  CheckSameDevice("grad_out_", *grad_out, query.device);
  CheckSizes("grad_out_", *grad_out,
             Concat(query.sizes_but_last(1), {value.size(3)}));
  CheckSizes("out", out, grad_out->sizes);
  CheckRank("logsumexp", logsumexp, 3);
  if (cu_seqlens_q != nullptr) {
    FAUX_CHECK(bias == nullptr, "packed sequences cannot have a bias");
    FAUX_CHECK(max_seqlen_q > 0 && max_seqlen_q <= query.size(1) &&
                   max_seqlen_k > 0 && max_seqlen_k <= key.size(1),
               "max_seqlen_q ", max_seqlen_q, " or max_seqlen_k ", max_seqlen_k,
               " is out of range");
  }
  FAUX_CHECK(bias != nullptr || !bias_requires_grad,
             "bias_requires_grad needs a bias");
  problem.CheckLaunch(custom_mask_type, /*backward=*/true);
  for (int64_t dim = 0; dim < 2 && !query.empty() && !key.empty(); ++dim) {
    if (logsumexp.size(dim) == 1) continue;
    CheckStrideAligned("logsumexp", logsumexp, dim, 8);
  }
  const TensorMeta grad_bias =
      bias_requires_grad ? BiasGradient(*bias) : TensorMeta();
  if (!shared_storage_dqdkdv) {
    return {Empty(query.sizes, query.options()),
            Empty(key.sizes, key.options()),
            Empty(value.sizes, value.options()), grad_bias};
  }
  CheckSizes("key", key, query.sizes);
  TensorMeta all =
      Empty({query.size(0), query.size(1), 3, query.size(2), query.size(3)},
            query.options());
  all.storage.group = 1;
  return {Select(all, 2, 0), Select(all, 2, 1), Select(all, 2, 2), grad_bias};
}

void CheckBatchFitsDropout(const TensorMeta& query, double dropout_p) {
  FAUX_CHECK(dropout_p == 0 || query.size(0) <= kLargestBatch,
             "with dropout the batch may be ", kLargestBatch, " at most, not ",
             query.size(0));
}

std::tuple<TensorMeta, TensorMeta, TensorMeta, TensorMeta> ScaledEfficient(
    const Environment& environment, const TensorMeta& query,
    const TensorMeta& key, const TensorMeta& value, OptionalTensor attn_bias,
    bool compute_log_sumexp, double dropout_p, bool is_causal) {
  CheckBatchFitsDropout(query, dropout_p);
  auto [output, logsumexp, seed, offset, max_q, max_k] =
      Efficient(environment, SwapHeadsAndTokens(query), SwapHeadsAndTokens(key),
                SwapHeadsAndTokens(value), attn_bias, nullptr, nullptr,
                std::nullopt, std::nullopt, {}, is_causal ? 1 : 0,
                compute_log_sumexp, {}, nullptr, std::nullopt);
  const bool omitted = !compute_log_sumexp && query.size(0) > kLargestBatch;
  return {SwapHeadsAndTokens(output), omitted ? TensorMeta() : logsumexp,
          std::move(seed), std::move(offset)};
}

Gradients ScaledEfficientBackward(
    const Environment& environment, OptionalTensor grad_out,
    const TensorMeta& query, const TensorMeta& key, const TensorMeta& value,
    OptionalTensor attn_bias, const TensorMeta& out,
    const TensorMeta& logsumexp, Unused philox_seed, Unused philox_offset,
    double dropout_p, Mask grad_input_mask, bool is_causal) {
  if (grad_out == nullptr) return {};
  CheckBatchFitsDropout(query, dropout_p);
  const TensorMeta grad_output = SwapHeadsAndTokens(*grad_out);
  auto [grad_query, grad_key, grad_value, grad_bias] = EfficientBackward(
      environment, &grad_output, SwapHeadsAndTokens(query),
      SwapHeadsAndTokens(key), SwapHeadsAndTokens(value), attn_bias,
      SwapHeadsAndTokens(out), nullptr, nullptr, 0, 0, logsumexp, {},
      philox_seed, philox_offset, is_causal ? 1 : 0, grad_input_mask[3], {}, {},
      {}, /*shared_storage_dqdkdv=*/false);
  if (query.size(0) <= kLargestBatch) {
    return {SwapHeadsAndTokens(grad_query), SwapHeadsAndTokens(grad_key),
            SwapHeadsAndTokens(grad_value), std::move(grad_bias)};
  }
  const auto gathered = [&](size_t index, OptionalTensor input) {
    if (!grad_input_mask[index]) return TensorMeta();
    return EmptyStrided(input->sizes, input->strides, input->options());
  };
  return {gathered(0, &query), gathered(1, &key), gathered(2, &value),
          gathered(3, attn_bias)};
}

TensorMeta FillDropoutMask(const TensorMeta& self) {
  CheckKernelDevice(self.device, c10::kCUDA);
  FAUX_CHECK(self.is_contiguous(), "self must be contiguous");
  CheckDtype("self", self, kFloat);
  FAUX_CHECK_INDEX(self.dim() >= 4, "self must have 4 dimensions, not ",
                   self.dim());
  return self;
}

// The query's gradient accumulates in whole tiles of float32.
Bytes TiledBackwardBytes(const FinishedCall& call) {
  const TensorMeta& query = call.tensor(1);
  const double tile = SizeOf(query, -1) <= 64 ? 64 : 128;
  return 4 * Count(query.sizes_but_last(2)) *
         RoundedUp(SizeOf(query, -2), tile) *
         (RoundedUp(SizeOf(query, -1), tile) + 1);
}

FAUX_RULES(rules) {
  // The generator's state is on the CPU.
  constexpr Traits kBackward = {.devices = Devices::kCheckedByRule};
  rules.Add("_efficient_attention_forward", Efficient);
  rules.Add("_efficient_attention_backward", EfficientBackward, kBackward);
  rules.Add("_scaled_dot_product_efficient_attention", ScaledEfficient);
  rules.Add("_scaled_dot_product_efficient_attention_backward",
            ScaledEfficientBackward, kBackward);
  rules.Add("_fill_mem_eff_dropout_mask_", FillDropoutMask);

  rules.Describe("_scaled_dot_product_efficient_attention",
                 {.flops = AttentionFlops<false, -2>});
  rules.Describe("_scaled_dot_product_efficient_attention_backward",
                 {.flops = AttentionFlops<true, -2>,
                  .temporary_bytes = TiledBackwardBytes});
  rules.Describe("_efficient_attention_forward",
                 {.flops = AttentionFlops<false, -3, 4>});
  rules.Describe("_efficient_attention_backward",
                 {.flops = AttentionFlops<true, -3, 6>});
}

}  // namespace
}  // namespace faux::internal
