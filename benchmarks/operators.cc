// The time of one operator call from C++: on fake tensors, on LibTorch's meta
// device and through Infer. Also that of a bare tensor. compare.py has the same
// cases in Python.

#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ATen/ATen.h"
#include "benchmark/benchmark.h"
#include "c10/core/Allocator.h"
#include "fake/fake_mode.h"
#include "fake/infer.h"

namespace faux {
namespace {

struct Inputs {
  explicit Inputs(c10::Device device) : options(device) {}

  at::Tensor Empty(c10::IntArrayRef sizes) const {
    return at::empty(sizes, options);
  }

  at::TensorOptions options;
  at::Tensor tokens = Empty({8, 128, 512});
  at::Tensor other = Empty({8, 128, 512});
  at::Tensor keys = Empty({8, 512, 128});
  at::Tensor row = Empty({512});
  at::Tensor matrix = Empty({128, 512});
  at::Tensor weight = Empty({512, 512});
  at::Tensor image =
      at::empty({8, 64, 56, 56}, options, at::MemoryFormat::ChannelsLast);
  at::Tensor filters = Empty({64, 64, 3, 3});
  at::Tensor channels = Empty({64});
  at::Tensor scale = Empty({64, 1, 1});
  at::Tensor mask = at::empty({128, 512}, options.dtype(at::kBool));
  at::Tensor indices = at::empty({32}, options.dtype(at::kLong));
};

using X = const Inputs&;
using Case = std::pair<const char*, at::Tensor (*)(X)>;

const Case kCases[] = {
    {"add", [](X x) { return x.tokens + x.other; }},
    {"add_broadcast", [](X x) { return x.tokens + x.row; }},
    {"mul_channels_last", [](X x) { return x.image * x.scale; }},
    {"mul_scalar", [](X x) { return x.tokens * 0.5; }},
    {"add_in_place", [](X x) { return x.tokens.add_(x.other); }},
    {"sigmoid_channels_last", [](X x) { return x.image.sigmoid(); }},
    {"gelu", [](X x) { return at::gelu(x.tokens); }},
    {"where", [](X x) { return at::where(x.mask, x.tokens, x.other); }},
    {"to_half", [](X x) { return x.tokens.to(at::kHalf); }},
    {"view", [](X x) { return x.tokens.view({8, 128, 8, 64}); }},
    {"transpose", [](X x) { return x.tokens.transpose(1, 2); }},
    {"permute", [](X x) { return x.image.permute({0, 2, 3, 1}); }},
    {"narrow", [](X x) { return x.tokens.narrow(1, 0, 64); }},
    {"expand", [](X x) { return x.row.expand({128, 512}); }},
    {"select", [](X x) { return x.tokens.select(1, 0); }},
    {"unsqueeze", [](X x) { return x.tokens.unsqueeze(0); }},
    {"reshape", [](X x) { return x.tokens.reshape({1024, 512}); }},
    {"sum", [](X x) { return x.tokens.sum(-1); }},
    {"amax", [](X x) { return x.tokens.amax(-1); }},
    {"argmax", [](X x) { return x.tokens.argmax(-1); }},
    {"any", [](X x) { return x.mask.any(1); }},
    {"cumsum", [](X x) { return x.tokens.cumsum(1); }},
    {"topk", [](X x) { return std::get<0>(x.tokens.topk(4)); }},
    {"linear", [](X x) { return at::linear(x.tokens, x.weight, x.row); }},
    {"matmul", [](X x) { return x.tokens.matmul(x.weight); }},
    {"tril", [](X x) { return x.matrix.tril(); }},
    {"mean", [](X x) { return x.image.mean({2, 3}, true); }},
    {"softmax", [](X x) { return x.tokens.softmax(-1); }},
    {"mm", [](X x) { return x.matrix.mm(x.weight); }},
    {"addmm", [](X x) { return at::addmm(x.row, x.matrix, x.weight); }},
    {"bmm", [](X x) { return x.tokens.bmm(x.keys); }},
    {"conv2d", [](X x) { return at::conv2d(x.image, x.filters, x.channels); }},
    {"max_pool2d",
     [](X x) { return std::get<0>(at::max_pool2d_with_indices(x.image, 2)); }},
    {"layer_norm",
     [](X x) { return at::layer_norm(x.tokens, {512}, x.row, x.row); }},
    {"batch_norm",
     [](X x) {
       return at::batch_norm(x.image, x.channels, x.channels, x.channels,
                             x.channels, true, 0.1, 1e-5, false);
     }},
    {"cat", [](X x) { return at::cat({x.tokens, x.other}, 1); }},
    {"index", [](X x) { return x.weight.index({x.indices}); }},
    {"embedding", [](X x) { return at::embedding(x.weight, x.indices); }},
};

void Measure(benchmark::State& state, at::Tensor (*call)(X), bool fake) {
  std::optional<FakeMode> mode;
  if (fake) mode.emplace();
  const Inputs inputs(fake ? c10::kCPU : c10::kMeta);
  try {
    call(inputs);
  } catch (const std::exception& error) {
    state.SkipWithMessage(error.what());
  }
  for (auto _ : state) benchmark::DoNotOptimize(call(inputs));
}

TensorInfo InfoOf(const at::Tensor& tensor) {
  return {.sizes = c10::SymDimVector(tensor.sym_sizes()),
          .strides = c10::SymDimVector(tensor.sym_strides()),
          .dtype = tensor.scalar_type()};
}

struct Question {
  const char* name;
  const char* op;
  std::vector<Value> arguments;
};

// The same calls, as a compiler would ask them.
std::vector<Question> Questions() {
  using Sizes = std::vector<int64_t>;
  const Inputs x(c10::kMeta);
  const Value tokens = InfoOf(x.tokens);
  const Value other = InfoOf(x.other);
  const Value row = InfoOf(x.row);
  const Value matrix = InfoOf(x.matrix);
  const Value weight = InfoOf(x.weight);
  const Value image = InfoOf(x.image);
  const Value channels = InfoOf(x.channels);
  const Value indices = InfoOf(x.indices);
  return {
      {"add", "add.Tensor", {tokens, other}},
      {"add_broadcast", "add.Tensor", {tokens, row}},
      {"mul_channels_last", "mul.Tensor", {image, InfoOf(x.scale)}},
      {"mul_scalar", "mul.Tensor", {tokens, 0.5}},
      {"add_in_place", "add_.Tensor", {tokens, other}},
      {"sigmoid_channels_last", "sigmoid", {image}},
      {"gelu", "gelu", {tokens}},
      {"where", "where.self", {InfoOf(x.mask), tokens, other}},
      {"to_half", "to.dtype", {tokens, at::kHalf}},
      {"view", "view", {tokens, Sizes{8, 128, 8, 64}}},
      {"transpose", "transpose.int", {tokens, 1, 2}},
      {"permute", "permute", {image, Sizes{0, 2, 3, 1}}},
      {"narrow", "narrow", {tokens, 1, 0, 64}},
      {"expand", "expand", {row, Sizes{128, 512}}},
      {"select", "select.int", {tokens, 1, 0}},
      {"unsqueeze", "unsqueeze", {tokens, 0}},
      {"reshape", "reshape", {tokens, Sizes{1024, 512}}},
      {"sum", "sum.dim_IntList", {tokens, Sizes{-1}}},
      {"amax", "amax", {tokens, Sizes{-1}}},
      {"argmax", "argmax", {tokens, -1}},
      {"any", "any.dim", {InfoOf(x.mask), 1}},
      {"cumsum", "cumsum", {tokens, 1}},
      {"topk", "topk", {tokens, 4}},
      {"linear", "linear", {tokens, weight, row}},
      {"matmul", "matmul", {tokens, weight}},
      {"tril", "tril", {matrix}},
      {"mean", "mean.dim", {image, Sizes{2, 3}, true}},
      {"softmax", "softmax.int", {tokens, -1}},
      {"mm", "mm", {matrix, weight}},
      {"addmm", "addmm", {row, matrix, weight}},
      {"bmm", "bmm", {tokens, InfoOf(x.keys)}},
      {"conv2d", "conv2d", {image, InfoOf(x.filters), channels}},
      {"max_pool2d", "max_pool2d_with_indices", {image, Sizes{2, 2}}},
      {"layer_norm", "layer_norm", {tokens, Sizes{512}, row, row}},
      {"batch_norm",
       "batch_norm",
       {image, channels, channels, channels, channels, true, 0.1, 1e-5, false}},
      {"cat", "cat", {Value::List{tokens, other}, 1}},
      {"index", "index.Tensor", {weight, Value::List{indices}}},
      {"embedding", "embedding", {weight, indices}}};
}

void MeasureInfer(benchmark::State& state, const Question& question) {
  const ResolvedOperator op = ResolvedOperator::Find(question.op).value();
  // An error would end the program here, and not be timed.
  op.Infer(question.arguments).value();
  for (auto _ : state) benchmark::DoNotOptimize(op.Infer(question.arguments));
}

// Only a process that runs nothing before it can measure this.
void MeasureFirstInfer(benchmark::State& state) {
  const TensorInfo matrix = {.sizes = {128, 128}};
  for (auto _ : state) Infer("linear", {matrix, matrix}).value();
}

// The floor: a tensor and a storage with no data, made with no dispatch.
void MeasureBareTensor(benchmark::State& state) {
  c10::Allocator* const allocator = c10::GetAllocator(c10::kMeta);
  for (auto _ : state) {
    at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
        c10::Storage(c10::Storage::use_byte_size_t(), 8 * 128 * 512 * 4,
                     c10::DataPtr(nullptr, c10::kMeta), allocator, true),
        c10::DispatchKey::Meta, caffe2::TypeMeta::Make<float>());
    tensor.unsafeGetTensorImpl()->set_sizes_contiguous({8, 128, 512});
    benchmark::DoNotOptimize(tensor);
  }
}

}  // namespace
}  // namespace faux

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  benchmark::RegisterBenchmark("first/infer", faux::MeasureFirstInfer)
      ->Iterations(1);
  benchmark::RegisterBenchmark("bare/tensor", faux::MeasureBareTensor);
  for (const auto& [name, call] : faux::kCases) {
    benchmark::RegisterBenchmark(std::string("faux/") + name, faux::Measure,
                                 call, true);
    benchmark::RegisterBenchmark(std::string("meta/") + name, faux::Measure,
                                 call, false);
  }
  for (const faux::Question& question : faux::Questions()) {
    benchmark::RegisterBenchmark(std::string("infer/") + question.name,
                                 faux::MeasureInfer, question);
  }
  benchmark::RunSpecifiedBenchmarks();
}
