// Answers scaled_dot_product_attention's question of which back end to take.

#include "ATen/native/transformers/attention.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "ATen/Context.h"
#include "c10/core/GradMode.h"
#include "c10/util/env.h"
#include "fake/cuda/stand_ins.h"
#include "fake/cuda/stub.h"
#include "fake/internal/tensor.h"
#include "meta_kernels/rules/attention_choice.h"

namespace faux::internal {
namespace {

// LibTorch starts with one order, and a real GPU that prefers cuDNN overwrites
// it with another. Neither says anything of the GPU that is being faked.
std::optional<AttentionSwitches::Order> UsersOrder(at::Context& context) {
  AttentionSwitches::Order order = {};
  std::ranges::transform(context.sDPPriorityOrder(), order.begin(),
                         [](at::SDPBackend backend) {
                           return static_cast<AttentionBackend>(backend);
                         });
  // sdpa_kernel switches the overrideable back end off.
  const bool left_by_real_gpu = order == kCudnnFirst &&
                                context.userEnabledOverrideableSDP() &&
                                at::detail::getCUDAHooks().deviceCount() > 0;
  if (order == kFlashFirst || left_by_real_gpu) return std::nullopt;
  return order;
}

AttentionSwitches ReadSwitches() {
  static const bool may_prefer_cudnn =
      c10::utils::check_env("TORCH_CUDNN_SDPA_DEPRIORITIZED") != true;
  at::Context& context = at::globalContext();
  return {
      .enabled = {context.userEnabledMathSDP(), context.userEnabledFlashSDP(),
                  context.userEnabledMemEfficientSDP(),
                  context.userEnabledCuDNNSDP(),
                  context.userEnabledOverrideableSDP()},
      .order = UsersOrder(context),
      .may_prefer_cudnn = may_prefer_cudnn,
      .flash_takes_float8 = context.userEnabledFA3SDP(),
      .must_be_deterministic = context.deterministicAlgorithms() &&
                               !context.deterministicAlgorithmsWarnOnly(),
      .grad_enabled = c10::GradMode::is_enabled()};
}

int64_t Choose(const at::Tensor& query, const at::Tensor& key,
               const at::Tensor& value, const std::optional<at::Tensor>& mask,
               double dropout, bool is_causal, std::optional<double> /*scale*/,
               bool enable_gqa) {
  const TensorMeta mask_meta = mask ? MetaOf(*mask) : TensorMeta();
  return static_cast<int64_t>(
      ChooseAttention({MetaOf(query), MetaOf(key), MetaOf(value),
                       mask_meta.defined() ? &mask_meta : nullptr, dropout,
                       is_causal, enable_gqa},
                      ReadSwitches(), *FakedGpu()));
}

}  // namespace

void InstallAttentionChoice() {
  SetAttentionSwitchReader(ReadSwitches);
  DivertStub(
      at::native::_fused_sdp_choice_stub, Choose,
      +[] { return static_cast<int64_t>(at::SDPBackend::math); });
}

}  // namespace faux::internal
