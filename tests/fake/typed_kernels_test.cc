// A typed kernel and the boxed one give the same answers and the same errors.

#include <functional>
#include <string>
#include <vector>

#include "ATen/ATen.h"
#include "ATen/core/dispatch/Dispatcher.h"
#include "fake/fake_mode.h"
#include "gtest/gtest.h"
#include "tests/matchers.h"
#include "torch/csrc/autograd/autograd.h"
#include "torch/csrc/autograd/variable.h"

namespace faux {
namespace {

using at::Tensor;

std::string Boxed(const char* name, const char* overload,
                  torch::jit::Stack stack) {
  c10::Dispatcher::singleton()
      .findSchemaOrThrow(name, overload)
      .callBoxed(stack);
  return c10::str(stack.front().toTensor());
}

TEST(TypedKernelTest, AgreesWithTheBoxedKernel) {
  const FakeMode mode;
  const Tensor x = at::empty({2, 3, 4, 5}, at::kCUDA).permute({0, 3, 1, 2});
  const Tensor row = at::empty({4}, x.options().dtype(at::kDouble));
  EXPECT_EQ(c10::str(x + row), Boxed("aten::add", "Tensor", {x, row, 1}));
  EXPECT_EQ(c10::str(x.select(1, -2)),
            Boxed("aten::select", "int", {x, 1, -2}));
  EXPECT_EQ(c10::str(x.sum(at::IntArrayRef({0, 2}), true)),
            Boxed("aten::sum", "dim_IntList",
                  {x, std::vector<int64_t>{0, 2}, true, c10::IValue()}));
}

TEST(TypedKernelTest, TakesListsLongerThanItsBuffer) {
  const FakeMode mode;
  const std::vector<Tensor> parts(20, at::empty({2, 3}));
  EXPECT_EQ(at::cat(parts).sizes(), at::IntArrayRef({40, 3}));
}

TEST(TypedKernelTest, AnErrorNamesTheCallAndChangesNothing) {
  const FakeMode mode;
  const Tensor x = at::empty({3});
  EXPECT_THAT(
      [&] { x.add_(at::empty({2, 3})); },
      Raises<c10::Error>("aten::add_.Tensor(float32[3], float32[2, 3])"));
  EXPECT_EQ(x.sizes(), at::IntArrayRef({3}));
}

TEST(TypedKernelTest, TheShortcutKeepsAllThatAutogradDoes) {
  const FakeMode mode;
  const Tensor weight = at::empty({3}).requires_grad_();
  const Tensor x = at::empty({3});
  EXPECT_TRUE((x * weight).requires_grad());
  x.view({3, 1}).add_(at::empty({1}));
  EXPECT_EQ(x._version(), 1);
  {
    const at::NoGradGuard no_grad;
    EXPECT_FALSE((x * weight).requires_grad());
    EXPECT_EQ(weight.add_(x)._version(), 1);
    const uint64_t level = torch::autograd::forward_ad::enter_dual_level();
    EXPECT_TRUE(at::_make_dual(x, at::empty({3}), level)
                    .sin()
                    ._fw_grad(level)
                    .defined());
    // The view gets its tangent from the base, after it was made.
    const Tensor base = at::empty({3});
    const Tensor view = base.view({3, 1});
    base.copy_(at::_make_dual(x, at::empty({3}), level));
    EXPECT_TRUE(view.sin()._fw_grad(level).defined());
    torch::autograd::forward_ad::exit_dual_level(level);
  }
  EXPECT_THAT([&] { weight.add_(x); }, Raises<c10::Error>("leaf Variable"));
  const Tensor frozen = [] {
    const c10::InferenceMode inference;
    return at::empty({3});
  }();
  EXPECT_THAT([&] { frozen.add_(x); }, Raises<c10::Error>("inference tensor"));
}

// What autograd has noted of views, which are made in the caller's state.
std::vector<std::string> NotesOfViews(const Tensor& base) {
  std::vector<std::string> notes;
  for (const Tensor& view :
       {base.t(), base.view(-1).unsqueeze(0), base.select(0, 1), base.detach(),
        base.diagonal(), base.as_strided({2}, {1}),
        at::_unsafe_view(base, {6})}) {
    std::string& note = notes.emplace_back(
        c10::str(view.is_view(), view.is_inference(), view.requires_grad()));
    if (const auto* meta =
            torch::autograd::impl::get_view_autograd_meta(view)) {
      note += c10::str(meta->has_bw_view(), meta->has_fw_view());
      if (meta->has_bw_view()) {
        note += c10::str(view._base().is_same(base),
                         static_cast<int>(meta->get_creation_meta()),
                         meta->get_backward_view().has_view_fn());
      }
    }
    if (!base.is_inference()) {
      torch::autograd::impl::bump_version(base);
      note += c10::str(view._version());
    }
  }
  return notes;
}

std::vector<std::vector<std::string>> NotesOfViewsInEachState() {
  std::vector<std::vector<std::string>> notes;
  for (const bool requires_grad : {false, true}) {
    const Tensor base = at::empty({2, 3}).requires_grad_(requires_grad);
    notes.push_back(NotesOfViews(base));
    c10::AutogradState::get_tls_state().set_view_replay_enabled(true);
    notes.push_back(NotesOfViews(base));
    c10::AutogradState::get_tls_state().set_view_replay_enabled(false);
    const at::NoGradGuard no_grad;
    notes.push_back(NotesOfViews(base));
    const c10::InferenceMode inference;
    notes.push_back(NotesOfViews(base));
    notes.push_back(NotesOfViews(at::empty({2, 3})));
  }
  return notes;
}

TEST(TypedKernelTest, TheShortcutNotesViewsAsAutogradDoes) {
  const auto real = NotesOfViewsInEachState();
  const FakeMode mode;
  EXPECT_EQ(NotesOfViewsInEachState(), real);
}

TEST(TypedKernelTest, AFailingCallRunsOnce) {
  int asked = 0;
  const FakeMode mode({.size_hint = [&](const UnknownSize& /*size*/) {
    return ++asked + 100;
  }});
  const Tensor x = at::empty({3});
  const Tensor mask = at::empty({3}, at::kBool);
  EXPECT_THAT(
      [&] { return x.index({mask}); },
      Raises<c10::ValueError>("size_hint gave 101",
                              "aten::index.Tensor(float32[3], [bool[3]])"));
  EXPECT_EQ(asked, 1);
}

TEST(TypedKernelTest, RefusesARealInput) {
  const Tensor real = at::ones({3});
  const FakeMode mode;
  EXPECT_THAT([&] { return at::empty({3}) * real; },
              Raises<c10::Error>("argument 'other'", "is real"));
}

}  // namespace
}  // namespace faux
