// Fourier transforms. MKL and cuFFT write each signal densely, so the result's
// strides record the order in which the kernel passed the dimensions.

#include <algorithm>
#include <cstddef>
#include <numeric>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/kernel_changes.h"

namespace faux::internal {
namespace {

// How many dimensions cuFFT transforms at once.
constexpr size_t kCufftMaxRank = 3;
// And MKL at all.
constexpr size_t kMklMaxRank = 7;

void CheckTransform(const TensorMeta& self, Dims dims, int64_t normalization) {
  for (const int64_t dim : dims) {
    FAUX_CHECK(dim >= 0 && dim < self.dim(), "dim ", dims,
               " is out of range for ", self.dim(), " dimensions");
  }
  WrapDims(dims, self.dim());
  FAUX_CHECK(!dims.empty(), "dim must not be empty");
  // MKL takes any other number for 2.
  FAUX_CHECK(!self.is_cuda() || (normalization >= 0 && normalization <= 2),
             "normalization must be 0, 1 or 2, not ", normalization);
  if (self.empty() && release::kFftTakesEmptyTensors) return;
  const DtypeSet half = self.is_cuda() ? kHalf | kComplexHalf : DtypeSet();
  if (!(kFullFloats | kComplex | half).has(self.dtype)) {
    (kFloat8.has(self.dtype) ? ThrowRuntimeError : release::kHalfFftError)(
        {"there is no FFT of ", DtypeName(self.dtype), " on ",
         self.device.type()});
  }
  FAUX_CHECK(!self.empty(), "cannot transform the empty tensor ", self);
}

// A transform to or from real numbers needs a signal, though not a batch.
TensorMeta WithoutElements(const TensorMeta& self, int64_t last, Sizes sizes,
                           Dtype dtype) {
  FAUX_CHECK(self.sizes[last] != 0, "dimension ", last, " of ", self,
             " has no points to transform");
  return Empty(sizes, self.options(dtype));
}

// Largest first. Like the kernels' sort of so few items, it keeps ties in
// order.
void SortByStride(const TensorMeta& tensor, int64_t* first, int64_t* last) {
  const auto outer = [&](int64_t a, int64_t b) {
    return tensor.strides[a] > tensor.strides[b];
  };
  for (int64_t* next = first; next != last; ++next) {
    std::rotate(std::upper_bound(first, next, *next, outer), next, next + 1);
  }
}

void CheckSignalLength(const TensorMeta& input, Size in, Size out) {
  const Size length = Max(in, out);
  FAUX_CHECK(in == out || Min(in, out) == length / 2 + 1, "a signal of ", in,
             " points cannot be transformed to ", out);
  if (c10::toRealValueType(input.dtype) != kHalf) return;
  FAUX_CHECK((length.value() & (length.value() - 1)) == 0,
             "in half precision, lengths must be powers of two, not ", length);
}

// One call of the library. The other dimensions form a batch, in stride order.
TensorMeta Execute(const TensorMeta& input, Sizes sizes, Dims dims,
                   Dtype dtype) {
  FAUX_CHECK(dims.size() <= kMklMaxRank, "cannot transform ", dims.size(),
             " dimensions at once");
  for (const int64_t dim : dims) {
    CheckSignalLength(input, input.sizes[dim], sizes[dim]);
  }
  const DimSet transformed = WrapDims(dims, input.dim());
  DimVector order(input.dim());
  std::iota(order.begin(), order.end(), 0);
  // The kernels' partition is not stable, which decides between equal strides.
  int64_t* batch_end =
      std::partition(order.begin(), order.end(),
                     [&](int64_t dim) { return !transformed[dim]; });
  SortByStride(input, order.begin(), batch_end);
  std::ranges::copy(dims, batch_end);

  TensorMeta output = Empty(sizes, input.options(dtype));
  Size stride = 1;
  for (int64_t i = input.dim() - 1; i >= 0; --i) {
    output.strides[order[i]] = stride;
    stride *= sizes[order[i]];
  }
  return output;
}

// Innermost dimensions first, and for cuFFT a few at a time.
TensorMeta ComplexPasses(TensorMeta signal, Dims dims) {
  DimVector left(dims);
  while (!left.empty()) {
    SortByStride(signal, left.begin(), left.end());
    const size_t kept = signal.is_cuda()
                            ? left.size() - std::min(left.size(), kCufftMaxRank)
                            : 0;
    signal =
        Execute(signal, signal.sizes, Dims(left).slice(kept), signal.dtype);
    left.resize(kept);
  }
  return signal;
}

// Whether a transform to or from real numbers is one call of cuFFT.
bool IsOneCufftCall(Dims dims) {
  return dims.size() <= kCufftMaxRank &&
         (dims.size() < 2 || dims[0] != 0 || dims[1] != 1);
}

Dims AllButLast(Dims dims) { return dims.slice(0, dims.size() - 1); }

// The schema lets these dimensions be symbolic.
TensorMeta ComplexToComplex(const TensorMeta& self, Sizes dims,
                            int64_t normalization) {
  DimVector dim;
  for (const Size each : dims) dim.push_back(each.value());
  FAUX_CHECK(self.is_complex(), "self must be complex, not ",
             DtypeName(self.dtype));
  if (dim.empty()) return EmptyLike(self);
  CheckTransform(self, dim, normalization);
  if (self.empty()) return Empty(self.sizes, self.options());
  return ComplexPasses(self, dim);
}

// cuFFT needs real input to be aligned as if it were complex.
TensorMeta AlignedForCufft(const TensorMeta& self, int64_t last) {
  if (self.offset % 2 == 0) return self;
  TensorMeta copy = Empty(self.sizes, self.options());
  Size stride = self.sizes[last];
  for (int64_t dim = self.dim() - 1; dim >= 0; --dim) {
    copy.strides[dim] = dim == last ? 1 : stride;
    if (dim != last) stride *= self.sizes[dim];
  }
  return copy;
}

TensorMeta RealToComplex(const TensorMeta& self, Dims dim,
                         int64_t normalization, bool onesided) {
  FAUX_CHECK_WITH(release::kRealFftError, self.is_floating(),
                  "self must be floating, not ", DtypeName(self.dtype));

  CheckTransform(self, dim, normalization);
  const Dtype dtype = c10::toComplexType(self.dtype);
  const int64_t last = dim.back();
  SizeVector half = self.sizes;
  half[last] = half[last] / 2 + 1;
  const Sizes sizes = onesided ? half : self.sizes;
  if (self.empty()) return WithoutElements(self, last, sizes, dtype);
  if (!self.is_cuda()) {
    DimVector sorted(dim);
    SortByStride(self, sorted.begin(), sorted.end() - 1);
    return Execute(self, sizes, sorted, dtype);
  }
  const TensorMeta input = AlignedForCufft(self, last);
  if (IsOneCufftCall(dim)) return Execute(input, sizes, dim, dtype);
  TensorMeta spectrum =
      ComplexPasses(Execute(input, half, last, dtype), AllButLast(dim));
  return sizes.equals(half) ? spectrum : Empty(sizes, spectrum.options());
}

TensorMeta ComplexToReal(const TensorMeta& self, Dims dim,
                         int64_t normalization, Size last_dim_size) {
  FAUX_CHECK(self.is_complex(), "self must be complex, not ",
             DtypeName(self.dtype));
  CheckTransform(self, dim, normalization);
  const Dtype dtype = c10::toRealValueType(self.dtype);
  SizeVector sizes = self.sizes;
  sizes[dim.back()] = last_dim_size;
  if (self.empty()) return WithoutElements(self, dim.back(), sizes, dtype);
  if (self.is_cuda() && IsOneCufftCall(dim)) {
    // cuFFT overwrites its input, so it gets a copy.
    return Execute(Empty(self.sizes, self.options()), sizes, dim, dtype);
  }
  return Execute(ComplexPasses(self, AllButLast(dim)), sizes, dim.back(),
                 dtype);
}

// The out= forms copy from a new result on the CPU, and scale it on CUDA.
TensorMeta WriteTransform(const TensorMeta& out, const TensorMeta& result) {
  if (!result.is_cuda()) {
    return WriteOut(out, result,
                    {.out_dtype = OutDtype::kAny,
                     .out_strides = OutStrides::kContiguous,
                     .overlap = Overlap::kWithItself});
  }
  const TensorMeta scale = Empty({}, {kDouble, c10::kCPU});
  return WriteOut(out, Elementwise({&result, &scale}, result.dtype),
                  kIteratorTraits);
}

TensorMeta ComplexToComplexOut(const TensorMeta& self, Sizes dim,
                               int64_t normalization, Unused /*forward*/,
                               const TensorMeta& out) {
  return WriteTransform(out, ComplexToComplex(self, dim, normalization));
}

TensorMeta RealToComplexOut(const TensorMeta& self, Dims dim,
                            int64_t normalization, bool onesided,
                            const TensorMeta& out) {
  const TensorMeta half =
      RealToComplex(self, dim, normalization, /*onesided=*/true);
  if (onesided) return WriteTransform(out, half);
  // The other half is mirrored in `out` itself.
  TensorMeta written = WriteOut(
      out, Empty(self.sizes, half.options()),
      {.out_dtype = self.is_cuda() ? OutDtype::kCastable : OutDtype::kAny});
  if (self.sizes[dim.back()] > 2) {
    CheckKernelDtype(out, {kComplex, kComplex | kComplexHalf});
  }
  return written;
}

TensorMeta ComplexToRealOut(const TensorMeta& self, Dims dim,
                            int64_t normalization, Size last_dim_size,
                            const TensorMeta& out) {
  return WriteTransform(out,
                        ComplexToReal(self, dim, normalization, last_dim_size));
}

FAUX_RULES(rules) {
  rules.Add("_fft_c2c", ComplexToComplex);
  rules.Add("_fft_c2c.out", ComplexToComplexOut);
  rules.Add("_fft_r2c", RealToComplex);
  rules.Add("_fft_r2c.out", RealToComplexOut);
  rules.Add("_fft_c2r", ComplexToReal);
  rules.Add("_fft_c2r.out", ComplexToRealOut);
  rules.Replace({"stft.center"}, Substitute::kStft);
  rules.Replace({"istft"}, Substitute::kIstft);
}

}  // namespace
}  // namespace faux::internal
