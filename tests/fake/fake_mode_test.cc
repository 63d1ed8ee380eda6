// Modes, and what a fake tensor tracks and refuses.

#include "fake/fake_mode.h"

#include <sstream>
#include <stdexcept>
#include <thread>
#include <vector>

#include "ATen/ATen.h"
#include "ATen/autocast_mode.h"
#include "c10/core/GradMode.h"
#include "c10/core/InferenceMode.h"
#include "gtest/gtest.h"
#include "tests/matchers.h"
#include "torch/csrc/autograd/autograd.h"

namespace faux {
namespace {

using testing::ElementsAre;

bool FactoriesAreFake() { return IsFake(at::empty({1})); }

TEST(ModeTest, NestsAndUnwindsOnExceptions) {
  EXPECT_FALSE(FactoriesAreFake());
  {
    const FakeMode outer;
    const auto fail = [] {
      const FakeMode inner({.allow_real_inputs = true});
      throw std::runtime_error("stop");
    };
    EXPECT_THROW(fail(), std::runtime_error);
    EXPECT_TRUE(FactoriesAreFake());
  }
  EXPECT_EQ(at::ones({3}).sum().item<float>(), 3);
}

TEST(ModeTest, IsPerThread) {
  const FakeMode mode;
  std::thread([] { EXPECT_FALSE(FactoriesAreFake()); }).join();
  std::vector<std::jthread> threads;
  for (int64_t rows = 1; rows <= 4; ++rows) {
    threads.emplace_back([rows] {
      const FakeMode own;
      for (int i = 0; i < 200; ++i) {
        ASSERT_EQ(at::empty({rows, 3}).mm(at::empty({3, 2})).size(0), rows);
      }
    });
  }
}

TEST(ModeTest, TensorsOutliveIt) {
  at::Tensor huge;
  {
    const FakeMode mode;
    huge = at::empty({1 << 20, 1 << 20}).requires_grad_();
  }
  // The composites and backward formulas here make new tensors.
  const at::Tensor result = at::where(huge > 0, huge, 1.0).repeat({2, 1})[0];
  EXPECT_TRUE(IsFake(result));
  result.sum().backward();
  EXPECT_TRUE(IsFake(huge.grad()));
  EXPECT_FALSE(FactoriesAreFake());
}

TEST(ModeTest, RealInputsAreRefusedOrConverted) {
  const at::Tensor real = at::ones({3});
  {
    const FakeMode mode;
    EXPECT_THAT(
        [&] { return at::empty({3}) + real; },
        Raises<c10::Error>("'other' of aten::add.Tensor", "FromTensor"));
  }
  const FakeMode mode({.allow_real_inputs = true});
  EXPECT_TRUE(IsFake(at::empty({3}) + real));
  EXPECT_TRUE(IsFake(real.view({3, 1})));
  real.add_(at::empty({3}));
  EXPECT_EQ(real.const_data_ptr<float>()[0], 1);
  EXPECT_THAT([&] { real.unsqueeze_(0); }, Raises<c10::Error>("would change"));
  EXPECT_EQ(real.dim(), 1);
}

class FakeTensorTest : public testing::Test {
  FakeMode mode_;
};

TEST_F(FakeTensorTest, TracksViewsAndVersions) {
  const at::Tensor base = at::empty({4, 6}, at::kComplexFloat);
  const at::Tensor view = base.t().slice(0, 2).conj();
  EXPECT_THAT(view.sizes(), ElementsAre(4, 4));
  EXPECT_THAT(view.strides(), ElementsAre(1, 6));
  EXPECT_EQ(view.storage_offset(), 2);
  EXPECT_EQ(view.storage().nbytes(), 4 * 6 * 8);
  EXPECT_TRUE(view.is_conj());
  EXPECT_TRUE(at::imag(view).is_neg());
  EXPECT_TRUE(view._base().is_same(base));
  EXPECT_FALSE(view.clone().is_alias_of(base));
  view.mul_(2);
  EXPECT_GT(base._version(), 0);
}

TEST_F(FakeTensorTest, DifferentiatesTwice) {
  const at::Tensor x = at::empty({3, 4}).requires_grad_();
  const at::Tensor first = torch::autograd::grad(
      {x.tanh().mm(x.t()).sum()}, {x}, {}, true, /*create_graph=*/true)[0];
  first.square().sum().backward();
  EXPECT_TRUE(IsFake(x.grad()));
  EXPECT_THAT(x.grad().sizes(), ElementsAre(3, 4));
}

TEST_F(FakeTensorTest, AutogradSeesAChangedSavedTensor) {
  const at::Tensor y = at::empty({3}).requires_grad_().exp();
  y.add_(1);
  EXPECT_THAT([&] { y.sum().backward(); }, Raises<c10::Error>("inplace"));
}

TEST_F(FakeTensorTest, FollowsGradAndInferenceModes) {
  const at::Tensor x = at::empty({2, 3}).requires_grad_();
  {
    const c10::AutoGradMode no_grad(false);
    EXPECT_FALSE((x + 1).requires_grad());
  }
  const c10::InferenceMode inference;
  EXPECT_TRUE(at::linear(x, x).is_inference());
  EXPECT_TRUE(IsFake(at::linear(x, x)));
  EXPECT_FALSE(x.t().is_inference());
}

TEST_F(FakeTensorTest, FollowsAutocast) {
  const at::Tensor x = at::empty({3, 3}).requires_grad_();
  at::autocast::set_autocast_enabled(at::kCPU, true);
  const at::Tensor y = x.mm(x);
  at::autocast::set_autocast_enabled(at::kCPU, false);
  at::autocast::clear_cache();
  y.sum().backward();
  EXPECT_EQ(y.scalar_type(), at::kBFloat16);
  EXPECT_EQ(x.grad().scalar_type(), at::kFloat);
}

TEST_F(FakeTensorTest, MixesDevicesAsRealKernelsDo) {
  const at::Tensor gpu = at::empty({3}, at::kCUDA);
  EXPECT_EQ((at::empty({}) * gpu).device(), at::Device("cuda:0"));
  EXPECT_EQ(at::empty({3}).copy_(gpu).device(), at::kCPU);
  EXPECT_THAT([&] { return gpu + at::empty({1}); },
              Raises<c10::Error>("cpu", "cuda:0"));
  EXPECT_THAT([&] { return gpu + at::empty({3}, "cuda:1"); },
              Raises<c10::Error>("cuda:1", "cuda:0"));
  EXPECT_THROW(at::empty({}).add_(gpu.sum()), c10::Error);
}

TEST_F(FakeTensorTest, PrintsItsMetadata) {
  std::ostringstream out;
  out << at::empty({2, 3}, at::kHalf).t();
  EXPECT_EQ(out.str(), "fake float16[3, 2]{strides=[1, 3]}");
}

TEST_F(FakeTensorTest, RefusesToReadData) {
  const at::Tensor x = at::randn({3});
  EXPECT_THROW(x.sum().item<float>(), DataDependentError);
  EXPECT_THROW(x.nonzero(), DataDependentError);
  EXPECT_THROW(x.equal(x + 1), DataDependentError);
  EXPECT_THROW(x.data_ptr<float>(), DataDependentError);
  EXPECT_THROW(x.const_data_ptr(), DataDependentError);
  // This composite reads its argument through a pointer.
  EXPECT_THROW(x.tensor_split(at::empty({2}, at::kLong)), DataDependentError);
}

TEST_F(FakeTensorTest, TakesListsOfValues) {
  const at::Tensor x = at::tensor(std::vector<int64_t>{1, 2, 3});
  EXPECT_TRUE(IsFake(x));
  EXPECT_THAT(x.sizes(), ElementsAre(3));
  EXPECT_EQ(x.scalar_type(), at::kLong);
}

TEST_F(FakeTensorTest, NamesWhatItCannotDo) {
  EXPECT_THAT([] { return at::empty({2, 2}).to_mkldnn(); },
              Raises<UnsupportedOperatorError>("to_mkldnn"));
  at::Tensor narrow = at::empty({2});
  EXPECT_THAT(
      [&] { return at::_add_relu_(narrow, at::empty({2}, at::kDouble)); },
      Raises<UnsupportedOperatorError>("would replace self"));
}

TEST_F(FakeTensorTest, RefusesWhatWouldFillTheHeap) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  EXPECT_THAT([] { return at::chunk(at::Tensor(), kHuge); },
              Raises<c10::Error>("self must be a defined tensor"));
  const at::Tensor huge = at::empty({kHuge}, at::kLong);
  EXPECT_THAT([&] { return at::_reshape_from_tensor(huge, huge); },
              Raises<c10::Error>("1099511627776"));
  const at::Tensor row = at::empty({kHuge});
  EXPECT_THAT([&] { return at::cumprod_backward(row, row, 0, row); },
              Raises<c10::Error>("aten::cumprod_backward"));
}

TEST_F(FakeTensorTest, AFailingSetLeavesItsSourceAsItWas) {
  const at::Tensor source = at::empty({3}, at::kBool);
  at::Tensor undefined;
  EXPECT_THROW(at::set_out(undefined, at::empty({3}), source), c10::Error);
  EXPECT_EQ(source.storage().nbytes(), 3);
}

TEST_F(FakeTensorTest, InvalidInputNamesTheCall) {
  EXPECT_THAT([] { return at::empty({2, 3}).select(0, 2); },
              Raises<c10::IndexError>("index 2",
                                      "aten::select.int(float32[2, 3], 0, 2)"));
  EXPECT_THAT([] { return at::empty({int64_t{1} << 62, 4}); },
              Raises<c10::Error>("overflows", "aten::empty"));
  EXPECT_THAT([] { return at::empty({2}).add(at::Tensor()); },
              Raises<c10::Error>("other"));
}

TEST(RealTensorTest, KeepsWhatIsInterposedOn) {
  const at::Tensor real = at::tensor(std::vector<float>{1.5, 2.5});
  EXPECT_EQ(real[1].item<float>(), 2.5);
  const FakeMode mode;
  std::ostringstream out;
  out << real;
  EXPECT_THAT(out.str(), testing::HasSubstr("2.5"));
}

}  // namespace
}  // namespace faux
