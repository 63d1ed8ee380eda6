// The operators that fix a symbol although their results could keep it. The
// soundness test holds this list to what the samples show.

#include "meta_kernels/core/registry.h"

namespace faux::internal {
namespace {

FAUX_RULES(rules) {
  rules.FixesSizes({"_chunk_cat",
                    "_transformer_encoder_layer_fwd",
                    "_trilinear",
                    "_unsafe_masked_index",
                    "_unsafe_masked_index_put_accumulate",
                    "_use_cudnn_ctc_loss",
                    "_weight_norm",
                    "affine_grid_generator_backward",
                    "bilinear",
                    "cholesky_solve",
                    "conv_tbc",
                    "embedding_bag",
                    "gru_cell",
                    "kthvalue",
                    "linalg_multi_dot",
                    "lstm",
                    "max_pool1d",
                    "native_channel_shuffle",
                    "normal_",
                    "randint",
                    "randint_like",
                    "randperm",
                    "rms_norm",
                    "rnn_relu_cell",
                    "rnn_tanh_cell",
                    "slow_conv3d",
                    "stft",
                    "thnn_conv2d",
                    "uniform_",
                    "unsafe_split",
                    "unsafe_split_with_sizes",
                    "view"});
}

}  // namespace
}  // namespace faux::internal
