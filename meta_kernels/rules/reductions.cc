// Reductions that accumulate: sums, products, means and truth values.

#include "meta_kernels/rules/reductions.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/kernel_changes.h"

namespace faux::internal {
namespace {

constexpr DtypeSet kNumbersAndBool = kNumbers | kBool;
constexpr KernelDtypes kAccumulable = {kNumbersAndBool,
                                       kNumbersAndBool | kComplexHalf};

// No kernel runs on an empty input, so any dtype will do for it.
TensorMeta Accumulate(const TensorMeta& self, OptionalDims dim, bool keepdim,
                      Dtype dtype, KernelDtypes dtypes) {
  TensorMeta result = Reduced(self, dim, keepdim, dtype);
  if (!self.empty()) CheckKernelDtype(result, dtypes);
  return result;
}

// Whether the elements that make up one result are evenly spaced in memory.
bool ReducesOneRun(const TensorMeta& self, OptionalDims dims) {
  const TensorMeta kept = Reduced(self, dims, true, self.dtype);
  c10::SmallVector<std::pair<Size, Size>> steps;
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    if (kept.sizes[dim] != self.sizes[dim]) {
      steps.emplace_back(self.strides[dim], self.sizes[dim]);
    }
  }
  std::sort(steps.begin(), steps.end());
  const auto has_gap = [](const auto& inner, const auto& outer) {
    return inner.first * inner.second != outer.first;
  };
  return std::adjacent_find(steps.begin(), steps.end(), has_gap) == steps.end();
}

TensorMeta Mean(const TensorMeta& self, OptionalDims dim, bool keepdim,
                OptionalDtype dtype) {
  const Dtype chosen = dtype.value_or(self.dtype);
  CheckInexact("the dtype of a mean", chosen);
  TensorMeta result = Reduced(self, dim, keepdim, chosen);
  // The CPU divides the sum even if there is nothing to add up.
  if (!self.is_cuda() || !self.empty()) CheckKernelDtype(result, kNumbers);
  return result;
}

TensorMeta MeanOut(const TensorMeta& self, OptionalDims dim, bool keepdim,
                   OptionalDtype dtype, const TensorMeta& out) {
  Mean(self, dim, keepdim, dtype);
  // The CPU divides a sum in place, while CUDA also averages integers.
  const Dtype chosen = dtype.value_or(out.dtype);
  if (self.empty()) {
    CheckScalarFits("the mean of no elements",
                    std::numeric_limits<double>::quiet_NaN(), chosen);
  }
  if (!self.is_cuda()) CheckInexact("out", chosen, ThrowRuntimeError);
  return WriteOut(out, self.is_cuda()
                           ? Accumulate(self, dim, keepdim, chosen, kNumbers)
                           : Mean(self, dim, keepdim, chosen));
}

TensorMeta NansumKernel(const TensorMeta& self, OptionalDims dim, bool keepdim,
                        OptionalDtype dtype) {
  FAUX_CHECK_WITH(release::kDtypeError, self.is_cuda() || !self.is_complex(),
                  "self must be real on the CPU, not ", DtypeName(self.dtype));
  if (IsIntegralOrBool(self.dtype)) return Sum(self, dim, keepdim, dtype);
  const Dtype chosen = AccumulatedDtype(self, dtype);
  FAUX_CHECK(!self.is_complex() || kFloating.has(c10::toRealValueType(chosen)),
             "a complex self cannot be summed as ", DtypeName(chosen));
  return Accumulate(self, dim, keepdim, chosen,
                    {kFloating, kFloating | kComplex | kComplexHalf});
}

// Without NaNs to leave out, it is a sum.
bool SumsIntegers(const TensorMeta& self, OptionalDtype dtype) {
  return release::kNansumTakesIntegerDtype && !self.is_complex() && dtype &&
         IsIntegralOrBool(*dtype);
}

TensorMeta Nansum(const TensorMeta& self, OptionalDims dim, bool keepdim,
                  OptionalDtype dtype) {
  return (SumsIntegers(self, dtype) ? Sum : NansumKernel)(self, dim, keepdim,
                                                          dtype);
}

TensorMeta NansumOut(const TensorMeta& self, OptionalDims dim, bool keepdim,
                     OptionalDtype dtype, const TensorMeta& out) {
  return WriteOut(out, dtype ? Nansum(self, dim, keepdim, dtype)
                             : NansumKernel(self, dim, keepdim, out.dtype));
}

TensorMeta Prod(const TensorMeta& self, OptionalDims dim, bool keepdim,
                OptionalDtype dtype) {
  return Accumulate(self, dim, keepdim, AccumulatedDtype(self, dtype),
                    kAccumulable);
}

TensorMeta ProdOverDim(const TensorMeta& self, int64_t dim, bool keepdim,
                       OptionalDtype dtype) {
  return Prod(self, dim, keepdim, dtype);
}

// Without a dtype, these accumulate in that of `out`.
template <typename Dim, auto kRule>
TensorMeta AccumulateOut(const TensorMeta& self, Dim dim, bool keepdim,
                         OptionalDtype dtype, const TensorMeta& out) {
  return WriteOut(out, kRule(self, dim, keepdim, dtype.value_or(out.dtype)));
}

template <auto kRule>
TensorMeta AccumulateAll(const TensorMeta& self, OptionalDtype dtype) {
  return kRule(self, std::nullopt, false, dtype);
}

TensorMeta TruthOverDims(const TensorMeta& self, OptionalDims dim,
                         bool keepdim) {
  const Dtype dtype = self.dtype == kByte ? kByte : kBool;
  if (self.is_cuda() && self.numel() > 1) {
    CheckKernelDtype(self, kNumbersAndBool);
  }
  // Here an empty list reduces nothing.
  if (dim && dim->empty()) return Empty(self.sizes, self.options(dtype));
  return Reduced(self, dim, keepdim, dtype);
}

TensorMeta TruthOverDim(const TensorMeta& self, int64_t dim, bool keepdim) {
  return TruthOverDims(self, dim, keepdim);
}

TensorMeta Truth(const TensorMeta& self) {
  return TruthOverDims(self, std::nullopt, false);
}

template <typename Dim>
TensorMeta TruthOverDimsOut(const TensorMeta& self, Dim dim, bool keepdim,
                            const TensorMeta& out) {
  FAUX_CHECK(out.dtype == kBool || out.dtype == kByte,
             "out must be bool or uint8, not ", DtypeName(out.dtype));
  return WriteOut(out, TruthOverDims(self, dim, keepdim),
                  {.out_dtype = OutDtype::kAny});
}

TensorMeta TruthOut(const TensorMeta& self, const TensorMeta& out) {
  return TruthOverDimsOut(self, std::nullopt, false, out);
}

TensorMeta CountNonzero(const TensorMeta& self, Dims dim) {
  CheckKernelDtype(self,
                   kNumbersAndBool | kComplexHalf |
                       (self.is_cuda() || !dim.empty() ? kWideUnsigned | kFloat8
                                                       : DtypeSet()));
  return Reduced(self, dim, false, kLong);
}

TensorMeta Hash(const TensorMeta& self, Dims dim, bool keepdim, int64_t mode) {
  CheckReducesSomething(self, dim);
  TensorMeta result = Reduced(self, dim, keepdim, c10::kUInt64);
  FAUX_CHECK(mode == 0, "mode must be 0, not ", mode);
  if (!self.empty()) CheckKernelDtype(self, kReal | kBool);
  return result;
}

TensorMeta Trace(const TensorMeta& self) {
  if (!self.is_cuda()) {
    CheckKernelDtype(self, (kNumbers - kHalfFloats) | release::kForTrace);
  }
  CheckRank("self", self, 2);
  return Sum(self, std::nullopt, false);
}

bool Equal(const TensorMeta& self, const TensorMeta& other) {
  if (self.sizes != other.sizes) return false;
  if (self.empty()) {
    CheckKernelDtype(self,
                     {/*cpu=*/kAnyDtype - kComplexHalf, /*cuda=*/kAnyDtype});
    return true;
  }
  ThrowDataDependent({"tensors of equal sizes can differ only in values"});
}

FAUX_RULES(rules) {
  rules.Add("sum", AccumulateAll<Sum>);
  rules.Add("sum.dim_IntList", Sum);
  rules.Add("sum.IntList_out", AccumulateOut<OptionalDims, Sum>);
  rules.Add("nansum", Nansum);
  rules.Add("nansum.out", NansumOut);
  rules.Add("prod", AccumulateAll<Prod>);
  rules.Add("prod.dim_int", ProdOverDim);
  rules.Add("prod.int_out", AccumulateOut<int64_t, Prod>);
  rules.Add("mean", AccumulateAll<Mean>);
  rules.Add("mean.dim", Mean);
  rules.Add("mean.out", MeanOut);
  rules.Add({"all", "any"}, Truth);
  rules.Add({"all.dim", "any.dim"}, TruthOverDim);
  rules.Add({"all.dims", "any.dims"}, TruthOverDims);
  rules.Add({"all.all_out", "any.all_out"}, TruthOut);
  rules.Add({"all.out", "any.out"}, TruthOverDimsOut<int64_t>);
  rules.Add({"all.dims_out", "any.dims_out"}, TruthOverDimsOut<OptionalDims>);
  rules.Add("count_nonzero.dim_IntList", CountNonzero);
  rules.Add("hash_tensor", Hash);
  rules.Add("trace", Trace);
  rules.Add("equal", Equal);

  rules.Replace({"logsumexp"}, Substitute::kLogsumexp);
}

}  // namespace

[[gnu::flatten]] TensorMeta Reduced(const TensorMeta& self, OptionalDims dims,
                                    bool keepdim, Dtype dtype) {
  // A dimension out of range counts before one that is repeated.
  for (const int64_t dim : dims.value_or(Dims())) WrapDim(dim, self.dim());
  DimSet reduced = WrapDims(dims.value_or(Dims()), self.dim());
  if (reduced.none()) reduced.set();
  SizeVector sizes;
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    if (!reduced[dim]) {
      sizes.push_back(self.sizes[dim]);
    } else if (keepdim) {
      sizes.push_back(1);
    }
  }
  return Empty(sizes, self.options(dtype));
}

void CheckReducesSomething(const TensorMeta& self, OptionalDims dims) {
  if (!self.empty()) return;
  FAUX_CHECK(dims && !dims->empty(), "self has sizes ", Sizes(self.sizes),
             " and no elements, so dim must be given");
  for (const int64_t dim : *dims) {
    FAUX_CHECK_INDEX(self.size(dim) != 0, "cannot reduce dimension ", dim,
                     ", whose size is 0");
  }
}

TensorMeta Sum(const TensorMeta& self, OptionalDims dim, bool keepdim,
               OptionalDtype dtype) {
  const Dtype chosen = AccumulatedDtype(self, dtype);
  // The CPU has no float8 kernel, but adds several runs up in float32.
  const bool widened = kFloat8.has(chosen) && !self.is_cuda() &&
                       !ReducesOneRun(ToDtype(self, chosen), dim);
  return Accumulate(self, dim, keepdim, chosen,
                    widened ? KernelDtypes(kFloat8) : kAccumulable);
}

}  // namespace faux::internal
