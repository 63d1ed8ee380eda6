#include "examples/models.h"

#include <cstdint>
#include <string>

#include "torch/nn/modules/batchnorm.h"
#include "torch/nn/modules/conv.h"
#include "torch/nn/modules/embedding.h"
#include "torch/nn/modules/linear.h"
#include "torch/nn/modules/normalization.h"
#include "torch/optim/adamw.h"
#include "torch/optim/sgd.h"

namespace faux::examples {
namespace {

namespace nn = torch::nn;
using torch::Tensor;

// Registers the layers that it makes under numbered names.
class Network : public nn::Module {
 protected:
  template <typename Layer>
  Layer Add(Layer layer) {
    register_module(std::to_string(children().size()), layer);
    return layer;
  }
  nn::Linear Linear(int64_t in, int64_t out) {
    return Add(nn::Linear(nn::LinearOptions(in, out).bias(false)));
  }
  nn::LayerNorm Norm(int64_t width) {
    return Add(nn::LayerNorm(nn::LayerNormOptions({width})));
  }
};

// Rotary position embedding of [batch, heads, length, head size].
Tensor Rotate(const Tensor& x) {
  const int64_t half = x.size(-1) / 2;
  const Tensor rates =
      torch::pow(1e4, -torch::arange(half, x.options()) / half);
  const Tensor angles =
      torch::outer(torch::arange(x.size(2), x.options()), rates);
  const auto halves = x.chunk(2, -1);
  return torch::cat({halves[0] * angles.cos() - halves[1] * angles.sin(),
                     halves[1] * angles.cos() + halves[0] * angles.sin()},
                    -1);
}

class Block : public Network {
 public:
  explicit Block(const TransformerConfig& config) : config_(config) {}

  Tensor Forward(Tensor x) {
    const Tensor normed = attention_norm_(x);
    const auto heads = [&](nn::Linear& projection) {
      return projection(normed).unflatten(-1, {-1, head_size_}).transpose(1, 2);
    };
    const Tensor attended = torch::scaled_dot_product_attention(
        Rotate(heads(query_)), Rotate(heads(key_)), heads(value_), {}, 0.0,
        /*is_causal=*/true, std::nullopt, /*enable_gqa=*/true);
    x = x + output_(attended.transpose(1, 2).flatten(2));
    const Tensor y = mlp_norm_(x);
    return x + torch::dropout(down_(torch::silu(gate_(y)) * up_(y)), 0.1, true);
  }

 private:
  const TransformerConfig config_;
  const int64_t head_size_ = config_.width / config_.heads;
  nn::LayerNorm attention_norm_ = Norm(config_.width);
  nn::Linear query_ = Linear(config_.width, config_.width);
  nn::Linear key_ = Linear(config_.width, config_.key_value_heads* head_size_);
  nn::Linear value_ =
      Linear(config_.width, config_.key_value_heads* head_size_);
  nn::Linear output_ = Linear(config_.width, config_.width);
  nn::LayerNorm mlp_norm_ = Norm(config_.width);
  nn::Linear gate_ = Linear(config_.width, config_.hidden);
  nn::Linear up_ = Linear(config_.width, config_.hidden);
  nn::Linear down_ = Linear(config_.hidden, config_.width);
};

class Transformer : public Network {
 public:
  explicit Transformer(const TransformerConfig& config)
      : embedding_(Add(nn::Embedding(config.vocabulary, config.width))),
        norm_(Norm(config.width)),
        head_(Linear(config.width, config.vocabulary)) {
    for (int64_t i = 0; i < config.layers; ++i) {
      blocks_.push_back(Add(std::make_shared<Block>(config)));
    }
  }

  Tensor Forward(const Tensor& tokens) {
    Tensor x = embedding_(tokens);
    for (const auto& block : blocks_) x = block->Forward(x);
    return head_(norm_(x)).flatten(0, 1);
  }

 private:
  nn::Embedding embedding_;
  nn::LayerNorm norm_;
  nn::Linear head_;
  std::vector<std::shared_ptr<Block>> blocks_;
};

class ConvNorm : public Network {
 public:
  ConvNorm(int64_t in, int64_t out, int64_t kernel, int64_t stride)
      : conv_(Add(nn::Conv2d(nn::Conv2dOptions(in, out, kernel)
                                 .stride(stride)
                                 .padding(kernel / 2)
                                 .bias(false)))),
        norm_(Add(nn::BatchNorm2d(out))) {}

  Tensor Forward(const Tensor& x) { return norm_(conv_(x)); }

 private:
  nn::Conv2d conv_;
  nn::BatchNorm2d norm_;
};

class ResNet18 : public Network {
 public:
  ResNet18() {
    int64_t in = 64;
    for (const int64_t out : {64, 64, 128, 128, 256, 256, 512, 512}) {
      const int64_t stride = out / in;
      residuals_.push_back({Conv(in, out, 3, stride), Conv(out, out, 3, 1),
                            stride == 1 ? nullptr : Conv(in, out, 1, stride)});
      in = out;
    }
  }

  Tensor Forward(const Tensor& images) {
    Tensor x = torch::max_pool2d(stem_->Forward(images).relu_(), 3, 2, 1);
    for (const auto& [first, second, shortcut] : residuals_) {
      Tensor y = second->Forward(first->Forward(x).relu_());
      y += shortcut == nullptr ? x : shortcut->Forward(x);
      x = y.relu_();
    }
    return head_(torch::adaptive_avg_pool2d(x, {1, 1}).flatten(1));
  }

 private:
  using Layer = std::shared_ptr<ConvNorm>;
  struct Residual {
    Layer first;
    Layer second;
    Layer shortcut;
  };

  Layer Conv(int64_t in, int64_t out, int64_t kernel, int64_t stride) {
    return Add(std::make_shared<ConvNorm>(in, out, kernel, stride));
  }

  Layer stem_ = Conv(3, 64, 7, 2);
  nn::Linear head_ = Add(nn::Linear(512, 1000));
  std::vector<Residual> residuals_;
};

StepResult Step(const nn::Module& model, const Tensor& logits,
                torch::optim::Optimizer& optimizer) {
  const Tensor labels = torch::randint(logits.size(1), {logits.size(0)},
                                       logits.options().dtype(torch::kLong));
  StepResult result = {logits, torch::cross_entropy_loss(logits, labels)};
  result.loss.backward();
  optimizer.step();
  for (const Tensor& parameter : model.parameters()) {
    result.parameters += parameter.numel();
  }
  return result;
}

}  // namespace

StepResult TrainTransformer(const TransformerConfig& config,
                            c10::Device device) {
  Transformer model(config);
  model.to(device);
  torch::optim::AdamW optimizer(model.parameters());
  const Tensor tokens =
      torch::randint(config.vocabulary, {config.batch, config.length},
                     torch::device(device).dtype(torch::kLong));
  return Step(model, model.Forward(tokens), optimizer);
}

StepResult TrainResNet(c10::Device device) {
  ResNet18 model;
  model.to(device);
  torch::optim::SGD optimizer(model.parameters(),
                              torch::optim::SGDOptions(0.1).momentum(0.9));
  const Tensor images = torch::randn({2, 3, 64, 64}, device)
                            .contiguous(torch::MemoryFormat::ChannelsLast);
  return Step(model, model.Forward(images), optimizer);
}

}  // namespace faux::examples
