#include "ATen/ATen.h"
#include "c10/core/GradMode.h"
#include "c10/core/InferenceMode.h"
#include "fake/fake_mode.h"
#include "gtest/gtest.h"
#include "tests/matchers.h"

namespace faux {
namespace {

void ExpectTwin(const at::Tensor& fake, const at::Tensor& real) {
  EXPECT_TRUE(IsFake(fake));
  EXPECT_EQ(fake.sizes(), real.sizes());
  EXPECT_EQ(fake.strides(), real.strides());
  EXPECT_EQ(fake.storage_offset(), real.storage_offset());
  EXPECT_EQ(fake.storage().nbytes(), real.storage().nbytes());
  EXPECT_EQ(fake.dtype(), real.dtype());
  EXPECT_EQ(fake.is_conj(), real.is_conj());
  EXPECT_EQ(fake.is_neg(), real.is_neg());
  EXPECT_EQ(fake.requires_grad(), real.requires_grad());
  EXPECT_EQ(fake.is_leaf(), real.is_leaf());
  EXPECT_EQ(fake.is_view(), real.is_view());
  EXPECT_EQ(fake.is_inference(), real.is_inference());
}

TEST(ConversionTest, KeepsEveryKindOfTensor) {
  const at::Tensor plain = at::zeros({4, 6});
  const at::Tensor leaf = at::zeros({4, 6}).requires_grad_();
  const at::Tensor complex = at::zeros({4}, at::kComplexFloat).requires_grad_();
  const std::vector<at::Tensor> reals = {
      plain,
      plain.t()[1].expand({2, 4}),
      plain.view(at::kByte),
      plain[0].requires_grad_(),
      plain[1].requires_grad_().unsqueeze(0),
      leaf,
      leaf.t() * 2,
      leaf[2],
      (leaf * 2).t(),
      leaf.detach(),
      at::view_as_complex(leaf.view({12, 2})).conj(),
      at::imag(complex.conj()),
      [&] {
        const c10::AutoGradMode no_grad(false);
        return leaf[1];
      }(),
      [] {
        const c10::InferenceMode inference;
        return at::zeros({3});
      }()};
  FakeMode mode;
  const c10::AutoGradMode ambient_state_does_not_matter(false);
  for (size_t i = 0; i < reals.size(); ++i) {
    SCOPED_TRACE(i);
    ExpectTwin(mode.FromTensor(reals[i]), reals[i]);
  }
}

TEST(ConversionTest, IsMemoizedAndKeepsAliasing) {
  const at::Tensor base = at::zeros({4, 6}).add_(1);
  const at::Tensor row = base[1];
  const at::Tensor detached = base.variable_data();
  FakeMode mode;
  const at::Tensor fake_row = mode.FromTensor(row);
  EXPECT_TRUE(fake_row.is_same(mode.FromTensor(row)));
  EXPECT_TRUE(fake_row.is_same(mode.FromTensor(fake_row)));
  EXPECT_TRUE(fake_row._base().is_same(mode.FromTensor(base)));
  EXPECT_TRUE(fake_row.is_alias_of(mode.FromTensor(detached)));
  EXPECT_EQ(fake_row._version(), base._version());
}

TEST(ConversionTest, KeepsGradientsAndTrainsApartFromTheOriginal) {
  const at::Tensor weight = at::ones({3}).requires_grad_();
  weight.sum().backward();
  const at::Tensor slice = weight.slice(0, 1);
  FakeMode mode;
  ExpectTwin(mode.FromTensor(weight).grad(), weight.grad());
  mode.FromTensor(weight).mutable_grad().reset();
  mode.FromTensor(slice).sum().backward();
  EXPECT_TRUE(IsFake(mode.FromTensor(weight).grad()));
  EXPECT_FALSE(IsFake(weight.grad()));
}

TEST(ConversionTest, NoticesThatTheOriginalChanged) {
  const at::Tensor real = at::zeros({2, 3});
  FakeMode mode;
  const at::Tensor before = mode.FromTensor(real);
  real.unsafeGetTensorImpl()->set_sizes_contiguous({6});
  ExpectTwin(mode.FromTensor(real), real);
  EXPECT_EQ(before.dim(), 2);
}

TEST(ConversionTest, DoesNotKeepTheOriginalAlive) {
  at::Tensor real = at::zeros({1000});
  const auto storage = real.storage().getWeakStorageImpl();
  FakeMode mode;
  const at::Tensor fake = mode.FromTensor(real);
  real.reset();
  EXPECT_TRUE(storage.expired());
  EXPECT_EQ(fake.numel(), 1000);
}

TEST(ConversionTest, RefusesOtherLayoutsByName) {
  const at::Tensor quantized =
      at::quantize_per_tensor(at::ones({2}), 1, 0, at::kQInt8);
  FakeMode mode;
  EXPECT_THAT([&] { return mode.FromTensor(quantized); },
              Raises<UnsupportedOperatorError>("quantized"));
}

// Each change runs on a real tensor and on its twin.
TEST(MutationTest, MatchesRealTensors) {
  using Change = void (*)(at::Tensor&);
  const Change changes[] = {
      [](at::Tensor& x) { x.t_().unsqueeze_(1); },
      [](at::Tensor& x) { x.resize_({5, 7}); },
      [](at::Tensor& x) { x.resize_({2}); },
      [](at::Tensor& x) {
        x.resize_({2, 3, 2, 2}, at::MemoryFormat::ChannelsLast);
      },
      [](at::Tensor& x) { x.set_(at::empty({9, 2}).t()[1]); },
      [](at::Tensor& x) { x.set_(at::empty({4}).storage(), 3, {2, 4}); },
      [](at::Tensor& x) { x.set_(); },
      [](at::Tensor& x) {
        x.resize_({0});
        at::add_out(x, at::empty({8, 9}).t(), at::empty({8}));
      },
  };
  for (const Change change : changes) {
    at::Tensor real = at::zeros({3, 4});
    at::Tensor fake;
    {
      FakeMode mode;
      fake = mode.FromTensor(real);
      change(fake);
    }
    change(real);
    ExpectTwin(fake, real);
  }
}

TEST(MutationTest, GrowingAStorageShowsInItsAliases) {
  const FakeMode mode;
  const at::Tensor base = at::empty({2});
  base.slice(0, 1).resize_({10});
  EXPECT_EQ(base.storage().nbytes(), 44);
}

TEST(MutationTest, AFailedCallChangesNothing) {
  float fixed[2] = {};
  const at::Tensor borrowed = at::from_blob(fixed, {2});
  FakeMode mode;
  at::Tensor values = at::empty({0});
  at::Tensor wrong_indices = at::empty({0});
  EXPECT_THROW(at::max_out(values, wrong_indices, at::empty({3, 4}), 0),
               c10::Error);
  // A composite, which resizes its output before it finds the wrong dtype.
  at::Tensor integers = at::empty({0}, at::kLong);
  EXPECT_THROW(at::t_copy_out(integers, at::empty({3, 4})), c10::Error);
  EXPECT_THROW(values.resize_({2, -1}), c10::Error);
  for (const at::Tensor& tensor : {values, wrong_indices, integers}) {
    EXPECT_THAT(tensor.sizes(), testing::ElementsAre(0));
    EXPECT_EQ(tensor.storage().nbytes(), 0);
  }
  const at::Tensor fake = mode.FromTensor(borrowed);
  EXPECT_THAT([&] { fake.resize_({3}); }, Raises<c10::Error>("not resizable"));
  EXPECT_EQ(fake.numel(), 2);
}

TEST(MutationTest, AFailedCallMovesNoWeight) {
  const FakeMode mode;
  const std::vector<at::Tensor> weights = {at::empty({3, 2}, at::kCUDA),
                                           at::empty({3, 3}, at::kCUDA)};
  const auto flatten_into = [&](at::ScalarType dtype) {
    at::Tensor out = at::empty({0}, at::device(at::kCUDA).dtype(dtype));
    at::_cudnn_rnn_flatten_weight_out(out, weights, 2, 2, 0, 3, 0, 1, false,
                                      false);
  };
  EXPECT_THROW(flatten_into(at::kDouble), c10::Error);
  EXPECT_FALSE(weights[0].is_alias_of(weights[1]));
  flatten_into(at::kFloat);
  EXPECT_TRUE(weights[0].is_alias_of(weights[1]));
}

}  // namespace
}  // namespace faux
