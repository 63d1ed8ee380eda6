// The temporaries of CUDA's reductions, scans, sorts and draws.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/gpus.h"
#include "meta_kernels/rules/temporaries.h"

namespace faux::internal {
namespace {

double Multiprocessors(const FinishedCall& call) {
  return GpuOf(call.call.context->environment().cuda).multiprocessors;
}

double PowerOf2UpTo(double number, double most) {
  return static_cast<double>(
      std::bit_floor(static_cast<uint64_t>(std::clamp(number, 1.0, most))));
}

DimSet DimsAt(const FinishedCall& call, size_t index) {
  using enum Argument::Kind;
  DimSet dims;
  const int64_t rank = call.tensor(0).dim();
  const Argument::Kind kind = index < call.call.arguments.size()
                                  ? call.call.arguments[index].kind
                                  : kNone;
  if (kind == kInteger) dims.set(WrapDim(call.get<int64_t>(index), rank));
  if (kind == kIntegerList) dims = WrapDims(call.get<Dims>(index), rank);
  return dims;
}

// Where the kept dimensions are the densest, each block of threads reduces a
// piece of some columns, and has a slot for each of its threads' results.
double StagingBytes(const FinishedCall& call, size_t dims_index,
                    double accumulator) {
  const TensorMeta& input = call.tensor(0);
  const double outputs = Count(call.results[0].sizes);
  if (outputs <= 1 || input.empty()) return 0;
  const DimSet reduced = DimsAt(call, dims_index);
  int64_t reduced_stride = INT64_MAX;
  int64_t kept_stride = -1;
  int64_t kept_run = 1;
  for (int64_t dim = input.dim() - 1; dim >= 0; --dim) {
    const int64_t size = input.size(dim).value();
    const int64_t stride = input.stride(dim).value();
    if (size == 1) continue;
    if (reduced[dim]) reduced_stride = std::min(reduced_stride, stride);
    if (!reduced[dim] && kept_stride < 0) kept_stride = stride;
    if (!reduced[dim] && stride == kept_stride * kept_run) kept_run *= size;
  }
  if (reduced_stride < kept_stride || reduced.none()) return 0;
  const auto vector = static_cast<double>(
      kept_stride == 1 ? std::gcd(std::gcd(kept_run, reduced_stride), 4) : 1);
  // A larger input is reduced in parts.
  const double inputs =
      std::min(Count(input.sizes), 0x1p31 / Count(Size(input.itemsize()))) /
      outputs;
  const double columns = outputs / vector;
  const double threads = 512 / vector;
  const double height =
      PowerOf2UpTo(inputs, threads / PowerOf2UpTo(columns, 32));
  const double width = PowerOf2UpTo(columns, threads / height);
  const double share = std::ceil(inputs / height);
  const double blocks = std::ceil(columns / width);
  const double room =
      Multiprocessors(call) * std::floor(2048 / (width * height));
  if (share < 256 || blocks > room) return 0;
  const double pieces =
      std::max(std::min(std::ceil(room / blocks), std::ceil(share / 16)),
               std::ceil(share / 256));
  return pieces > 1 ? accumulator * outputs * pieces * width * vector : 0;
}

// The kernel reads the result's dtype, or widens 16-bit floats to float32.
template <size_t kDims>
Bytes AccumulationBytes(const FinishedCall& call) {
  const TensorMeta& input = call.tensor(0);
  const TensorMeta& result = call.results[0];
  const bool reads_as_it_is =
      input.is_complex() ||
      (input.is_floating() && input.itemsize() == 2 && result.dtype == kFloat);
  return (reads_as_it_is ? 0 : BytesIfCast(input, result.dtype)) +
         StagingBytes(call, kDims,
                      std::max(4.0, Count(Size(result.itemsize()))));
}

// With 0, it accumulates in the input's dtype. A full minimum or maximum reads
// a contiguous copy.
template <int kAccumulator, bool kCopiesAll = false>
Bytes SelectionBytes(const FinishedCall& call) {
  const TensorMeta& input = call.tensor(0);
  if (kCopiesAll && DimsAt(call, 1).none()) return BytesIfCopied(input);
  return StagingBytes(
      call, 1, kAccumulator > 0 ? kAccumulator : Count(Size(input.itemsize())));
}

Bytes CountBytes(const FinishedCall& call) {
  const TensorMeta& input = call.tensor(0);
  return BytesIfCast(input, kBool) + 8 * Count(input.sizes) +
         StagingBytes(call, 1, 8);
}

Bytes ScanBytes(const FinishedCall& call) {
  const TensorMeta& input = call.tensor(0);
  const TensorMeta& result = call.results[0];
  return BytesIfCast(input, result.dtype) +
         (input.is_contiguous() ? 0 : BytesOf(result));
}

// Slices of up to 4,096 items are sorted in their results.
double SortedSlicesBytes(const TensorMeta& input, int64_t dim) {
  const double length = SizeOf(input, dim);
  const double count = Count(input.sizes);
  const double key = Count(Size(input.itemsize()));
  if (length <= 4096) return 0;
  const bool is_dense =
      input.is_non_overlapping_and_dense() && input.stride(dim) == 1;
  const double copies = is_dense ? 0 : count * (2 * key + 8);
  if (length == count || length >= 1'000'000)
    return copies + SortBytes(length, key);
  // A few slices are sorted as one, with each item's slice beside its position.
  return copies + SortBytes(count, key) +
         (count < 128 * length ? count * (key + 8) : 0);
}

Bytes SortedBytes(const FinishedCall& call) {
  return SortedSlicesBytes(call.tensor(0), call.get<int64_t>(2));
}

// Many or long slices are searched by several blocks, with 256 counters each.
double CounterBytes(const FinishedCall& call, double slices, double length) {
  constexpr std::pair<double, double> kLeastLengths[] = {
      {20, 20000}, {40, 10000}, {80, 8000},     {199, 5000},
      {799, 3000}, {4000, 800}, {HUGE_VAL, 400}};
  const auto* row = std::ranges::lower_bound(kLeastLengths, slices, {},
                                             &std::pair<double, double>::first);
  if (length < row->second) return 0;
  const double items =
      std::clamp(std::ceil(slices * length / (Multiprocessors(call) * 6 * 256)),
                 4.0, 64.0);
  return slices * std::ceil(length / (256 * items)) * 256 * 6;
}

Bytes TopBytes(const FinishedCall& call) {
  const TensorMeta& input = call.tensor(0);
  const auto dim = call.get<int64_t>(2);
  const double length = std::max(SizeOf(input, dim), 1.0);
  const double sorting =
      call.get<bool>(4) ? SortedSlicesBytes(call.results[0], dim) : 0;
  return std::max(BytesIfCopied(input) +
                      CounterBytes(call, Count(input.sizes) / length, length),
                  sorting > 0 ? sorting + BytesOf(call.results[0]) +
                                    BytesOf(call.results[1])
                              : 0);
}

Bytes MedianBytes(const FinishedCall& call) {
  const TensorMeta& input = call.tensor(0);
  const double count = Count(input.sizes);
  const double sorted = BytesOf(input) + 8 * count +
                        SortBytes(count, Count(Size(input.itemsize())));
  return BytesIfCopied(input) + (call.results.size() == 1 ? sorted : 0);
}

// Long slices are sorted one by one, in a copy.
Bytes ModeBytes(const FinishedCall& call) {
  const TensorMeta& input = call.tensor(0);
  const auto dim = call.get<int64_t>(1);
  const double length = SizeOf(input, dim);
  if (length > 2048)
    return BytesOf(input) + SortBytes(length, Count(Size(input.itemsize())));
  return input.dim() == 0 || (input.is_contiguous() && input.stride(dim) == 1)
             ? 0
             : BytesOf(input);
}

double UniqueBytes(const TensorMeta& input, bool with_inverse) {
  const double count = Count(input.sizes);
  return BytesIfCopied(input) + BytesOf(input) +
         (with_inverse
              ? 8 * count + SortBytes(count, Count(Size(input.itemsize())))
              : 1.02 * BytesOf(input));
}

Bytes DistinctBytes(const FinishedCall& call) {
  const TensorMeta& input = call.tensor(0);
  // The sorted items stay, beside room for as many distinct ones and counts.
  const double counted = call.results.size() > 2 && call.get<bool>(3)
                             ? 2 * BytesOf(input) + 8 * Count(input.sizes)
                             : 0;
  return BeyondResults(
      call, std::max(UniqueBytes(input, call.get<bool>(2)), counted));
}

// A small set is compared with every element, and a larger one is sorted.
Bytes MembershipBytes(const FinishedCall& call) {
  const TensorMeta* elements = TensorAt(call, 0);
  const TensorMeta* set = TensorAt(call, 1);
  if (elements == nullptr || set == nullptr) return 0;
  const double count = Count(elements->sizes);
  if (Count(set->sizes) < 10 * std::pow(count, 0.145))
    return count * (Count(set->sizes) + 1);
  return std::max(UniqueBytes(*elements, true),
                  8 * count + UniqueBytes(*set, false));
}

// It sorts random keys.
Bytes PermutationBytes(const FinishedCall& call) {
  const double count = Count(call.results[0].sizes);
  return 16 * count + SortBytes(count, 8);
}

// With replacement it sums up normalized weights, and else it divides them by
// noise.
Bytes MultinomialBytes(const FinishedCall& call) {
  const TensorMeta& weights = call.tensor(0);
  const double length = SizeOf(weights, -1);
  if (call.get<bool>(2) && call.get<int64_t>(1) > 1)
    return 3 * BytesOf(weights);
  return BytesOf(weights) + BytesIfCopied(weights) +
         CounterBytes(call, Count(weights.sizes) / length, length);
}

// It draws with a mean of 0, and adds the means.
Bytes NormalBytes(const FinishedCall& call) {
  const bool has_means =
      TensorAt(call, 0) != nullptr && call.call.arguments.size() == 3;
  return has_means ? BytesOf(call.results[0]) : 0;
}

Bytes ComparisonBytes(const FinishedCall& call) {
  return Count(call.tensor(0).sizes);
}

FAUX_RULES(rules) {
  rules.Temporaries({"sum", "nansum", "mean", "prod"}, AccumulationBytes<1>);
  rules.Temporaries({"linalg_vector_norm", "norm"}, AccumulationBytes<2>);
  rules.Temporaries({"amax", "amin", "all", "any"}, SelectionBytes<0>);
  rules.Temporaries({"max", "min"}, SelectionBytes<16, true>);
  rules.Temporaries({"argmax", "argmin", "std", "var", "std_mean", "var_mean"},
                    SelectionBytes<16>);
  rules.Temporaries({"aminmax"}, SelectionBytes<8, true>);
  rules.Temporaries({"hash_tensor"}, SelectionBytes<8>);
  rules.Temporaries({"count_nonzero"}, CountBytes);
  rules.Temporaries({"cumsum", "cumprod", "_logcumsumexp"}, ScanBytes);
  rules.Temporaries({"_cummax_helper", "_cummin_helper", "kthvalue", "histc"},
                    ContiguousCopies<0>);
  rules.Temporaries({"sort"}, SortedBytes);
  rules.Temporaries({"topk"}, TopBytes);
  rules.Temporaries({"median", "nanmedian"}, MedianBytes);
  rules.Temporaries({"mode"}, ModeBytes);
  rules.Temporaries({"_unique", "_unique2"}, DistinctBytes);
  rules.Temporaries({"isin"}, MembershipBytes);
  rules.Temporaries({"normal"}, NormalBytes);
  rules.Temporaries({"equal"}, ComparisonBytes);
  rules.Temporaries({"randperm"}, PermutationBytes);
  rules.Temporaries({"multinomial"}, MultinomialBytes);
}

}  // namespace
}  // namespace faux::internal
