#include "fake/profile.h"

#include <cstdint>
#include <optional>

#include "ATen/ops/arange.h"
#include "ATen/ops/empty.h"
#include "ATen/ops/randn.h"
#include "ATen/ops/tensor.h"
#include "ATen/ops/zeros_like.h"
#include "c10/core/GradMode.h"
#include "fake/fake_mode.h"
#include "fake/infer.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace faux {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Field;

constexpr int64_t kMiB = int64_t{1} << 20;

TEST(ProfileTest, TellsKindsFromTheirUse) {
  const FakeMode mode;
  const at::Tensor weight = at::randn({512, 512}, at::kCUDA).requires_grad_();
  const at::Tensor frozen = at::randn({512, 512}, at::kCUDA);
  Profile profile;
  profile.Label(frozen, MemoryKind::kParameters, "stem");
  at::Tensor loss;
  {
    const Profile::Module module(profile, "head");
    loss = frozen.mm(weight).relu().sum();
  }
  loss.backward();
  const c10::AutoGradMode no_grad(false);
  const at::Tensor momentum = at::zeros_like(weight).add_(weight.grad());

  const ProfileReport report = profile.report();
  const DeviceMemory& memory = *report.memory(at::kCUDA);
  EXPECT_EQ(memory.live[MemoryKind::kParameters], 2 * kMiB);
  EXPECT_EQ(memory.live[MemoryKind::kGradients], kMiB);
  EXPECT_EQ(memory.live[MemoryKind::kOptimizerState], kMiB);
  EXPECT_THAT(
      memory.at_peak,
      Contains(AllOf(Field(&Allocations::op, "aten::threshold_backward"),
                     Field(&Allocations::module, "head"))));
  EXPECT_EQ(report.forward_flops(), 2 * 512 * 512 * 512);
  EXPECT_EQ(report.backward_flops(), report.forward_flops());
  EXPECT_EQ(report.peak_bytes(at::kCPU), 0);
}

TEST(ProfileTest, DoesNotCountInference) {
  const FakeMode mode;
  const Profile profile;
  const TensorInfo matrix = {.sizes = {8, 8}};
  ASSERT_TRUE(Infer("aten::mm", {matrix, matrix}).ok());
  EXPECT_TRUE(profile.report().operators.empty());
  EXPECT_TRUE(profile.report().devices.empty());
}

TEST(ProfileTest, NeedsAMode) { EXPECT_THROW(Profile(), c10::Error); }

TEST(KnownValuesTest, ConstantsAnswerOnFakeCuda) {
  const FakeMode mode;
  const at::Tensor steps = at::arange(4, at::device(at::kCUDA));
  const at::Tensor listed = at::tensor({1, 2, 3, 4}, at::device(at::kCUDA));
  EXPECT_EQ((steps * listed).sum().item<int64_t>(), 20);
}

TEST(KnownValuesTest, TheUpperBoundStandsForAnUnknownSize) {
  const FakeMode mode({.size_hint = UpperBound});
  EXPECT_EQ(at::empty({3, 4}).nonzero().size(0), 12);
}

}  // namespace
}  // namespace faux
