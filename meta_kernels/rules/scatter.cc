// Indexing along one dimension: gather, scatter and the index_* operators.

#include <algorithm>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/indexing.h"

namespace faux::internal {
namespace {

int64_t RankOrOne(const TensorMeta& tensor) {
  return std::max<int64_t>(tensor.dim(), 1);
}

// The index may be larger than `tensor` along `free_dim` only.
void CheckIndexWithin(const TensorMeta& index, const char* name,
                      const TensorMeta& tensor, int64_t free_dim) {
  FAUX_CHECK(RankOrOne(index) == RankOrOne(tensor), "index has ", index.dim(),
             " dimensions but ", name, " has ", tensor.dim());
  for (int64_t dim = 0; dim < RankOrOne(index); ++dim) {
    FAUX_CHECK(
        dim == free_dim || SizeOrOne(index, dim) <= SizeOrOne(tensor, dim),
        "index with sizes ", Sizes(index.sizes), " exceeds ", name,
        " with sizes ", Sizes(tensor.sizes), " in dimension ", dim);
  }
}

void CheckElementIndex(const TensorMeta& self, int64_t dim,
                       const TensorMeta& index) {
  dim = WrapDim(dim, self.dim());
  if (index.empty()) return;
  CheckIndexDtype("index", index);
  CheckIndexWithin(index, "self", self, dim);
  CheckKernelDtype(self, kIndexable);
  FAUX_CHECK(!self.empty(), "no index is valid for an empty tensor");
}

TensorMeta Gather(const TensorMeta& self, int64_t dim,
                  const TensorMeta& index) {
  CheckElementIndex(self, dim, index);
  return Empty(index.sizes, self.options());
}

TensorMeta Scatter(const TensorMeta& self, int64_t dim, const TensorMeta& index,
                   const TensorMeta& src) {
  CheckSameDtype("src", src, "self", self);
  CheckElementIndex(self, dim, index);
  if (!index.empty()) {
    // The kernel reads src's sizes before it compares ranks.
    for (int64_t i = 0; i < index.dim(); ++i) {
      if (index.sizes[i] > SizeOrOne(src, i)) break;
    }
    CheckIndexWithin(index, "src", src, /*free_dim=*/-1);
  }
  return Empty(self.sizes, self.options());
}

TensorMeta ScatterValue(const TensorMeta& self, int64_t dim,
                        const TensorMeta& index, const Scalar& value) {
  CheckElementIndex(self, dim, index);
  if (!index.empty()) CheckScalarFits("value", value, self.dtype);
  return Empty(self.sizes, self.options());
}

template <auto kScatter, typename Source>
TensorMeta AddOrMultiply(const TensorMeta& self, int64_t dim,
                         const TensorMeta& index, const Source& source,
                         std::string_view reduce) {
  FAUX_CHECK(reduce == "add" || reduce == "multiply",
             "reduce must be add or multiply, not ", reduce);
  TensorMeta result = kScatter(self, dim, index, source);
  if (!index.empty()) CheckKernelDtype(self, {kIndexable, kIndexable});
  return result;
}

KernelDtypes ScatterReduceDtypes(std::string_view reduce) {
  if (reduce == "sum") return kIndexable;
  if (reduce == "prod") return {kIndexable, kReal};
  if (reduce == "mean") return {kNumbers, kReal};
  FAUX_CHECK(reduce == "amax" || reduce == "amin" || reduce == "max" ||
                 reduce == "min",
             "reduce must be sum, prod, mean, amax or amin, not ", reduce);
  return {kReal | kBool, kReal};
}

TensorMeta ScatterReduce(const TensorMeta& self, int64_t dim,
                         const TensorMeta& index, const TensorMeta& src,
                         std::string_view reduce) {
  TensorMeta result = Scatter(self, dim, index, src);
  const KernelDtypes dtypes = ScatterReduceDtypes(reduce);
  // A mean divides even if nothing was scattered.
  if (!index.empty() || reduce == "mean") CheckKernelDtype(self, dtypes);
  return result;
}

void CheckIndexIsVector(const TensorMeta& index) {
  FAUX_CHECK_INDEX(index.dim() <= 1, "index must be a vector, but has sizes ",
                   Sizes(index.sizes));
}

SizeVector SliceSizes(const TensorMeta& tensor, int64_t dim) {
  SizeVector sizes = tensor.sizes;
  if (dim < tensor.dim()) sizes.erase(sizes.begin() + dim);
  return sizes;
}

void CheckSameSlices(const TensorMeta& self, int64_t dim,
                     const TensorMeta& source) {
  FAUX_CHECK(SliceSizes(self, dim) == SliceSizes(source, dim),
             "source with sizes ", Sizes(source.sizes), " must match self's ",
             Sizes(self.sizes), " outside dimension ", dim);
}

TensorMeta IndexCopy(const TensorMeta& self, int64_t dim,
                     const TensorMeta& index, const TensorMeta& source) {
  dim = WrapDim(dim, self.dim());
  CheckIndexIsVector(index);
  FAUX_CHECK_INDEX(
      source.dim() == self.dim() || source.dim() == 0 || self.dim() == 0,
      "source has ", source.dim(), " dimensions but self has ", self.dim());
  CheckDtype("index", index, kLong);
  CheckSameDtype("source", source, "self", self);
  CheckSameSlices(self, dim, source);
  FAUX_CHECK_INDEX(index.numel() == SizeOrOne(source, dim), "index has ",
                   index.numel(), " elements but source has ",
                   SizeOrOne(source, dim), " slices");
  CheckKernelDtype(
      self, {kIndexable | kComplexHalf, kIndexable | kComplexHalf | kFloat8});
  return Empty(self.sizes, self.options());
}

// For index_add and index_reduce.
void CheckAccumulation(const TensorMeta& self, int64_t dim,
                       const TensorMeta& index, const TensorMeta& source) {
  dim = WrapDim(dim, self.dim());
  CheckIndexIsVector(index);
  CheckIndexDtype("index", index);
  CheckSameDtype("source", source, "self", self);
  FAUX_CHECK(dim < RankOrOne(source), "source with sizes ", Sizes(source.sizes),
             " has no dimension ", dim);
  FAUX_CHECK(index.numel() == SizeOrOne(source, dim), "index has ",
             index.numel(), " elements but source has ", source.size(dim),
             " slices");
  FAUX_CHECK(source.dim() == self.dim(), "source has ", source.dim(),
             " dimensions but self has ", self.dim());
  CheckSameSlices(self, dim, source);
}

TensorMeta IndexAdd(const TensorMeta& self, int64_t dim,
                    const TensorMeta& index, const TensorMeta& source,
                    const Scalar& alpha) {
  CheckAccumulation(self, dim, index, source);
  if (!source.empty() || (self.dim() <= 1 && !self.is_cuda())) {
    CheckKernelDtype(self, kIndexable | kComplexHalf);
    CheckScalarFits("alpha", alpha, self.dtype);
  }
  return Empty(self.sizes, self.options());
}

TensorMeta IndexReduce(const TensorMeta& self, int64_t dim,
                       const TensorMeta& index, const TensorMeta& source,
                       std::string_view reduce) {
  FAUX_CHECK(reduce == "prod" || reduce == "mean" || reduce == "amax" ||
                 reduce == "amin",
             "reduce must be prod, mean, amax or amin, not ", reduce);
  CheckAccumulation(self, dim, index, source);
  // The CPU hands whole slices to a pointwise kernel.
  if (self.is_cuda() ? !source.empty() : self.dim() <= 1) {
    CheckKernelDtype(self, kReal);
  }
  return Empty(self.sizes, self.options());
}

void CheckIndexFill(const TensorMeta& self, int64_t dim,
                    const TensorMeta& index, bool complex_value) {
  FAUX_CHECK_INDEX(index.dtype == kLong, "index must be int64, not ",
                   DtypeName(index.dtype));
  CheckNoOverlap(self, index);
  FAUX_CHECK(self.is_complex() || !complex_value,
             "a complex value does not fit in ", DtypeName(self.dtype));
  WrapDim(dim, self.dim());
  CheckRank("index", index, 0, 1);
  if (!index.is_cpu_scalar()) CheckSameDevice("index", index, self.device);
  CheckKernelDtype(self, kIndexable | kComplexHalf);
}

TensorMeta IndexFill(const TensorMeta& self, int64_t dim,
                     const TensorMeta& index, const Scalar& value) {
  CheckIndexFill(self, dim, index, value.isComplex());
  CheckScalarFits("value", value, self.dtype);
  return self;
}

TensorMeta IndexFillTensor(const TensorMeta& self, int64_t dim,
                           const TensorMeta& index, const TensorMeta& value) {
  CheckRank("value", value, 0);
  CheckIndexFill(self, dim, index, value.is_complex());
  return self;
}

// These kernels first copy self to out, so out may be self but no other input.
template <auto kRule>
void UpdateOut(const void* /*data*/, const Call& call, Results& results) {
  const size_t last = call.arguments.size() - 1;
  const TensorMeta& out = Parameter<TensorMeta>(call, last);
  CallTyped(kRule, call, results);
  CheckNoPartialOverlap(out, Parameter<TensorMeta>(call, 0));
  for (const Argument& argument : call.arguments.slice(1, last - 1)) {
    for (const TensorMeta& input : argument.tensors()) {
      CheckNoOverlap(out, input);
    }
  }
  TensorMeta& result = results.tensors.front();
  result = WriteOut(out, result, {.overlap = Overlap::kWithItself});
}

template <auto kRule>
void AddUpdate(RuleRegistrar& rules, std::string_view name,
               std::string_view out_name) {
  rules.Add(name, kRule, {.overlap = Overlap::kWithInputs});
  rules.Add({out_name, UpdateOut<kRule>});
}

FAUX_RULES(rules) {
  constexpr Traits kReads = {.overlap = Overlap::kWithInputs};
  constexpr Traits kOwnDevices = {.devices = Devices::kCheckedByRule};
  rules.Add("gather", Gather, kReads);
  rules.Add("index_select", IndexSelect, kReads);
  AddUpdate<Scatter>(rules, "scatter.src", "scatter.src_out");
  AddUpdate<ScatterValue>(rules, "scatter.value", "scatter.value_out");
  AddUpdate<AddOrMultiply<Scatter, TensorMeta>>(rules, "scatter.reduce",
                                                "scatter.reduce_out");
  AddUpdate<AddOrMultiply<ScatterValue, Scalar>>(rules, "scatter.value_reduce",
                                                 "scatter.value_reduce_out");
  AddUpdate<Scatter>(rules, "scatter_add", "scatter_add.out");
  AddUpdate<ScatterReduce>(rules, "scatter_reduce.two",
                           "scatter_reduce.two_out");
  AddUpdate<IndexCopy>(rules, "index_copy", "index_copy.out");
  AddUpdate<IndexAdd>(rules, "index_add", "index_add.out");
  AddUpdate<IndexReduce>(rules, "index_reduce", "index_reduce.out");
  rules.Add("index_fill_.int_Scalar", IndexFill, kOwnDevices);
  rules.Add("index_fill_.int_Tensor", IndexFillTensor, kOwnDevices);
}

}  // namespace

TensorMeta IndexSelect(const TensorMeta& self, int64_t dim,
                       const TensorMeta& index) {
  dim = WrapDim(dim, self.dim());
  CheckIndexIsVector(index);
  FAUX_CHECK_INDEX(self.dim() > 0 || index.numel() == 1,
                   "a 0-dim self takes one index, not ", index.numel());
  CheckIndexDtype("index", index);
  FAUX_CHECK(index.empty() || SizeOrOne(self, dim) > 0,
             "no index is valid for the empty dimension ", dim);
  if (self.dim() <= 1) {
    CheckKernelDtype(self, {kIndexable | kComplexHalf | kFloat8, kAnyDtype});
  }
  SizeVector sizes = self.sizes;
  if (self.dim() > 0) sizes[dim] = index.numel();
  return Empty(sizes, self.options());
}

}  // namespace faux::internal
