#include "symbolic/size.h"

#include <cstdint>
#include <limits>

#include "gtest/gtest.h"
#include "tests/matchers.h"

namespace faux::internal {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
constexpr int64_t kSmallest = std::numeric_limits<int64_t>::min();

TEST(SizeTest, DivisionRoundsDown) {
  EXPECT_EQ(Size(7) / 2, 3);
  EXPECT_EQ(Size(-7) / 2, -4);
  EXPECT_EQ(Size(7) / -2, -4);
  EXPECT_EQ(Size(-7) % 2, 1);
  EXPECT_EQ(Size(7) % -2, -1);
  EXPECT_EQ(CeilDiv(7, 2), 4);
}

TEST(SizeTest, OverflowThrows) {
  EXPECT_THAT([] { return Size(kLargest) + 1; },
              Raises<c10::Error>("overflows"));
  EXPECT_THAT([] { return Size(kLargest) * 2; },
              Raises<c10::Error>("overflows"));
  EXPECT_THAT([] { return Size(kSmallest) - 1; },
              Raises<c10::Error>("overflows"));
  EXPECT_THAT([] { return Size(kSmallest) / -1; },
              Raises<c10::Error>("overflows"));
}

TEST(SizeTest, DivisionByZeroThrows) {
  EXPECT_THAT([] { return Size(1) / 0; }, Raises<c10::Error>("by zero"));
  EXPECT_THAT([] { return Size(1) % 0; }, Raises<c10::Error>("by zero"));
}

// c10::SymInt keeps these on the heap, as it does symbols.
TEST(SizeTest, HugeNegativeNumbersStayExact) {
  const Size smallest = kSmallest;
  EXPECT_FALSE(smallest.is_plain());
  EXPECT_EQ(smallest.value(), kSmallest);
  EXPECT_EQ(smallest + kLargest, -1);
  EXPECT_EQ(smallest, Size(kSmallest));
  EXPECT_LT(smallest, 0);
  EXPECT_EQ(Max(smallest, 3), 3);
  Size::ReleaseSymbols();
}

}  // namespace
}  // namespace faux::internal
