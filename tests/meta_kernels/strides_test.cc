// Seeded random layouts, against what LibTorch does with real tensors.

#include "meta_kernels/core/strides.h"

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

#include "ATen/TensorUtils.h"
#include "ATen/ops/add.h"
#include "ATen/ops/empty_like.h"
#include "ATen/ops/zeros.h"
#include "gtest/gtest.h"
#include "meta_kernels/core/allocate.h"
#include "meta_kernels/core/elementwise.h"

namespace faux::internal {
namespace {

constexpr int kRounds = 3000;

using Integers = std::vector<int64_t>;

Integers Plain(Sizes sizes) {
  Integers plain;
  for (const Size size : sizes) plain.push_back(size.value());
  return plain;
}

TensorMeta Describe(const at::Tensor& tensor) {
  return EmptyStrided(AsSizes(tensor.sym_sizes()),
                      AsSizes(tensor.sym_strides()),
                      {tensor.scalar_type(), tensor.device()});
}

class StridesTest : public testing::Test {
 protected:
  int64_t Below(int64_t end) { return static_cast<int64_t>(random_() % end); }

  Integers AnySizes() {
    Integers sizes(Below(6));
    for (int64_t& size : sizes) size = Below(20) == 0 ? 0 : 1 + Below(3);
    return sizes;
  }

  // Permuted, and at times with gaps or broadcast dimensions.
  at::Tensor AnyLayout(const Integers& sizes, Dtype dtype = kFloat) {
    Integers order(sizes.size());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random_);
    Integers strides(sizes.size());
    int64_t step = 1;
    for (const int64_t dim : order) {
      step *= Below(6) == 0 ? 2 : 1;
      strides[dim] = Below(8) == 0 ? 0 : step;
      step *= std::max<int64_t>(sizes[dim], 1);
    }
    return at::zeros({step}, dtype).as_strided(sizes, strides);
  }

 private:
  std::mt19937 random_{7};  // NOLINT(bugprone-random-generator-seed)
};

TEST_F(StridesTest, PredicatesAndPreservedStridesMatch) {
  for (int round = 0; round < kRounds; ++round) {
    const at::Tensor real = AnyLayout(AnySizes());
    const TensorMeta meta = Describe(real);
    for (const auto format :
         {MemoryFormat::Contiguous, MemoryFormat::ChannelsLast,
          MemoryFormat::ChannelsLast3d}) {
      ASSERT_EQ(meta.is_contiguous(format), real.is_contiguous(format)) << meta;
    }
    ASSERT_EQ(meta.is_non_overlapping_and_dense(),
              real.is_non_overlapping_and_dense())
        << meta;
    ASSERT_EQ(meta.suggest_memory_format(), real.suggest_memory_format())
        << meta;
    ASSERT_EQ(Plain(PreservedStrides(meta)), at::empty_like(real).strides())
        << meta;
  }
}

TEST_F(StridesTest, ElementwiseMatchesTensorIterator) {
  for (int round = 0; round < kRounds; ++round) {
    const Integers sizes = AnySizes();
    Integers smaller(sizes.begin() + Below(2) * Below(std::ssize(sizes) + 1),
                     sizes.end());
    for (int64_t& size : smaller) size = Below(5) == 0 ? 1 : size;
    at::Tensor a = AnyLayout(sizes);
    at::Tensor b = AnyLayout(smaller, Below(3) == 0 ? kDouble : kFloat);
    if (Below(2) == 0) std::swap(a, b);
    const TensorMeta first = Describe(a);
    const TensorMeta second = Describe(b);
    const TensorMeta result = Elementwise({&first, &second});
    const at::Tensor real = at::add(a, b);
    ASSERT_EQ(Plain(result.strides), real.strides())
        << first << " + " << second;
    ASSERT_EQ(result.dtype, real.scalar_type()) << first << " + " << second;
  }
}

TEST_F(StridesTest, AHugeTensorWithNoViewOverflowsNothing) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  const TensorMeta tensor = EmptyStrided({kHuge, 3, 4}, {1, kHuge, 3 * kHuge},
                                         {at::kFloat, at::kCPU});
  EXPECT_FALSE(ViewStrides(tensor, {1, 12 * kHuge}).has_value());
}

TEST_F(StridesTest, ViewStridesMatch) {
  for (int round = 0; round < kRounds; ++round) {
    const at::Tensor real = AnyLayout(AnySizes());
    Integers sizes = {1};
    for (const int64_t size : real.sizes()) {
      if (Below(2) == 0) sizes.push_back(1);
      sizes.back() *= size;
    }
    const auto expected = at::detail::computeStride(
        real.sizes(), real.strides(), c10::IntArrayRef(sizes));
    const auto strides =
        ViewStrides(Describe(real), SizeVector(sizes.begin(), sizes.end()));
    ASSERT_EQ(strides.has_value(), expected.has_value()) << Describe(real);
    if (expected) {
      ASSERT_EQ(Plain(*strides), *expected) << Describe(real);
    }
  }
}

}  // namespace
}  // namespace faux::internal
