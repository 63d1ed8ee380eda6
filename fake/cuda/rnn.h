// cuDNN wants all weights of an RNN in one buffer.

#ifndef FAUX_FAKE_CUDA_RNN_H_
#define FAUX_FAKE_CUDA_RNN_H_

#include <cstdint>

#include "ATen/core/Tensor.h"

namespace faux::internal {

// Numbered as in cuDNN.
enum class RnnCell : uint8_t { kRelu, kTanh, kLstm, kGru };

struct RnnShape {
  RnnCell cell;
  c10::SymInt input_size;
  c10::SymInt hidden_size;
  c10::SymInt proj_size;
  int64_t layers;
  bool has_biases;
  bool bidirectional;
  bool batch_first;
};

// What a module's flatten_parameters does, for fake CUDA weights. The original
// compares their addresses.
void FlattenFakeWeights(at::TensorList weights, const RnnShape& shape);

}  // namespace faux::internal

#endif  // FAUX_FAKE_CUDA_RNN_H_
