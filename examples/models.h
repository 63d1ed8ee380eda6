// A transformer and a ResNet in plain LibTorch, each with a training step.

#ifndef FAUX_EXAMPLES_MODELS_H_
#define FAUX_EXAMPLES_MODELS_H_

#include <cstdint>
#include <memory>

#include "ATen/core/Tensor.h"

namespace faux::examples {

struct TransformerConfig {
  int64_t vocabulary = 256;
  int64_t width = 64;
  int64_t hidden = 176;
  int64_t layers = 2;
  int64_t heads = 4;
  int64_t key_value_heads = 2;
  int64_t batch = 2;
  int64_t length = 16;
};

// The shape of Llama 3 8B.
inline constexpr TransformerConfig kEightBillion = {.vocabulary = 128256,
                                                    .width = 4096,
                                                    .hidden = 14336,
                                                    .layers = 32,
                                                    .heads = 32,
                                                    .key_value_heads = 8,
                                                    .batch = 4,
                                                    .length = 8192};

struct StepResult {
  at::Tensor logits;
  at::Tensor loss;
  int64_t parameters = 0;
};

// Each builds its model and a random batch, then runs forward, backward and an
// optimizer step: AdamW for the transformer, SGD with momentum for ResNet-18.
StepResult TrainTransformer(const TransformerConfig& config,
                            c10::Device device = c10::kCPU);
StepResult TrainResNet(c10::Device device = c10::kCPU);

}  // namespace faux::examples

#endif  // FAUX_EXAMPLES_MODELS_H_
