// The calls that scaled_dot_product_attention makes.

#include <algorithm>
#include <cmath>

#include "meta_kernels/core/inner_calls.h"
#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"

namespace faux::internal {

namespace {

struct Inputs {
  const TensorMeta& query;
  const TensorMeta& key;
  const TensorMeta& value;
  std::optional<TensorMeta> mask;
  double dropout;
  bool is_causal;
  std::optional<double> scale;
};

// Back ends take a mask to add, and not one of bools.
TensorMeta Additive(const InnerCalls& inner, const TensorMeta& mask,
                    Dtype dtype) {
  if (mask.dtype != kBool) return mask;
  const TensorMeta number = Empty({}, mask.options(dtype));
  return inner.Call<"where.self">(mask, number, number);
}

// The efficient kernel wants a whole mask, whose rows are aligned. Symbolic
// strides are padded in any case, which spares a guard.
TensorMeta Aligned(const InnerCalls& inner, const Inputs& call) {
  constexpr int64_t kAlignment = 8;
  TensorMeta mask = *call.mask;
  const bool aligned = inner.Holds([&] {
    return std::all_of(mask.strides.begin(), mask.strides.end() - 1,
                       [](Size stride) {
                         return stride.is_plain() && stride % kAlignment == 0;
                       }) &&
           mask.strides.back() == 1;
  });
  if (!aligned) {
    const Size columns = mask.sizes.back();
    const TensorMeta padded = inner.Call<"constant_pad_nd">(
        mask, SizeVector{0, kAlignment - columns % kAlignment}, Scalar(0.0));
    mask = inner.Call<"slice.Tensor">(padded, -1, 0, columns, 1);
  }
  const SizeVector sizes =
      Concat(call.query.sizes_but_last(1), call.key.size(2));
  // Releases differ in how they refuse any other mask.
  inner.DeclineUnless(
      inner.Holds([&] { return ExpandsTo(mask.sizes, sizes); }));
  return inner.Call<"expand">(mask, sizes, /*implicit=*/false);
}

TensorMeta Flash(const InnerCalls& inner, const Inputs& call) {
  const auto& [query, key, value, mask, dropout, is_causal, scale] = call;
  if (!query.is_cuda())
    return inner.Call<"_scaled_dot_product_flash_attention_for_cpu">(
        query, key, value, dropout, is_causal, mask, scale);
  // LibTorch pads any other width, and fixes the scale by it.
  const Size width = query.sizes.back();
  inner.DeclineUnless(width.is_plain() && width % 8 == 0);
  return inner.Call<"_scaled_dot_product_flash_attention">(
      query, key, value, dropout, is_causal, /*return_debug_mask=*/false,
      scale.value_or(1 / std::sqrt(static_cast<double>(width.value()))));
}

// Whatever way its products take, the last one has a contiguous result.
TensorMeta Math(const InnerCalls& inner, const Inputs& call,
                OptionalTensor mask, bool grouped) {
  const TensorMeta& query = call.query;
  const TensorMeta& key = call.key;
  const TensorMeta& value = call.value;
  inner.DeclineUnless(kFloating.has(query.dtype) && call.dropout >= 0 &&
                      call.dropout <= 1);
  const SizeVector scores = Concat(query.sizes_but_last(1), key.size(2));
  inner.DeclineUnless(inner.Holds([&] {
    return key.sizes_but_last(1).equals(value.sizes_but_last(1)) &&
           query.size(0) == key.size(0) && query.size(3) == key.size(3) &&
           (grouped ? query.size(1) % key.size(1) == 0
                    : query.size(1) == key.size(1)) &&
           (mask == nullptr || ExpandsTo(mask->sizes, scores));
  }));
  TensorMeta result =
      Empty(Concat(query.sizes_but_last(1), value.size(3)), query.options());
  result.requires_grad =
      inner.environment().grad_enabled &&
      (query.requires_grad || key.requires_grad || value.requires_grad ||
       (mask != nullptr && mask->requires_grad));
  return result;
}

TensorMeta Attention(const InnerCalls& inner, const TensorMeta& query,
                     const TensorMeta& key, const TensorMeta& value,
                     OptionalTensor mask, double dropout, bool is_causal,
                     std::optional<double> scale, bool enable_gqa) {
  const auto like_query = [&](const TensorMeta& other) {
    return other.dim() == 4 && other.dtype == query.dtype &&
           other.device == query.device;
  };
  inner.DeclineUnless(
      query.dim() == 4 && like_query(key) && like_query(value) &&
      inner.attention_switches()
          .enabled[static_cast<size_t>(AttentionBackend::kMath)]);
  // Releases differ in whether they take both.
  inner.DeclineUnless(mask == nullptr || !is_causal);
  inner.DeclineUnless(mask == nullptr ||
                      (mask->dim() >= 2 && mask->device == query.device &&
                       (mask->dtype == kBool || mask->dtype == query.dtype)));
  inner.DeclineUnless(!inner.Holds(
      [&] { return query.empty() || key.empty() || value.empty(); }));

  Results choice;
  inner.CallForAll<"_fused_sdp_choice">(choice, query, key, value, mask,
                                        dropout, is_causal, scale, enable_gqa);
  const auto backend =
      static_cast<AttentionBackend>(choice.values[0].number.value());
  Inputs call = {query, key, value, std::nullopt, dropout, is_causal, scale};
  if (backend == AttentionBackend::kMath)
    return Math(inner, call, mask, enable_gqa);
  if (mask != nullptr) call.mask = Additive(inner, *mask, query.dtype);
  if (backend == AttentionBackend::kFlash) return Flash(inner, call);
  // Only the first result is returned.
  constexpr bool kLogSumExp = false;
  if (backend == AttentionBackend::kCudnn) {
    return inner.Call<"_scaled_dot_product_cudnn_attention">(
        query, key, value, call.mask, kLogSumExp, dropout, is_causal,
        /*return_debug_mask=*/false, scale);
  }
  if (call.mask) call.mask = Aligned(inner, call);
  return inner.Call<"_scaled_dot_product_efficient_attention">(
      query, key, value, call.mask, kLogSumExp, dropout, is_causal, scale);
}

FAUX_RULES(rules) {
  rules.Decompose("scaled_dot_product_attention", Attention);
  rules.Replace({"scaled_dot_product_attention"}, Substitute::kGeneralCase);
}

}  // namespace

}  // namespace faux::internal
