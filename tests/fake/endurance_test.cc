// Many threads, and many calls.

#include <dlfcn.h>
#include <malloc.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "ATen/ATen.h"
#include "fake/fake_mode.h"
#include "fake/profile.h"
#include "gtest/gtest.h"

namespace faux {
namespace {

at::Tensor WeightGradient(int64_t width, at::Device device) {
  const at::Tensor weight =
      at::ones({width, 3, 3, 3}, device).set_requires_grad(true);
  const at::Tensor images =
      at::ones({2, 3, 8, 8}, device).contiguous(at::MemoryFormat::ChannelsLast);
  at::conv2d(images, weight).relu().flatten(1).cumsum(1).sum().backward();
  return weight.grad();
}

// Layouts, known values, a profile and an error, all of which depend on `seed`.
std::string FakeAnswers(int64_t seed) {
  std::ostringstream out;
  for (int64_t round = 1; round <= 25; ++round) {
    const FakeMode mode;
    const Profile profile;
    const at::Device device = (seed + round) % 2 == 0 ? at::kCUDA : at::kCPU;
    out << WeightGradient(seed + round, device)
        << at::arange(seed + round, device).sum().item<int64_t>()
        << profile.report().peak_bytes(device);
    try {
      at::empty({seed, round}).view({-1, 1000003});
    } catch (const c10::Error& error) {
      out << error.msg();
    }
  }
  return out.str();
}

TEST(Threads, GiveTheAnswersOfOneBesideRealWork) {
  std::vector<std::string> answers(8);
  std::atomic<bool> done = false;
  std::thread real([&] {
    do {
      const at::Tensor gradient = WeightGradient(4, at::kCPU);
      ASSERT_FALSE(IsFake(gradient));
      ASSERT_EQ(gradient.min().item<float>(), 2 * 36 * 37 / 2);
    } while (!done);
  });
  {
    std::vector<std::jthread> threads;
    threads.reserve(answers.size());
    for (int64_t i = 0; i < std::ssize(answers); ++i) {
      threads.emplace_back([&, i] { answers[i] = FakeAnswers(i + 1); });
    }
  }
  done = true;
  real.join();
  for (int64_t i = 0; i < std::ssize(answers); ++i) {
    EXPECT_EQ(answers[i], FakeAnswers(i + 1));
  }
  EXPECT_NE(answers[0], answers[1]);
}

int64_t HeapBytes() {
  // A sanitizer has a heap of its own.
  if (void* sanitized =
          dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes")) {
    return reinterpret_cast<int64_t (*)()>(sanitized)();
  }
  const struct mallinfo heap = mallinfo();
  return int64_t{heap.uordblks} + heap.hblkhd;
}

// Ten calls a round, with a chain of known values and one of views.
void RunCalls(int64_t count, at::Tensor& step, at::Tensor& view) {
  for (int64_t round = 0; round < count / 10; ++round) {
    const at::Tensor x = at::empty({2 + round % 100, 8}, at::kCUDA);
    at::cat({x, x.relu()}).t().contiguous().add_(x.sum());
    view = view.t();
    step.add_(1);
  }
}

TEST(Calls, DoNotGrowTheProcess) {
  const char* wanted = std::getenv("FAUX_TEST_CALLS");
  const int64_t calls = wanted != nullptr ? std::stoll(wanted) : 500'000;
  const FakeMode mode;
  at::Tensor step = at::zeros({}, at::kLong);
  at::Tensor view = at::empty({2, 3});
  RunCalls(10'000, step, view);
  const int64_t before = HeapBytes();
  RunCalls(calls, step, view);
  EXPECT_LT(HeapBytes() - before, 256 << 10);
  EXPECT_EQ(step.item<int64_t>(), 1000 + calls / 10);
}

}  // namespace
}  // namespace faux
