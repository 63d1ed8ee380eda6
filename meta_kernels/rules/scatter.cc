// Indexing along one dimension: gather, scatter and the index_* operators.

#include <algorithm>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/core/substitute.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/indexing.h"
#include "meta_kernels/rules/kernel_changes.h"

namespace faux::internal {
namespace {

int64_t RankOrOne(const TensorMeta& tensor) {
  return std::max<int64_t>(tensor.dim(), 1);
}

void CheckIndexRank(const TensorMeta& index, const char* name,
                    const TensorMeta& tensor) {
  FAUX_CHECK(RankOrOne(index) == RankOrOne(tensor), "index has ", index.dim(),
             " dimensions but ", name, " has ", tensor.dim());
}

// The index may be larger than `tensor` along `free_dim` only.
void CheckIndexWithin(const TensorMeta& index, const char* name,
                      const TensorMeta& tensor, int64_t free_dim) {
  for (int64_t dim = 0; dim < RankOrOne(index); ++dim) {
    FAUX_CHECK(
        dim == free_dim || SizeOrOne(index, dim) <= SizeOrOne(tensor, dim),
        "index with sizes ", Sizes(index.sizes), " exceeds ", name,
        " with sizes ", Sizes(tensor.sizes), " in dimension ", dim);
  }
}

constexpr KernelDtypes kScatterDtypes =
    AndOnCpu(kIndexable, release::kUnsignedToMove);
// CUDA moves elements as opaque bytes.
constexpr KernelDtypes kCopyDtypes = {kScatterDtypes.cpu, /*cuda=*/kAnyDtype};
constexpr KernelDtypes kProductDtypes = {kScatterDtypes.cpu, /*cuda=*/kReal};

void CheckElementIndex(const TensorMeta& self, int64_t dim,
                       const TensorMeta& index, KernelDtypes dtypes) {
  dim = WrapDim(dim, self.dim());
  if (index.empty()) return;
  CheckIndexDtype("index", index);
  CheckIndexRank(index, "self", self);
  CheckIndexWithin(index, "self", self, dim);
  CheckKernelDtype(self, dtypes);
  FAUX_CHECK(!self.empty(), "no index is valid for an empty tensor");
}

TensorMeta Gather(const TensorMeta& self, int64_t dim,
                  const TensorMeta& index) {
  CheckElementIndex(self, dim, index, kCopyDtypes);
  return Empty(index.sizes, self.options());
}

// The kernel looks for overlaps only once it has resized out.
TensorMeta GatherOut(const TensorMeta& self, int64_t dim,
                     const TensorMeta& index, Unused /*sparse_grad*/,
                     const TensorMeta& out) {
  TensorMeta written = WriteOut(out, Gather(self, dim, index),
                                {.overlap = Overlap::kWithItself});
  CheckNoOverlap(written, self);
  CheckNoPartialOverlap(written, index);
  return written;
}

TensorMeta Scatter(const TensorMeta& self, int64_t dim, const TensorMeta& index,
                   const TensorMeta& src) {
  WrapDim(dim, self.dim());
  CheckSameDtype("src", src, "self", self);
  CheckElementIndex(self, dim, index, kCopyDtypes);
  if (!index.empty()) {
    // Sizes come first, so a dimension that src lacks is an IndexError.
    CheckIndexWithin(index, "src", src, /*free_dim=*/-1);
    CheckIndexRank(index, "src", src);
  }
  return Empty(self.sizes, self.options());
}

TensorMeta ScatterValue(const TensorMeta& self, int64_t dim,
                        const TensorMeta& index, const Scalar& value) {
  CheckElementIndex(self, dim, index, kScatterDtypes);
  if (!index.empty()) CheckScalarFits("value", value, self.dtype);
  return Empty(self.sizes, self.options());
}

template <auto kScatter, typename Source>
TensorMeta AddOrMultiply(const TensorMeta& self, int64_t dim,
                         const TensorMeta& index, const Source& source,
                         std::string_view reduce) {
  WrapDim(dim, self.dim());
  FAUX_CHECK(reduce == "add" || reduce == "multiply",
             "reduce must be add or multiply, not ", reduce);
  TensorMeta result = kScatter(self, dim, index, source);
  if (!index.empty()) {
    CheckKernelDtype(self, reduce == "add" ? kScatterDtypes : kProductDtypes);
  }
  return result;
}

KernelDtypes ScatterReduceDtypes(std::string_view reduce) {
  if (reduce == "sum") return kScatterDtypes;
  if (reduce == "prod") return kProductDtypes;
  if (reduce == "mean") return {kNumbers, kReal};
  FAUX_CHECK(reduce == "amax" || reduce == "amin" || reduce == "max" ||
                 reduce == "min",
             "reduce must be sum, prod, mean, amax or amin, not ", reduce);
  return {kReal | kBool, kReal};
}

TensorMeta ScatterReduce(const TensorMeta& self, int64_t dim,
                         const TensorMeta& index, const TensorMeta& src,
                         std::string_view reduce, bool include_self) {
  TensorMeta result = Scatter(self, dim, index, src);
  if (!include_self && !self.is_cuda() && !index.empty()) {
    CheckKernelDtype(self, kIndexable);
  }
  const KernelDtypes dtypes = ScatterReduceDtypes(reduce);
  if (!index.empty()) CheckKernelDtype(self, dtypes);
  // A mean divides even if nothing was scattered.
  if (reduce == "mean") {
    CheckKernelDtype(self, {kNumbers, kNumbers | kComplexHalf});
  }
  return result;
}

TensorMeta ScatterAdd(const TensorMeta& self, int64_t dim,
                      const TensorMeta& index, const TensorMeta& src) {
  return ScatterReduce(self, dim, index, src, "sum", /*include_self=*/true);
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

// Whether `index` is out of range whatever its values.
bool IndexesEmptyDim(const TensorMeta& self, int64_t dim,
                     const TensorMeta& index) {
  return !index.empty() && SizeOrOne(self, WrapDim(dim, self.dim())) == 0;
}

bool HasEmptySlices(const TensorMeta& self, int64_t dim) {
  return Product(SliceSizes(self, WrapDim(dim, self.dim()))) == 0;
}

// For the kernels that see self through a view with the length of `index`.
void CheckSlicesExist(const TensorMeta& self, int64_t dim,
                      const TensorMeta& index) {
  FAUX_CHECK(!IndexesEmptyDim(self, dim, index) || HasEmptySlices(self, dim),
             "no index is valid for the empty dimension ", dim);
}

TensorMeta IndexCopy(const TensorMeta& self, int64_t dim,
                     const TensorMeta& index, const TensorMeta& source) {
  dim = WrapDim(dim, self.dim());
  CheckIndexIsVector(index);
  FAUX_CHECK_INDEX(
      source.dim() == self.dim() || source.dim() == 0 || self.dim() == 0,
      "source has ", source.dim(), " dimensions but self has ", self.dim());
  FAUX_CHECK_INDEX(source.dim() > 0 || index.numel() == 1,
                   "a 0-dim source takes one index, not ", index.numel());
  CheckDtype("index", index, kLong);
  CheckSameDtype("source", source, "self", self);
  CheckSameSlices(self, dim, source);
  FAUX_CHECK_INDEX(index.numel() == SizeOrOne(source, dim), "index has ",
                   index.numel(), " elements but source has ",
                   SizeOrOne(source, dim), " slices");
  CheckSlicesExist(self, dim, index);
  CheckKernelDtype(self, kIndexable | kComplexHalf);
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

// Whether the CPU's index_add hands the call to scatter_add.
bool ScattersToAdd(const TensorMeta& self, int64_t dim, const TensorMeta& index,
                   const Scalar& alpha) {
  dim = WrapDim(dim, self.dim());
  return self.dim() > 1 && (dim == 0 || dim == self.dim() - 1) &&
         index.dtype == kLong && !alpha.isSymbolic() && alpha.equal(1.0);
}

TensorMeta IndexAdd(const TensorMeta& self, int64_t dim,
                    const TensorMeta& index, const TensorMeta& source,
                    const Scalar& alpha) {
  CheckAccumulation(self, dim, index, source);
  FAUX_CHECK_INDEX(
      self.is_cuda() || self.dim() > 1 || !IndexesEmptyDim(self, dim, index),
      "no index is valid for the empty dimension ", dim);
  // CUDA switches on the dtype unless slices are empty, however few there are.
  if (self.is_cuda() ? !HasEmptySlices(self, dim)
                     : !(source.empty() || self.empty()) || self.dim() <= 1) {
    CheckKernelDtype(self, AndOnCpu(kIndexable | kComplexHalf,
                                    ScattersToAdd(self, dim, index, alpha)
                                        ? kScatterDtypes.cpu
                                        : DtypeSet()));
    CheckScalarFits("alpha", alpha, self.dtype);
  }
  return Empty(self.sizes, self.options());
}

TensorMeta IndexReduce(const TensorMeta& self, int64_t dim,
                       const TensorMeta& index, const TensorMeta& source,
                       std::string_view reduce, bool include_self) {
  FAUX_CHECK(reduce == "prod" || reduce == "mean" || reduce == "amax" ||
                 reduce == "amin",
             "reduce must be prod, mean, amax or amin, not ", reduce);
  CheckAccumulation(self, dim, index, source);
  if (!include_self) CheckSlicesExist(self, dim, index);
  FAUX_CHECK_INDEX(self.is_cuda() || !IndexesEmptyDim(self, dim, index),
                   "no index is valid for the empty dimension ", dim);
  // The CPU hands whole slices to a pointwise kernel.
  const bool by_element =
      self.is_cuda() ? !HasEmptySlices(self, dim) : self.dim() <= 1;
  if (by_element || !include_self) {
    CheckKernelDtype(self, kReal);
  } else if (!self.is_cuda() && !index.empty() && reduce != "prod") {
    CheckKernelDtype(self,
                     reduce == "mean" ? KernelDtypes(kNumbers) : kForMaximum);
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
  CheckSlicesExist(self, dim, index);
  CheckSameDevice("index", index, self.device);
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

TensorMeta IndexSelectOut(const TensorMeta& self, int64_t dim,
                          const TensorMeta& index, const TensorMeta& out) {
  const TensorMeta result = IndexSelect(self, dim, index);
  CheckNoOverlap(out, self);
  CheckNoOverlap(out, index);
  const bool unwritten = self.is_cuda() && result.empty();
  return WriteOut(out, result,
                  {.out_dtype = unwritten ? OutDtype::kAny : OutDtype::kSame,
                   .overlap = Overlap::kWithItself});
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
  constexpr Traits kOwnDevices = {.devices = Devices::kCheckedByRule};
  rules.Add("gather", Gather);
  rules.Add("gather.out", GatherOut);
  rules.Add("index_select", IndexSelect);
  rules.Add("index_select.out", IndexSelectOut);
  AddUpdate<Scatter>(rules, "scatter.src", "scatter.src_out");
  AddUpdate<ScatterValue>(rules, "scatter.value", "scatter.value_out");
  AddUpdate<AddOrMultiply<Scatter, TensorMeta>>(rules, "scatter.reduce",
                                                "scatter.reduce_out");
  AddUpdate<AddOrMultiply<ScatterValue, Scalar>>(rules, "scatter.value_reduce",
                                                 "scatter.value_reduce_out");
  AddUpdate<ScatterAdd>(rules, "scatter_add", "scatter_add.out");
  AddUpdate<ScatterReduce>(rules, "scatter_reduce.two",
                           "scatter_reduce.two_out");
  AddUpdate<IndexCopy>(rules, "index_copy", "index_copy.out");
  AddUpdate<IndexAdd>(rules, "index_add", "index_add.out");
  AddUpdate<IndexReduce>(rules, "index_reduce", "index_reduce.out");
  rules.Add("index_fill_.int_Scalar", IndexFill, kOwnDevices);
  rules.Add("index_fill_.int_Tensor", IndexFillTensor, kOwnDevices);

  rules.Describe({"index_select", "gather"}, {.flops = NoFlops});
  rules.Replace({"take_along_dim"}, Substitute::kTakeAlongDim);
}

}  // namespace

TensorMeta IndexSelect(const TensorMeta& self, int64_t dim,
                       const TensorMeta& index) {
  dim = WrapDim(dim, self.dim());
  if (self.is_cuda()) CheckRank("index", index, 0, 1);
  CheckIndexIsVector(index);
  FAUX_CHECK(self.dim() > 0 || index.numel() == 1,
             "a 0-dim self takes one index, not ", index.numel());
  SizeVector sizes = self.sizes;
  if (self.dim() > 0) sizes[dim] = index.numel();
  TensorMeta result = Empty(sizes, self.options());
  if (self.is_cuda() && result.empty()) return result;
  CheckIndexKernelDtype("index", index);
  if (IndexesEmptyDim(self, dim, index)) {
    (self.dim() == 1 && !self.is_cuda() ? ThrowIndexError : ThrowRuntimeError)(
        {"no index is valid for the empty dimension ", dim});
  }
  if (self.dim() <= 1) {
    CheckKernelDtype(self,
                     {kScatterDtypes.cpu | kComplexHalf | kFloat8, kAnyDtype});
  }
  return result;
}

}  // namespace faux::internal
