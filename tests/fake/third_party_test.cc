// Operators from outside ATen, and users' rules.

#include <optional>

#include "ATen/ATen.h"
#include "ATen/core/dispatch/Dispatcher.h"
#include "fake/fake_mode.h"
#include "fake/register_rule.h"
#include "gtest/gtest.h"
#include "tests/matchers.h"
#include "torch/library.h"

namespace faux {
namespace {

using testing::ElementsAre;
using torch::Library;

at::Tensor Call(const char* name, const at::Tensor& x) {
  torch::jit::Stack stack = {x};
  c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(stack);
  return stack.back().toTensor();
}

at::Tensor Fail(const at::Tensor& /*x*/) {
  ADD_FAILURE() << "a real kernel ran on a fake tensor";
  return {};
}

// The library is defined while the mode is active.
class ThirdPartyTest : public testing::Test {
 protected:
  template <typename Kernel>
  void Define(const char* schema, c10::DispatchKey key, Kernel kernel) {
    library_.def(schema);
    library_.impl("op", torch::dispatch(key, kernel));
  }

 private:
  FakeMode mode_;
  Library library_{Library::FRAGMENT, "third", std::nullopt, __FILE__,
                   __LINE__};
};

TEST_F(ThirdPartyTest, RunsItsMetaKernelOnTheInputsDevice) {
  Define("op(Tensor x) -> Tensor", c10::DispatchKey::Meta,
         [](const at::Tensor& x) {
           EXPECT_TRUE(x.is_meta());
           return at::empty({x.size(0), 5}, at::kMeta).t();
         });
  const at::Tensor result = Call("third::op", at::empty({3}, "cuda:2"));
  EXPECT_TRUE(IsFake(result));
  EXPECT_EQ(result.device(), at::Device("cuda:2"));
  EXPECT_THAT(result.strides(), ElementsAre(1, 5));
}

TEST_F(ThirdPartyTest, KeepsAMetaKernelsAliasing) {
  Define("op(Tensor(a) x) -> Tensor(a)", c10::DispatchKey::Meta,
         [](const at::Tensor& x) { return x[1]; });
  const at::Tensor x = at::empty({3, 4});
  EXPECT_TRUE(Call("third::op", x).is_alias_of(x));
  EXPECT_EQ(Call("third::op", x).storage_offset(), 4);
}

TEST_F(ThirdPartyTest, KeepsAMetaKernelsMutation) {
  Define("op(Tensor(a!) x) -> Tensor(a!)", c10::DispatchKey::Meta,
         [](const at::Tensor& x) { return x.resize_({8}); });
  const at::Tensor x = at::empty({3});
  EXPECT_TRUE(Call("third::op", x).is_same(x));
  EXPECT_EQ(x.numel(), 8);
  EXPECT_EQ(x.storage().nbytes(), 32);
}

TEST_F(ThirdPartyTest, DecomposesAComposite) {
  Define("op(Tensor x) -> Tensor", c10::DispatchKey::CompositeExplicitAutograd,
         [](const at::Tensor& x) { return x.repeat({2}); });
  EXPECT_EQ(Call("third::op", at::empty({3})).numel(), 6);
}

TEST_F(ThirdPartyTest, NeverRunsARealKernel) {
  Define("op(Tensor x) -> Tensor", c10::DispatchKey::CPU, Fail);
  const auto call = [] { return Call("third::op", at::empty({3, 2})); };
  EXPECT_THAT(call, Raises<UnsupportedOperatorError>("third::op"));
  {
    const RuleRegistration rule =
        RegisterRule("third::op", [](const at::Tensor& x) {
          return x.new_empty({2 * x.size(0), x.size(1)});
        });
    EXPECT_THAT(call().sizes(), ElementsAre(6, 2));
  }
  EXPECT_THROW(call(), UnsupportedOperatorError);
}

TEST(RegisterRuleTest, ARuleReachesTheNextByCallingItsOperator) {
  const FakeMode mode;
  const auto add_dim = [](const at::Tensor& x) { return x.sin().unsqueeze(0); };
  const RuleRegistration first = RegisterRule("aten::sin", add_dim);
  const RuleRegistration second = RegisterRule("aten::sin", add_dim);
  EXPECT_THAT(at::empty({3}).sin().sizes(), ElementsAre(1, 1, 3));
}

TEST(RegisterRuleTest, RefusesWhatDoesNotFit) {
  EXPECT_THAT([] { return RegisterRule("third::absent", Fail); },
              Raises<c10::Error>("no operator named 'third::absent'"));
  EXPECT_THAT([] { return RegisterRule("aten::mm", Fail); },
              Raises<c10::Error>("does not fit aten::mm"));
}

}  // namespace
}  // namespace faux
