// Also answers scaled_dot_product_attention's question of which one to take.

#include "fake/cuda/attention.h"

#include <cstdint>
#include <optional>

#include "ATen/SDPBackend.h"
#include "ATen/native/transformers/attention.h"
#include "c10/core/GradMode.h"
#include "fake/cuda/stand_ins.h"
#include "fake/dispatch/switches.h"
#include "fake/tensor/tensor.h"
#include "meta_kernels/rules/attention_choice.h"
#include "torch_patches/stub.h"

namespace faux::internal {
namespace {

int64_t Choose(const at::Tensor& query, const at::Tensor& key,
               const at::Tensor& value, const std::optional<at::Tensor>& mask,
               double dropout, bool is_causal, std::optional<double> /*scale*/,
               bool enable_gqa) {
  const TensorMeta mask_meta = mask ? MetaOf(*mask) : TensorMeta();
  return static_cast<int64_t>(ChooseAttention(
      {MetaOf(query), MetaOf(key), MetaOf(value),
       mask_meta.defined() ? &mask_meta : nullptr, dropout, is_causal,
       enable_gqa},
      ReadAttentionSwitches(c10::GradMode::is_enabled()), *FakedGpu()));
}

}  // namespace

bool CanUseAttention(AttentionBackend backend, const at::Tensor& query,
                     const at::Tensor& key, const at::Tensor& value,
                     const std::optional<at::Tensor>& mask, double dropout,
                     bool is_causal, bool enable_gqa) {
  const TensorMeta mask_meta = mask ? MetaOf(*mask) : TensorMeta();
  const DeviceProfile* gpu = CurrentDeviceProfile();
  return query.is_cuda() &&
         TakesAttention(backend,
                        {MetaOf(query), MetaOf(key), MetaOf(value),
                         mask_meta.defined() ? &mask_meta : nullptr, dropout,
                         is_causal, enable_gqa},
                        ReadAttentionSwitches(c10::GradMode::is_enabled()),
                        gpu != nullptr ? *gpu : DeviceProfile());
}

// scaled_dot_product_attention asks the GPU for its back end, without the
// dispatcher.
void InstallAttentionChoice() {
  DivertStub<FakedGpu>(
      at::native::_fused_sdp_choice_stub, Choose,
      +[] { return static_cast<int64_t>(at::SDPBackend::math); });
}

}  // namespace faux::internal
