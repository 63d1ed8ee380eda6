// The way from lstm, gru, rnn_tanh and rnn_relu to _cudnn_rnn. The real one
// asks cuDNN where each weight belongs, and compares addresses.

#include "fake/cuda/rnn.h"

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "ATen/autocast_mode.h"
#include "ATen/native/RNN.h"
#include "base/check.h"
#include "c10/core/InferenceMode.h"
#include "fake/cuda/stand_ins.h"
#include "fake/tensor/locks.h"
#include "fake/tensor/tensor.h"
#include "meta_kernels/core/forms.h"
#include "meta_kernels/core/registry.h"
#include "torch_patches/stub.h"

namespace faux::internal {
namespace {

using at::Tensor;
using c10::SymInt;
using Tensors = std::vector<Tensor>;

int64_t WeightsPerLayer(const RnnShape& shape) {
  return (shape.has_biases ? 4 : 2) + (shape.proj_size != 0 ? 1 : 0);
}

struct BufferLayout {
  struct Span {
    SymInt offset;
    SymInt length;
  };
  // In the order of the weights.
  std::vector<Span> spans;
  SymInt length;
};

// Where flattening would put the weights.
BufferLayout LayoutOf(at::TensorList weights, const RnnShape& shape) {
  static const Rule& flatten = *FindRule("_cudnn_rnn_flatten_weight");
  std::vector<TensorMeta> metas;
  for (const Tensor& weight : weights) metas.push_back(MetaOf(weight));
  std::vector<Argument> arguments = {
      {.kind = Argument::Kind::kTensorList,
       .length = static_cast<uint32_t>(metas.size()),
       .data = metas.data()}};
  for (const Size number : std::initializer_list<Size>{
           WeightsPerLayer(shape), Size(shape.input_size),
           static_cast<int64_t>(shape.cell), Size(shape.hidden_size),
           Size(shape.proj_size), shape.layers, shape.batch_first ? 1 : 0,
           shape.bidirectional ? 1 : 0}) {
    arguments.push_back({.kind = Argument::Kind::kInteger, .integer = number});
  }
  Results results;
  RunRule(flatten, {arguments}, results);
  BufferLayout layout = {.length = results.tensors[0].numel().sym()};
  for (const TensorMeta& place : TensorList(results.tensors).slice(1)) {
    layout.spans.push_back({place.offset.sym(), place.numel().sym()});
  }
  return layout;
}

// Undefined unless the weights already lie where cuDNN wants them.
Tensor ExistingBuffer(at::TensorList weights, const BufferLayout& layout) {
  Tensor buffer =
      at::empty({0}, weights[0].options()).set_(weights[0].storage());
  if (buffer.sym_size(0) < layout.length) return {};
  if (buffer.sym_size(0) > layout.length) {
    buffer = buffer.narrow_symint(0, 0, layout.length);
  }
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!weights[i].is_alias_of(weights[0]) ||
        weights[i].sym_storage_offset() != layout.spans[i].offset) {
      return {};
    }
  }
  return weights.back().is_contiguous() ? buffer : Tensor();
}

// Replaces the weights with columns of a new half buffer, in autograd's sight.
Tensor CopyToHalfBuffer(Tensors& weights, const BufferLayout& layout) {
  const Tensor buffer =
      at::zeros_symint({layout.length}, weights[0].options().dtype(at::kHalf));
  Tensors columns;
  for (const auto& [offset, length] : layout.spans) {
    columns.push_back(at::empty({0}, buffer.options())
                          .set__symint(buffer.storage(), offset, {length, 1}));
  }
  for (size_t i = 0; i < weights.size(); ++i) {
    columns[i].copy_(weights[i].view_as(columns[i]), /*non_blocking=*/true);
  }
  weights = std::move(columns);
  return buffer;
}

// Each device keeps one, made from a random number that a fake tensor lacks.
Tensor DropoutState(double dropout, c10::Device device) {
  static YieldingMutex mutex;
  static auto* const states = new std::map<c10::DeviceIndex, Tensor>;
  const std::scoped_lock lock(mutex);
  Tensor& state = (*states)[device.index()];
  if (!state.defined()) {
    const c10::InferenceMode can_be_saved(false);
    const c10::impl::ExcludeDispatchKeyGuard unseen(c10::python_ks);
    state = at::_cudnn_init_dropout_state(dropout, /*train=*/true, 0,
                                          at::device(device).dtype(at::kByte));
  }
  return state;
}

struct RnnCall {
  Tensor input;
  c10::SymIntArrayRef batch_sizes;
  Tensor hx;
  Tensor cx;
  Tensors weights;
  bool has_biases;
  int64_t layers;
  double dropout;
  bool train;
  bool bidirectional;
  bool batch_first;
};

RnnShape ShapeOf(RnnCell cell, const RnnCall& call) {
  const SymInt output = call.hx.sym_size(2);
  const SymInt hidden = call.cx.defined() ? call.cx.sym_size(2) : output;
  return {.cell = cell,
          .input_size = call.input.sym_size(-1),
          .hidden_size = hidden,
          .proj_size = hidden != output ? output : SymInt(0),
          .layers = call.layers,
          .has_biases = call.has_biases,
          .bidirectional = call.bidirectional,
          .batch_first = call.batch_first};
}

// The output, and the last hidden and cell states.
std::tuple<Tensor, Tensor, Tensor> Run(RnnCell cell, RnnCall call) {
  const RnnShape shape = ShapeOf(cell, call);
  const BufferLayout layout = LayoutOf(call.weights, shape);
  Tensor buffer = ExistingBuffer(call.weights, layout);
  const Tensor dropout_state =
      call.train && call.dropout > 0
          ? DropoutState(call.dropout, call.input.device())
          : Tensor();
  // Autocast's own kernel for _cudnn_rnn needs cuDNN too. It casts to half,
  // whatever dtype was asked for.
  const bool autocast = at::autocast::is_autocast_enabled(at::kCUDA);
  const c10::impl::ExcludeDispatchKeyGuard cast(c10::DispatchKey::AutocastCUDA);
  if (autocast) {
    if (at::autocast::is_eligible(call.weights[0]) &&
        call.weights[0].scalar_type() != at::kHalf) {
      buffer = CopyToHalfBuffer(call.weights, layout);
    }
    for (Tensor* tensor : {&call.cx, &call.hx, &call.input}) {
      *tensor = at::autocast::cached_cast(at::kHalf, *tensor);
    }
  }
  auto [output, hy, cy, reserve, new_buffer] = at::_cudnn_rnn_symint(
      call.input, call.weights, WeightsPerLayer(shape), buffer, call.hx,
      call.cx, static_cast<int64_t>(cell), shape.hidden_size, shape.proj_size,
      call.layers, call.batch_first, call.dropout, call.train,
      call.bidirectional, call.batch_sizes, dropout_state);
  return {std::move(output), std::move(hy), std::move(cy)};
}

c10::SymIntArrayRef ReadBatchSizes(const Tensor& batch_sizes) {
  FAUX_CHECK(batch_sizes.dim() == 1 && batch_sizes.is_cpu(),
             "batch_sizes must be a CPU tensor of one dimension");
  if (IsFake(*batch_sizes.unsafeGetTensorImpl())) {
    ThrowDataDependent(
        {"an RNN on a packed sequence reads batch_sizes, whose values are "
         "unknown"});
  }
  return c10::fromIntArrayRefSlow({batch_sizes.const_data_ptr<int64_t>(),
                                   static_cast<size_t>(batch_sizes.numel())});
}

// The stubs for an LSTM, whose two states come as a list.
template <RnnCell kCell>
void Padded(Tensor& output, Tensor& hy, Tensor& cy, const Tensor& input,
            at::TensorList hx, at::TensorList weights, bool has_biases,
            int64_t layers, double dropout, bool train, bool bidirectional,
            bool batch_first) {
  std::tie(output, hy, cy) =
      Run(kCell, {input, /*batch_sizes=*/c10::SymIntArrayRef(), hx.at(0),
                  hx.at(1), weights.vec(), has_biases, layers, dropout, train,
                  bidirectional, batch_first});
}

template <RnnCell kCell>
void Packed(Tensor& output, Tensor& hy, Tensor& cy, const Tensor& data,
            const Tensor& batch_sizes, at::TensorList hx,
            at::TensorList weights, bool has_biases, int64_t layers,
            double dropout, bool train, bool bidirectional) {
  std::tie(output, hy, cy) =
      Run(kCell,
          {data, ReadBatchSizes(batch_sizes), hx.at(0), hx.at(1), weights.vec(),
           has_biases, layers, dropout, train, bidirectional, false});
}

// The other cells have one state.
template <RnnCell kCell>
void Rnn(Tensor& output, Tensor& hy, const Tensor& input, const Tensor& hx,
         at::TensorList weights, bool has_biases, int64_t layers,
         double dropout, bool train, bool bidirectional, bool batch_first) {
  Tensor cy;
  Padded<kCell>(output, hy, cy, input, {hx, Tensor()}, weights, has_biases,
                layers, dropout, train, bidirectional, batch_first);
}

template <RnnCell kCell>
void PackedRnn(Tensor& output, Tensor& hy, const Tensor& data,
               const Tensor& batch_sizes, const Tensor& hx,
               at::TensorList weights, bool has_biases, int64_t layers,
               double dropout, bool train, bool bidirectional) {
  Tensor cy;
  Packed<kCell>(output, hy, cy, data, batch_sizes, {hx, Tensor()}, weights,
                has_biases, layers, dropout, train, bidirectional);
}

void RefuseWithoutCudnn() { ThrowRuntimeError({"this LibTorch has no cuDNN"}); }

bool AnyShareAStart(at::TensorList weights) {
  for (size_t i = 0; i < weights.size(); ++i) {
    for (const Tensor& earlier : weights.slice(0, i)) {
      if (earlier.is_alias_of(weights[i]) &&
          earlier.sym_storage_offset() == weights[i].sym_storage_offset()) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

void FlattenFakeWeights(at::TensorList weights, const RnnShape& shape) {
  const bool acceptable = std::ranges::all_of(weights, [&](const Tensor& w) {
    return w.dtype() == weights[0].dtype() && at::cudnn_is_acceptable(w);
  });
  if (!acceptable || AnyShareAStart(weights)) return;
  const c10::NoGradGuard no_grad;
  at::_cudnn_rnn_flatten_weight_symint(
      weights, WeightsPerLayer(shape), shape.input_size,
      static_cast<int64_t>(shape.cell), shape.hidden_size, shape.proj_size,
      shape.layers, shape.batch_first, shape.bidirectional);
}

// LibTorch's would ask cuDNN where each weight belongs.
void InstallCudnnRnns() {
  using enum RnnCell;
  namespace native = at::native;
  const auto divert = [](auto& stub, auto* fake) {
    DivertStub<FakedGpu>(stub, fake, RefuseWithoutCudnn);
  };
  divert(native::lstm_cudnn_stub, Padded<kLstm>);
  divert(native::gru_cudnn_stub, Rnn<kGru>);
  divert(native::rnn_tanh_cudnn_stub, Rnn<kTanh>);
  divert(native::rnn_relu_cudnn_stub, Rnn<kRelu>);
  divert(native::lstm_packed_cudnn_stub, Packed<kLstm>);
  divert(native::gru_packed_cudnn_stub, PackedRnn<kGru>);
  divert(native::rnn_tanh_packed_cudnn_stub, PackedRnn<kTanh>);
  divert(native::rnn_relu_packed_cudnn_stub, PackedRnn<kRelu>);
}

}  // namespace faux::internal
