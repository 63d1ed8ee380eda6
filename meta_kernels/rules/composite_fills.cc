// The calls of composites that make a tensor, and then fill it or a part of it.

#include <optional>

#include "meta_kernels/core/inner_calls.h"
#include "meta_kernels/core/rule.h"

namespace faux::internal {

namespace {

using Format = std::optional<MemoryFormat>;

// LibTorch spells the options of this call otherwise, and its error shows that.
TensorMeta OrDecline(const InnerCalls& inner,
                     c10::function_ref<TensorMeta()> call) {
  try {
    return call();
  } catch (const c10::Error&) {
    inner.DeclineUnless(false);
    throw;
  }
}

TensorMeta NewLike(const InnerCalls& inner, const TensorMeta& self,
                   const FactoryOptions& options, Format format) {
  return OrDecline(inner, [&] {
    return inner.Call<"empty_like">(self, options.dtype, std::nullopt,
                                    options.device, options.pin_memory, format);
  });
}

TensorMeta New(const InnerCalls& inner, Sizes sizes,
               const FactoryOptions& asked, Options otherwise) {
  const Options options = asked.Or(otherwise);
  return OrDecline(inner, [&] {
    return inner.Call<"empty.memory_format">(sizes, options.dtype, std::nullopt,
                                             options.device, asked.pin_memory,
                                             std::nullopt);
  });
}

TensorMeta Filled(const InnerCalls& inner, const TensorMeta& tensor,
                  const Scalar& value) {
  return inner.Call<"fill_.Scalar">(tensor, value);
}

TensorMeta FullLike(const InnerCalls& inner, const TensorMeta& self,
                    const Scalar& value, const FactoryOptions& options,
                    Format format) {
  return Filled(inner, NewLike(inner, self, options, format), value);
}

TensorMeta OnesLike(const InnerCalls& inner, const TensorMeta& self,
                    const FactoryOptions& options, Format format) {
  return FullLike(inner, self, 1.0, options, format);
}

TensorMeta ZerosLike(const InnerCalls& inner, const TensorMeta& self,
                     const FactoryOptions& options, Format format) {
  return inner.Call<"zero_">(NewLike(inner, self, options, format));
}

TensorMeta RandLike(const InnerCalls& inner, const TensorMeta& self,
                    const FactoryOptions& options, Format format) {
  return inner.Call<"uniform_">(NewLike(inner, self, options, format), 0.0, 1.0,
                                std::nullopt);
}

TensorMeta RandnLike(const InnerCalls& inner, const TensorMeta& self,
                     const FactoryOptions& options, Format format) {
  return inner.Call<"normal_">(NewLike(inner, self, options, format), 0.0, 1.0,
                               std::nullopt);
}

TensorMeta NewEmpty(const InnerCalls& inner, const TensorMeta& self,
                    Sizes sizes, const FactoryOptions& options) {
  return New(inner, sizes, options, self.options());
}

TensorMeta NewFull(const InnerCalls& inner, const TensorMeta& self, Sizes sizes,
                   const Scalar& value, const FactoryOptions& options) {
  return Filled(inner, NewEmpty(inner, self, sizes, options), value);
}

TensorMeta NewOnes(const InnerCalls& inner, const TensorMeta& self, Sizes sizes,
                   const FactoryOptions& options) {
  return NewFull(inner, self, sizes, 1.0, options);
}

TensorMeta NewZeros(const InnerCalls& inner, const TensorMeta& self,
                    Sizes sizes, const FactoryOptions& options) {
  return inner.Call<"zero_">(NewEmpty(inner, self, sizes, options));
}

TensorMeta Zeros(const InnerCalls& inner, Sizes sizes,
                 const FactoryOptions& options) {
  return inner.Call<"zero_">(New(inner, sizes, options, options.OrDefault()));
}

TensorMeta Full(const InnerCalls& inner, Sizes sizes, const Scalar& value,
                const FactoryOptions& options) {
  inner.DeclineUnless(options.dtype || !value.isComplex());
  const Dtype dtype = value.isFloatingPoint() ? DefaultDtype() : value.type();
  return Filled(inner, New(inner, sizes, options, {dtype, c10::kCPU}), value);
}

TensorMeta FillScalar(const InnerCalls& inner, const TensorMeta& self,
                      const Scalar& value) {
  return FullLike(inner, self, value, {}, std::nullopt);
}

TensorMeta NanToNum(const InnerCalls& inner, const TensorMeta& self,
                    std::optional<double> nan, std::optional<double> posinf,
                    std::optional<double> neginf) {
  return inner.Call<"nan_to_num.out">(self, nan, posinf, neginf,
                                      NewLike(inner, self, {}, std::nullopt));
}

template <OperatorLiteral kFill, typename Source>
TensorMeta WhereMask(const InnerCalls& inner, const TensorMeta& self,
                     const TensorMeta& mask, const Source& source) {
  inner.Expect([&] { return ExpandsTo(mask.sizes, self.sizes); });
  const TensorMeta copy = inner.Call<"clone">(self, MemoryFormat::Contiguous);
  return inner.Call<kFill>(copy, mask, source);
}

TensorMeta MaskedScatter(const InnerCalls& inner, const TensorMeta& self,
                         const TensorMeta& mask, const TensorMeta& source) {
  inner.Expect([&] { return ExpandsTo(mask.sizes, self.sizes); });
  const bool fits =
      inner.Holds([&] { return Sizes(mask.sizes).equals(self.sizes); });
  return WhereMask<"masked_scatter_">(
      inner, self,
      fits ? mask : inner.Call<"expand">(mask, self.sizes, /*implicit=*/false),
      source);
}

TensorMeta IndexPut(const InnerCalls& inner, const TensorMeta& self,
                    TensorList indices, const TensorMeta& values,
                    bool accumulate) {
  inner.Call<"_index_put_impl_">(self, indices, values, accumulate,
                                 /*unsafe=*/false);
  return Itself(self);
}

FAUX_RULES(rules) {
  rules.Decompose("full_like", FullLike);
  rules.Decompose("ones_like", OnesLike);
  rules.Decompose("zeros_like", ZerosLike);
  rules.Decompose("rand_like", RandLike);
  rules.Decompose("randn_like", RandnLike);
  rules.Decompose("new_empty", NewEmpty);
  rules.Decompose("new_full", NewFull);
  rules.Decompose("new_ones", NewOnes);
  rules.Decompose("new_zeros", NewZeros);
  rules.Decompose("zeros", Zeros);
  rules.Decompose("full", Full);
  rules.Decompose("fill.Scalar", FillScalar);
  rules.Decompose("nan_to_num", NanToNum);
  rules.Decompose("masked_fill.Scalar",
                  WhereMask<"masked_fill_.Scalar", Scalar>);
  rules.Decompose("masked_fill.Tensor",
                  WhereMask<"masked_fill_.Tensor", TensorMeta>);
  rules.Decompose("masked_scatter", MaskedScatter);
  rules.Decompose("index_put_", IndexPut);
}

}  // namespace

}  // namespace faux::internal
