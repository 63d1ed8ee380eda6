// Tensors that are uninitialized or hold constants. Most factories are
// composites of these.

#include "meta_kernels/rules/factories.h"

#include <utility>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"

namespace faux::internal {
namespace {

constexpr DtypeSet kFillable =
    kNumbers | kBool | kComplexHalf | kWideUnsigned | kFloat8;

TensorMeta EmptyFactory(Sizes size, const FactoryOptions& options,
                        std::optional<MemoryFormat> memory_format) {
  return PinIfAsked(Empty(size, options.OrDefault(),
                          memory_format.value_or(MemoryFormat::Contiguous)),
                    options);
}

TensorMeta EmptyStridedFactory(Sizes size, Sizes stride,
                               const FactoryOptions& options) {
  return PinIfAsked(EmptyStrided(size, stride, options.OrDefault()), options);
}

TensorMeta EmptyLikeFactory(const TensorMeta& self,
                            const FactoryOptions& options,
                            std::optional<MemoryFormat> memory_format) {
  return PinIfAsked(EmptyLike(self, options.Or(self.options()),
                              memory_format.value_or(MemoryFormat::Preserve)),
                    options);
}

TensorMeta FillWithTensor(const TensorMeta& self, const TensorMeta& value) {
  CheckRank("value", value, 0);
  if (value.device != self.device) return Fill(self, 0);
  CheckNoInternalOverlap(self);
  return self;
}

TensorMeta Zero(const TensorMeta& self) { return self; }

TensorMeta ScalarTensor(const Scalar& s, const FactoryOptions& options) {
  const TensorMeta result = Fill(Empty({}, options.OrDefault()), s);
  // The CPU kernel takes a short cut that ignores pin_memory.
  return result.is_cuda() ? PinIfAsked(result, options) : result;
}

TensorMeta ZeroTensor(Sizes size, const FactoryOptions& options) {
  TensorMeta result = Empty(size, options.OrDefault());
  result.zero = true;
  return result;
}

// Whether the file can be mapped is for the real run to find out.
TensorMeta FromFile(Unused /*filename*/, Unused /*shared*/,
                    std::optional<Size> size, const FactoryOptions& options) {
  FAUX_CHECK_IMPLEMENTED(options.OrDefault().device.is_cpu(),
                         "a file can only be mapped on the CPU");
  FAUX_CHECK(!options.pin_memory, "a mapped file cannot be pinned");
  return Empty({size.value_or(0)}, options.OrDefault());
}

TensorMeta EyeOut(Size n, Size m, const TensorMeta& out) {
  TensorMeta result = Resized(out, {n, m});
  if (!out.is_cuda()) CheckKernelDtype(out, kNumbers | kBool | kFloat8);
  return result;
}

TensorMeta SquareEyeOut(Size n, const TensorMeta& out) {
  return EyeOut(n, n, out);
}

// The number of elements on and below a diagonal.
Size LowerTriangleSize(Size rows, Size columns, Size offset) {
  const Size diagonal = Min(Max(offset, -rows), columns);
  const auto triangle = [](Size side) {
    const Size length = Max(side, 0);
    return length * (length + 1) / 2;
  };
  // The triangle down to the last row, less what lies outside the matrix.
  return triangle(rows + diagonal) - triangle(diagonal) -
         triangle(rows + diagonal - columns);
}

template <bool kUpper>
TensorMeta TriangleIndices(Size row, Size col, Size offset,
                           const FactoryOptions& options) {
  FAUX_CHECK(row >= 0 && col >= 0, "row ", row, " and col ", col,
             " must not be negative");
  const Size count = kUpper ? LowerTriangleSize(col, row, -offset)
                            : LowerTriangleSize(row, col, offset);
  TensorMeta result = Empty({2, count}, options.Or({kLong, c10::kCPU}));
  if (!result.is_cuda() || count > 0) CheckKernelDtype(result, kInt | kLong);
  return PinIfAsked(std::move(result), options);
}

FAUX_RULES(rules) {
  rules.Add("empty.memory_format", EmptyFactory);
  rules.Add("empty_strided", EmptyStridedFactory);
  rules.Add("empty_like", EmptyLikeFactory);
  rules.Add("fill_.Scalar", Fill);
  rules.Add("fill_.Tensor", FillWithTensor,
            {.devices = Devices::kCheckedByRule});
  rules.Add("zero_", Zero);
  rules.Add("scalar_tensor", ScalarTensor);
  rules.Add("_efficientzerotensor", ZeroTensor);
  rules.Add("from_file", FromFile);
  rules.Add("eye.out", SquareEyeOut);
  rules.Add("eye.m_out", EyeOut);
  rules.Add("tril_indices", TriangleIndices<false>);
  rules.Add("triu_indices", TriangleIndices<true>);

  rules.Describe({"empty", "empty_like", "empty_strided", "empty_permuted",
                  "empty_quantized", "new_empty", "new_empty_strided",
                  "_empty_affine_quantized",
                  "_empty_per_channel_affine_quantized", "from_file"},
                 {.values = ValueEffect::kLeavesUninitialized});
  rules.Describe({"fill_", "zero_"},
                 {.values = ValueEffect::kOverwrites, .flops = NoFlops});
  rules.Describe({"fill", "zero", "scalar_tensor"}, {.flops = NoFlops});
  rules.Replace(
      {"full", "new_full", "new_ones", "new_zeros", "normal.float_float",
       "ones", "rand", "rand.generator", "randint", "randint.generator",
       "randint.low", "randint.low_generator", "randn", "randn.generator"},
      Substitute::kFactory);
  rules.Replace({"eye", "eye.m"}, Substitute::kEye);
  rules.Replace({"randperm", "randperm.generator"}, Substitute::kRandperm);
}

}  // namespace

TensorMeta PinIfAsked(TensorMeta tensor, const FactoryOptions& options) {
  FAUX_CHECK(!options.pin_memory || tensor.device.is_cpu(),
             "only CPU tensors can be pinned, not ", tensor.device);
  tensor.storage.pinned = options.pin_memory;
  return tensor;
}

TensorMeta Fill(const TensorMeta& self, const Scalar& value) {
  CheckKernelDtype(self, kFillable);
  // The CPU lets a single narrow float overflow to infinity.
  const bool saturates = !self.is_cuda() &&
                         (kHalfFloats | kFloat8).has(self.dtype) &&
                         self.numel() == 1;
  CheckScalarFits("value", value, saturates ? kDouble : self.dtype);
  return self;
}

Scalar AnyValueOf(const char* name, const TensorMeta& tensor) {
  CheckRank(name, tensor, 0);
  return tensor.is_complex() ? Scalar(c10::complex<double>()) : Scalar(0);
}

}  // namespace faux::internal
