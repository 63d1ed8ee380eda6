#include "fake/infer.h"

#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "ATen/autocast_mode.h"
#include "c10/util/StringUtil.h"
#include "fake/symbols.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace faux {
namespace {

using testing::HasSubstr;

std::string Text(const Result<std::vector<Value>>& results) {
  return results.ok() ? c10::str(Value(*results)) : results.error().message;
}

TEST(Infer, TakesDefaultsNumbersAndLists) {
  const TensorInfo image = {.sizes = {2, 3, 8, 8}, .strides = {192, 1, 24, 3}};
  const TensorInfo row = {.sizes = {4}, .dtype = at::kLong};
  EXPECT_EQ(Text(Infer("max_pool2d", {image, 2})),
            "[float32[2, 3, 4, 4]{strides=[48, 1, 12, 3]}]");
  EXPECT_EQ(Text(Infer("aten::add.Tensor", {row, 0.5})), "[float32[4]]");
  EXPECT_EQ(Text(Infer("to.dtype", {row, at::kHalf})), "[float16[4]]");
  EXPECT_EQ(Text(Infer("cat", {Value::List{row, row}})), "[int64[8]]");
  EXPECT_EQ(Text(Infer("index.Tensor", {image, Value::List{{}, {}, row, row}})),
            "[float32[2, 3, 4]]");
  EXPECT_EQ(Text(Infer("max.dim", {row, 0})), "[int64[], int64[]]");
  EXPECT_EQ(
      Text(Infer("ones", {std::vector<int64_t>{2}, at::kBool, {}, "cuda"})),
      "[bool[2]{device=cuda:0}]");
}

TEST(Infer, LeavesAnOverflowInACompositeToLibTorch) {
  EXPECT_THAT(Text(Infer("chunk", {TensorInfo{.sizes = {5}}, INT64_MAX - 1})),
              HasSubstr("in aten::split"));
}

TEST(Infer, ShowsAnInnerCallAsLibTorchMakesIt) {
  const TensorInfo matrix = {.sizes = {int64_t{1} << 62, 0}};
  EXPECT_THAT(Text(Infer("mv", {matrix, TensorInfo{.sizes = {0}}})),
              HasSubstr("dtype=float32, layout=strided"));
}

TEST(Infer, KeepsAliasing) {
  const TensorInfo x = {.sizes = {4, 6}};
  const std::vector<Value> parts =
      *Infer("split.Tensor", {x, 2})->front().list();
  EXPECT_EQ(parts[1].tensor()->storage, x.storage);
  EXPECT_EQ(parts[1].tensor()->offset, 12);
  EXPECT_NE(Infer("clone", {x})->front().tensor()->storage, x.storage);
  const Value shifted = Infer("slice.Tensor", {x, 0, 1, 3})->front();
  EXPECT_THAT(Text(Infer("add_.Tensor", {parts[0], shifted})),
              HasSubstr("partly overlaps"));
}

TEST(Infer, ReturnsItsErrors) {
  const TensorInfo x = {.sizes = {2, 3}};
  EXPECT_THAT(Text(Infer("mm", {x, x})), HasSubstr("aten::mm(float32[2, 3]"));
  EXPECT_THAT(Text(Infer("no_such", {x})),
              HasSubstr("no operator named 'no_such'"));
  EXPECT_THAT(Text(Infer("mm", {x})), HasSubstr("argument 'mat2' is missing"));
  EXPECT_THAT(Text(Infer("relu", {x, x})), HasSubstr("too many"));
  EXPECT_THAT(Text(Infer("select.int", {x, "a", 0})),
              HasSubstr("argument 'dim' of aten::select.int must be int"));
  EXPECT_THAT(Text(Infer("relu", {TensorInfo{.sizes = {-2}}})),
              HasSubstr("negative"));
  EXPECT_THAT(
      Text(Infer("relu", {TensorInfo{.sizes = {2}, .strides = {1, 1}}})),
      HasSubstr("differ in length"));
  EXPECT_THAT(Text(Infer("relu", {TensorInfo{.sizes = {INT64_MAX, 4}}})),
              HasSubstr("overflows"));
  EXPECT_EQ(Infer("nonzero", {x}).error().kind, Error::Kind::kDataDependent);
  EXPECT_EQ(Infer("to_mkldnn", {x}).error().kind, Error::Kind::kUnsupported);
}

TEST(Infer, TakesSymbols) {
  Symbols symbols;
  const TensorInfo x = {.sizes = {symbols.New("b"), symbols.New("s"), 8}};
  EXPECT_EQ(Text(Infer("matmul", {x, TensorInfo{.sizes = {8, 2}}})),
            "[float32[b, s, 2]]");
  EXPECT_EQ(
      Text(Infer("one_hot", {TensorInfo{.sizes = {2}, .dtype = at::kLong}, 3})),
      "[int64[2, 3]]");
  EXPECT_EQ(Text(Infer("unique_consecutive", {TensorInfo{.sizes = {5}}},
                       {.symbols = &symbols})),
            "[float32[u0], int64[0], int64[0]]");
}

TEST(Infer, IgnoresTheThreadsSwitchesAndRunsOnMany) {
  const ResolvedOperator mm = ResolvedOperator::Find("aten::mm").value();
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int64_t rows = 1; rows <= 4; ++rows) {
    threads.emplace_back([=] {
      at::autocast::set_autocast_enabled(at::kCPU, true);
      const TensorInfo a = {.sizes = {rows, 3}};
      for (int i = 0; i < 200; ++i) {
        EXPECT_EQ(Text(mm.Infer({a, TensorInfo{.sizes = {3, 5}}})),
                  c10::str("[float32[", rows, ", 5]]"));
      }
      EXPECT_TRUE(at::autocast::is_autocast_enabled(at::kCPU));
    });
  }
}

}  // namespace
}  // namespace faux
