// A probe for each patch, which fails if it no longer does its work.
// test_patches.py has those of the Python package.

#include <functional>
#include <thread>

#include "ATen/ATen.h"
#include "ATen/ThreadLocalState.h"
#include "ATen/detail/CUDAHooksInterface.h"
#include "ATen/native/Resize.h"
#include "absl/strings/match.h"
#include "base/errors.h"
#include "c10/core/DeviceGuard.h"
#include "crossref/audit.h"
#include "fake/dispatch/mode.h"
#include "fake/fake_mode.h"
#include "fake/symbols.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "symbolic/size.h"
#include "tests/matchers.h"
#include "torch/csrc/autograd/autograd.h"
#include "torch/csrc/autograd/function.h"
#include "torch/csrc/jit/api/function_impl.h"
#include "torch/csrc/jit/ir/irparser.h"
#include "torch/library.h"
#include "torch/nn/modules/rnn.h"
#include "torch_patches/error_texts.h"
#include "torch_patches/keys.h"
#include "torch_patches/redirect.h"

namespace faux::internal {

namespace {

using at::Tensor;
using testing::HasSubstr;

std::string ErrorOf(const std::function<void()>& run) {
  try {
    run();
  } catch (const std::exception&) {
    return CurrentErrorMessage();
  }
  return "";
}

Tensor Call(const char* name, const Tensor& x) {
  return c10::Dispatcher::singleton()
      .findSchemaOrThrow(name, "")
      .typed<Tensor(const Tensor&)>()
      .call(x);
}

TEST(Patch, NoDataError) {
  const FakeMode mode;
  EXPECT_THROW(at::empty({2}).data_ptr(), DataDependentError);
}

TEST(Patch, DataAccessFlag) {
  const FakeMode mode;
  EXPECT_THROW(at::empty({2}).const_data_ptr(), DataDependentError);
}

TEST(Patch, SharedStorageAlias) {
  const FakeMode mode;
  EXPECT_FALSE(at::empty({2}).is_alias_of(at::empty({2})));
}

TEST(Patch, ResizeBytes) {
  const FakeMode mode;
  Tensor out = at::empty({0});
  at::native::resize_bytes_cpu(out.storage().unsafeGetStorageImpl(), 400);
  EXPECT_EQ(out.storage().nbytes(), 400);
}

TEST(Patch, Print) {
  const FakeMode mode;
  EXPECT_EQ(c10::str(at::empty({2})), "fake float32[2]");
}

TEST(Patch, TensorOfValues) {
  const FakeMode mode;
  const Tensor literal = at::tensor({1, 2, 3});
  EXPECT_TRUE(faux::IsFake(literal));
  EXPECT_EQ(literal.sum().item<int>(), 6);
}

TEST(Patch, Backward) {
  Tensor weight;
  Tensor loss;
  {
    const FakeMode mode;
    weight = at::empty({2}, at::kCUDA).requires_grad_();
    loss = weight.sin().sum();
  }
  EXPECT_TRUE(faux::IsFake(
      torch::autograd::grad({loss}, {weight}, {}, /*retain_graph=*/true)[0]));
  loss.backward();
  EXPECT_TRUE(faux::IsFake(weight.grad()));
}

[[noreturn]] void AuditAfterDeviceThreads() {
  static const c10::impl::NoOpDeviceGuardImpl<c10::DeviceType::XLA> device;
  const c10::impl::DeviceGuardImplRegistrar registrar(device.type(), &device);
  at::ones({}).requires_grad_().sin().backward();
  const Report report = AuditCall("sin(float32[2])", {.vary = false});
  std::_Exit(absl::StrContains(c10::str(report), "backward pass") ? 1 : 0);
}

// Autograd counts the devices once, so this needs a process of its own.
TEST(Patch, AutogradThreads) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(AuditAfterDeviceThreads(), testing::ExitedWithCode(0), "");
}

TEST(Patch, FlattenParameters) {
  const FakeMode mode;
  torch::nn::GRU gru(4, 8);
  gru->to(at::kCUDA);
  EXPECT_TRUE(gru->parameters().front().is_alias_of(gru->parameters().back()));
}

TEST(Patch, CudaHooks) {
  const FakeMode mode({.cuda = {.cudnn_version = 90123}});
  EXPECT_TRUE(at::detail::getCUDAHooks().hasCUDA());
  EXPECT_EQ(at::detail::getCUDAHooks().versionCuDNN(), 90123);
}

TEST(Patch, CudaGuard) {
  const FakeMode mode;
  const c10::DeviceGuard guard(c10::Device(at::kCUDA, 5));
  EXPECT_EQ(at::empty({2}, at::kCUDA).device().index(), 5);
}

TEST(Patch, MissingCudaKernels) {
  const FakeMode mode;
  const Tensor x = at::empty({2, 8}, at::kCUDA).requires_grad_();
  EXPECT_THAT(at::rms_norm(x, {8}).grad_fn()->name(),
              HasSubstr("FusedRmsNorm"));
}

TEST(Patch, AttentionChoice) {
  const FakeMode mode({.cuda = DeviceProfile::Named("ampere")});
  const Tensor x =
      at::empty({2, 4, 8, 16}, at::device(at::kCUDA).dtype(at::kHalf))
          .requires_grad_();
  EXPECT_THAT(at::scaled_dot_product_attention(x, x, x).grad_fn()->name(),
              HasSubstr("FlashAttention"));
}

TEST(Patch, CudnnRnns) {
  const FakeMode mode;
  torch::nn::LSTM lstm(4, 8);
  lstm->to(at::kCUDA);
  EXPECT_THAT(
      std::get<0>(lstm(at::empty({3, 2, 4}, at::kCUDA))).grad_fn()->name(),
      HasSubstr("CudnnRnn"));
}

TEST(Patch, HookKey) {
  const FakeMode mode;
  EXPECT_TRUE(faux::IsFake(at::empty({int64_t{1} << 50}).exp()));
}

TEST(Patch, ImplicitModeKey) {
  const Tensor x = [] {
    const FakeMode mode;
    return at::empty({1 << 20, 1 << 20});
  }();
  // Its kernel makes an identity matrix from nothing but sizes.
  EXPECT_TRUE(faux::IsFake(at::matrix_power(x, 0)));
}

TEST(Patch, ScreenKey) {
  const FakeMode mode;
  torch::Library library(torch::Library::DEF, "late", std::nullopt, __FILE__,
                         __LINE__);
  library.def("twice(Tensor x) -> Tensor");
  library.impl("twice", torch::kMeta,
               [](const Tensor& x) { return x.repeat(2); });
  EXPECT_EQ(c10::str(Call("late::twice", at::empty({3}))), "fake float32[6]");
  EXPECT_THAT(
      ErrorOf([] { at::native_channel_shuffle(at::empty({1, 2, 3}), 0); }),
      HasSubstr("groups must be positive"));
}

TEST(Patch, SymbolsKey) {
  Symbols symbols;
  const c10::SymInt rows = symbols.New("rows", {.min = 2, .hint = 4});
  const FakeMode mode({.symbols = &symbols});
  const Tensor batch = at::empty_symint({rows, 2, 3});
  EXPECT_EQ(c10::str(batch.matmul(batch.mT())), "fake float32[rows, 2, 2]");
}

TEST(Patch, ScriptExecutor) {
  auto graph = std::make_shared<torch::jit::Graph>();
  torch::jit::parseIR(R"(
    graph():
      %end : int = prim::Constant[value=3]()
      %none : NoneType = prim::Constant()
      %range : Tensor = aten::arange(%end, %none, %none, %none, %none)
      %sum : Tensor = aten::sum(%range, %none)
      return (%sum))",
                      graph.get());
  torch::jit::GraphFunction function("f", graph, nullptr);
  {
    const FakeMode mode;
    EXPECT_TRUE(faux::IsFake(function({}).toTensor()));
  }
  EXPECT_FALSE(faux::IsFake(function({}).toTensor()));
}

TEST(Patch, ModeSlot) {
  const FakeMode mode;
  const at::ThreadLocalState state;
  const Mode* inherited = nullptr;
  std::jthread([&] {
    const at::ThreadLocalStateGuard guard(state);
    inherited = CurrentMode();
  }).join();
  EXPECT_THAT(inherited, testing::AllOf(testing::NotNull(), CurrentMode()));
}

TEST(Patch, TensorKeys) {
  const FakeMode mode;
  EXPECT_TRUE(faux::IsFake(at::zeros({2, 3}, at::kSparse)));
}

TEST(Patch, SymIntBits) {
  Symbols symbols;
  const std::vector<c10::SymInt> sizes = {7, symbols.New("n"),
                                          c10::SymInt::min_representable_int()};
  EXPECT_EQ(AsSizes(sizes)[0].value(), 7);
  EXPECT_FALSE(AsSizes(sizes)[1].is_plain());
  EXPECT_TRUE(AsSizes(sizes)[2].is_plain());
  EXPECT_EQ(c10::str(Size(8) * AsSizes(sizes)[1]), "8*n");
}

TEST(Patch, RefusedSymbols) {
  Symbols symbols;
  const c10::SymInt size = symbols.New("n", {.hint = 4});
  const Tensor meta = at::empty_symint({size}, at::kMeta);
  EXPECT_TRUE(SaysSymbolsAreRefused(
      ErrorOf([&] { c10::asIntArrayRefSlow(size, __FILE__, __LINE__); })));
  EXPECT_TRUE(SaysSymbolsAreRefused(ErrorOf([&] { meta.numel(); })));
  EXPECT_TRUE(SaysSymbolsAreRefused(ErrorOf([&] { size.expect_int(); })));
  EXPECT_TRUE(SaysSymbolsAreRefused(ErrorOf([&] { meta.storage().nbytes(); })));
}

TEST(Patch, MissingDtype) {
  EXPECT_TRUE(
      SaysDtypeIsMissing(ErrorOf([] { at::gelu(at::ones({2}, at::kInt)); })));
}

TEST(Patch, MissingDerivative) {
  const Tensor x = at::ones({2}).requires_grad_();
  EXPECT_TRUE(SaysDerivativeIsMissing(
      ErrorOf([&] { at::igamma(x, x).sum().backward(); })));
}

TEST(Patch, MissingFakeKernel) {
  torch::Library library(torch::Library::DEF, "cpu_only", std::nullopt,
                         __FILE__, __LINE__);
  library.def("same(Tensor x) -> Tensor");
  library.impl("same", torch::kCPU, [](const Tensor& x) { return x.clone(); });
  EXPECT_TRUE(SaysFakeKernelIsMissing(
      ErrorOf([] { Call("cpu_only::same", at::empty({2}, at::kMeta)); })));
}

TEST(Patch, MetaNeedsData) {
  EXPECT_TRUE(
      SaysMetaNeedsData(ErrorOf([] { at::empty({}, at::kMeta).cpu(); })));
}

TEST(Release, AnUntestedOneSaysWhatIsUnchecked) {
  EXPECT_EQ(release::NoticeFor(14), "");
  EXPECT_THAT(release::NoticeFor(13),
              testing::AllOf(HasSubstr("kernels of 2.11"),
                             testing::Not(HasSubstr("switched off"))));
  EXPECT_THAT(
      release::NoticeFor(17),
      testing::AllOf(HasSubstr("kernels of 2.16"), HasSubstr("switched off")));
}

// These spoil their process, so each runs in a new one.
class RefusalTest : public testing::Test {
 protected:
  // Twice, since a second try must not get by either.
  [[noreturn]] static void TryModes() {
    const auto start = [] { const FakeMode mode; };
    std::cerr << ErrorOf(start) << "|" << ErrorOf(start) << "|"
              << faux::IsFake(at::ones({2}));
    std::_Exit(0);
  }

  RefusalTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

void TakeKey(c10::DispatchKey key) {
  static const auto taken = c10::Dispatcher::singleton().registerFallback(
      key, c10::KernelFunction::makeFallthrough(), "another library");
}

TEST_F(RefusalTest, AKeyThatIsTaken) {
  EXPECT_EXIT((TakeKey(kEntryKey), TryModes()), testing::ExitedWithCode(0),
              "DeferredInit.*has taken the key.*DeferredInit.*[|]0$");
}

int Unreached() { return 0; }

// LibTorch has no reason to import a function of this library.
TEST_F(RefusalTest, AnImportThatLibTorchDoesNotHave) {
  const auto redirect = [] {
    AddRedirection(reinterpret_cast<const void*>(&ApplyRedirections),
                   reinterpret_cast<const void*>(Unreached),
                   Reach::kLibTorchToo);
  };
  EXPECT_EXIT((redirect(), TryModes()), testing::ExitedWithCode(0),
              "ApplyRedirections.*call the function "
              "directly.*ApplyRedirections.*[|]0$");
}

TEST_F(RefusalTest, AFunctionThatIsNotExported) {
  EXPECT_THAT([] { Redirect<Unreached>(Unreached); },
              Raises<c10::Error>("no shared library exports"));
}

}  // namespace

}  // namespace faux::internal
