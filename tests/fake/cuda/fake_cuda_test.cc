// Fake CUDA from C++. It is linked with and without LibTorch's CUDA library.

#include <string>
#include <thread>

#include "ATen/autocast_mode.h"
#include "fake/cuda_runtime.h"
#include "fake/fake_mode.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "torch/csrc/autograd/autograd.h"
#include "torch/csrc/autograd/function.h"
#include "torch/cuda.h"
#include "torch/nn/modules/batchnorm.h"
#include "torch/nn/modules/linear.h"
#include "torch/nn/modules/rnn.h"
#include "torch/optim/adam.h"

namespace faux {
namespace {

using at::Tensor;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const at::Device kGpu3(at::kCUDA, 3);

Tensor Leaf(at::IntArrayRef sizes, at::ScalarType dtype = at::kFloat) {
  return torch::empty(sizes,
                      at::device(kGpu3).dtype(dtype).requires_grad(true));
}

std::string Maker(const Tensor& tensor) { return tensor.grad_fn()->name(); }

Tensor Attend(at::ScalarType dtype) {
  const Tensor x = Leaf({2, 4, 16, 64}, dtype);
  return at::scaled_dot_product_attention(x, x, x);
}

class CudaAutocast {
 public:
  explicit CudaAutocast(at::ScalarType dtype) {
    at::autocast::set_autocast_enabled(at::kCUDA, true);
    at::autocast::set_autocast_dtype(at::kCUDA, dtype);
  }
  CudaAutocast(const CudaAutocast&) = delete;
  CudaAutocast& operator=(const CudaAutocast&) = delete;
  ~CudaAutocast() {
    at::autocast::set_autocast_enabled(at::kCUDA, false);
    at::autocast::clear_cache();
  }
};

TEST(FakeCuda, PlacesTensorsOnAnyDevice) {
  const FakeMode mode;
  torch::manual_seed(1);
  EXPECT_EQ(torch::ones({2}).to(kGpu3).device(), kGpu3);
  EXPECT_EQ(torch::ones({2}).cuda().get_device(), 0);
  EXPECT_EQ(torch::tensor({1.0, 2.0}, at::device(kGpu3)).device(), kGpu3);
  const c10::DeviceGuard guard(kGpu3);
  EXPECT_EQ(torch::ones({2}, at::kCUDA).device(), kGpu3);
}

TEST(FakeCuda, TrainsUnderAutocast) {
  const FakeMode mode;
  torch::nn::Linear layer(8, 4);
  layer->to(kGpu3);
  torch::optim::Adam optimizer(layer->parameters());
  for (const at::ScalarType dtype : {at::kHalf, at::kBFloat16}) {
    const CudaAutocast autocast(dtype);
    const Tensor output = layer(Leaf({2, 8}));
    EXPECT_EQ(output.scalar_type(), dtype);
    output.sum().backward();
    optimizer.step();
  }
  EXPECT_EQ(layer->weight.grad().device(), kGpu3);
  EXPECT_EQ(layer->weight.grad().scalar_type(), at::kFloat);
}

TEST(FakeCuda, DifferentiatesTwiceAcrossDevices) {
  const FakeMode mode;
  const Tensor x = Leaf({3});
  const Tensor loss = (x * x).to(at::Device(at::kCUDA, 9)).cpu().sum();
  torch::autograd::grad({loss}, {x}, {}, true, true)[0].sum().backward();
  EXPECT_EQ(x.grad().device(), kGpu3);
}

TEST(FakeCuda, RunsBackwardAfterTheMode) {
  Tensor x;
  {
    const FakeMode mode;
    x = Leaf({3});
  }
  (x * x).sum().backward();
  EXPECT_TRUE(IsFake(x.grad()));
  EXPECT_EQ(torch::autograd::grad({(x * x).sum()}, {x})[0].device(), kGpu3);
}

TEST(FakeCuda, ChoosesAttentionByProfile) {
  const auto maker = [](const char* profile, at::ScalarType dtype) {
    const FakeMode mode({.cuda = DeviceProfile::Named(profile)});
    return Maker(Attend(dtype));
  };
  EXPECT_THAT(maker("hopper", at::kHalf), HasSubstr("CudnnAttention"));
  EXPECT_THAT(maker("hopper", at::kFloat), HasSubstr("EfficientAttention"));
  EXPECT_THAT(maker("ampere", at::kHalf), HasSubstr("FlashAttention"));
  EXPECT_THAT(maker("turing", at::kHalf), HasSubstr("EfficientAttention"));
  EXPECT_THAT(maker("turing", at::kBFloat16), Not(HasSubstr("Attention")));
}

TEST(FakeCuda, TakesFusedKernels) {
  const FakeMode mode;
  torch::nn::BatchNorm2d norm(4);
  norm->to(kGpu3);
  const Tensor x = Leaf({2, 4, 3, 3});
  EXPECT_THAT(Maker(norm(x)), HasSubstr("CudnnBatchNorm"));
  EXPECT_THAT(Maker(at::dropout(x, 0.5, true)), HasSubstr("NativeDropout"));
  EXPECT_THAT(Maker(at::rms_norm(x, {3})), HasSubstr("FusedRmsNorm"));
  at::globalContext().setUserEnabledCuDNN(false);
  EXPECT_THAT(Maker(norm(x)), HasSubstr("NativeBatchNorm"));
  at::globalContext().setUserEnabledCuDNN(true);
}

TEST(FakeCuda, RunsRnnsOnFlatWeights) {
  const FakeMode mode;
  torch::nn::LSTM lstm(torch::nn::LSTMOptions(8, 4).num_layers(2));
  lstm->to(kGpu3);
  EXPECT_TRUE(
      lstm->parameters().front().is_alias_of(lstm->parameters().back()));
  const Tensor output = std::get<0>(lstm(Leaf({5, 2, 8})));
  EXPECT_THAT(Maker(output), HasSubstr("CudnnRnn"));
  output.sum().backward();
  EXPECT_THAT(lstm->parameters().front().grad().sizes(), ElementsAre(16, 8));
  const CudaAutocast autocast(at::kBFloat16);
  EXPECT_EQ(std::get<0>(lstm(Leaf({5, 2, 8}))).scalar_type(), at::kHalf);
}

TEST(FakeCuda, LeavesOtherThreadsAndLaterCodeAlone) {
  const bool has_cuda = at::hasCUDA();
  {
    const FakeMode mode;
    Attend(at::kHalf).sum().backward();
    EXPECT_TRUE(at::hasCUDA());
    std::thread([&] { EXPECT_EQ(at::hasCUDA(), has_cuda); }).join();
  }
  EXPECT_EQ(at::hasCUDA(), has_cuda);
  torch::nn::GRU gru(2, 3);
  std::get<0>(gru(torch::ones({4, 1, 2}))).sum().backward();
  EXPECT_FALSE(IsFake(gru->parameters().front().grad()));
  if (torch::cuda::is_available()) {
    EXPECT_FALSE(at::detail::getCUDAHooks().hasPrimaryContext(0));
  } else {
    EXPECT_THROW(torch::ones({1}, at::kCUDA), c10::Error);
  }
}

TEST(ReadDeviceProfile, RefusesAGpuThatIsNotThere) {
  EXPECT_THROW(ReadDeviceProfile(1000), c10::Error);
}

}  // namespace
}  // namespace faux
