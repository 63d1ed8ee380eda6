// Uses each part of an installed Faux. It exits with 1 if one is wrong.

#include <iostream>

#include "ATen/ATen.h"
#include "crossref/crossref_mode.h"
#include "fake/fake_mode.h"
#include "fake/profile.h"
#include "frontend/graph.h"

namespace {

bool TrainsOnFakeCuda() {
  const faux::FakeMode mode;
  const faux::Profile profile;
  const at::Tensor weight = at::empty({1 << 20, 1 << 20}, at::kCUDA);
  weight.set_requires_grad(true);
  at::mm(at::randn({8, 1 << 20}, at::kCUDA), weight).sum().backward();
  std::cout << weight.grad() << "\n" << profile.report().ToText();
  return faux::IsFake(weight.grad()) && weight.grad().is_cuda();
}

bool AgreesWithRealKernels() {
  const faux::CrossRefMode mode;
  at::rand({2, 3}).t().softmax(0);
  std::cout << mode.report();
  return mode.report().ok() && mode.report().checked > 0;
}

}  // namespace

int main() {
  const bool reports_errors = !faux::Graph::Load("absent.pt2").ok();
  return TrainsOnFakeCuda() && AgreesWithRealKernels() && reports_errors ? 0
                                                                         : 1;
}
