// Which back end scaled_dot_product_attention takes.

#ifndef FAUX_META_KERNELS_RULES_ATTENTION_CHOICE_H_
#define FAUX_META_KERNELS_RULES_ATTENTION_CHOICE_H_

#include <array>
#include <cstdint>
#include <optional>

#include "meta_kernels/core/tensor_meta.h"
#include "meta_kernels/device_profile.h"

namespace faux::internal {

// Numbered as at::SDPBackend is.
enum class AttentionBackend : uint8_t {
  kMath,
  kFlash,
  kEfficient,
  kCudnn,
  kOverrideable,
};

// The global switches that bear on the choice; sdpa_kernel sets most of them.
struct AttentionSwitches {
  using Order = std::array<AttentionBackend, 5>;

  // By AttentionBackend.
  std::array<bool, 5> enabled = {true, true, true, true, true};
  // Absent unless the user has set one.
  std::optional<Order> order;
  bool may_prefer_cudnn = true;
  bool flash_takes_float8 = false;
  bool must_be_deterministic = false;
  bool grad_enabled = true;
};

struct AttentionCall {
  const TensorMeta& query;
  const TensorMeta& key;
  const TensorMeta& value;
  OptionalTensor mask;
  double dropout;
  bool is_causal;
  bool enable_gqa;
};

inline constexpr AttentionSwitches::Order kFlashFirst = {
    AttentionBackend::kFlash, AttentionBackend::kEfficient,
    AttentionBackend::kMath, AttentionBackend::kCudnn,
    AttentionBackend::kOverrideable};
inline constexpr AttentionSwitches::Order kCudnnFirst = {
    AttentionBackend::kCudnn, AttentionBackend::kFlash,
    AttentionBackend::kEfficient, AttentionBackend::kMath,
    AttentionBackend::kOverrideable};

// Refuses a call that no enabled back end takes.
AttentionBackend ChooseAttention(const AttentionCall& call,
                                 const AttentionSwitches& switches,
                                 const DeviceProfile& gpu);

// Tells the rule of _fused_sdp_choice where to read the switches.
void SetAttentionSwitchReader(AttentionSwitches (*read)());

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_ATTENTION_CHOICE_H_
