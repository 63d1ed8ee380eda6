// What the C++ examples of the docs take as given.

#ifndef FAUX_TESTS_DOCS_CONTEXT_H_
#define FAUX_TESTS_DOCS_CONTEXT_H_

#include <dlfcn.h>

#include <iostream>
#include <string>

#include "gmock/gmock.h"
#include "torch/nn/modules/linear.h"

class Example : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(dlopen("./libmyops.so", RTLD_NOW), nullptr) << dlerror();
  }

  static void Report(const std::string& error) { FAIL() << error; }

  static at::Tensor Encode(at::IntArrayRef sizes) {
    return torch::nn::Linear(sizes.back(), 2)(torch::randn(sizes)).sum();
  }

  torch::nn::Linear model{4, 2};
  at::Tensor real_weight = model->weight;
  at::Tensor input = torch::rand({3, 4});
  at::Tensor x = torch::rand({3, 4});
  at::DimVector batch = {8, 4};
  at::Tensor loss;
};

#endif  // FAUX_TESTS_DOCS_CONTEXT_H_
