// Operators whose results' sizes depend on values.

#include <algorithm>

#include "meta_kernels/core/dynamic_size.h"
#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/indexing.h"

namespace faux::internal {
namespace {

constexpr DtypeSet kComparable = kReal | kBool | kWideUnsigned;

TensorMeta Nonzero(const TensorMeta& self) {
  CheckKernelDtype(self, kIndexable | kComplexHalf);
  const Size count = DynamicSize(0, self.numel(), &self);
  return EmptyStrided({count, self.dim()}, {1, Max(count, 1)},
                      self.options(kLong));
}

TensorMeta MaskedSelect(const TensorMeta& self, const TensorMeta& mask) {
  CheckDtype("mask", mask, kBool);
  const Size most = Product(Broadcast(self.sizes, mask.sizes));
  CheckKernelDtype(self, kIndexable | kComplexHalf | kFloat8);
  return Empty({DynamicSize(0, most, most == mask.numel() ? &mask : nullptr)},
               self.options());
}

TensorMeta Bincount(const TensorMeta& self, OptionalTensor weights,
                    Size minlength) {
  CheckKernelDtype(self, kIntegers);
  FAUX_CHECK(minlength >= 0, "minlength must not be negative, but is ",
             minlength);
  CheckRank("self", self, 1);
  if (self.empty()) return Empty({minlength}, self.options(kLong));
  Dtype dtype = kLong;
  if (weights != nullptr) {
    CheckSizes("weights", *weights, self.sizes);
    dtype = weights->dtype == kFloat ? kFloat : kDouble;
  }
  return Empty({DynamicSize(Max(minlength, 1), std::nullopt)},
               self.options(dtype));
}

Size DistinctAmong(Size count) { return DynamicSize(Min(count, 1), count); }

TensorTriple DistinctElements(const TensorMeta& self, bool return_inverse,
                              bool return_counts) {
  CheckKernelDtype(self, kComparable);
  const Size distinct = DistinctAmong(self.numel());
  const Options positions = self.options(kLong);
  return {Empty({distinct}, self.options()),
          return_inverse || (self.is_cuda() && self.empty())
              ? Empty(self.sizes, positions)
              : Empty({0}, positions),
          Empty({return_counts ? distinct : 0}, positions)};
}

// CUDA has a kernel of its own for bool, which always counts.
TensorTriple UniqueElements(const TensorMeta& self, Unused /*sorted*/,
                            bool return_inverse, bool return_counts) {
  const bool counts_bools =
      self.is_cuda() && self.dtype == kBool && !self.empty();
  TensorTriple results =
      DistinctElements(self, return_inverse, return_counts || counts_bools);
  if (counts_bools && !return_inverse) std::get<1>(results) = {};
  return results;
}

TensorPair UniqueWithoutCounts(const TensorMeta& self, Unused sorted,
                               bool return_inverse) {
  auto [values, inverse, counts] =
      UniqueElements(self, sorted, return_inverse, /*return_counts=*/false);
  return {values, inverse};
}

// The CPU returns the inverse and the counts even if not asked to.
TensorTriple UniqueSlices(const TensorMeta& self, int64_t dim,
                          bool return_inverse, bool return_counts) {
  CheckKernelDtype(self, kComparable);
  const Size length = self.size(dim);
  FAUX_CHECK(
      !self.empty() || (length == 0 && std::ranges::count(self.sizes, 0) == 1),
      "only dimension ", dim, " may be empty, but self has sizes ",
      Sizes(self.sizes));
  const Size distinct = DistinctAmong(length);
  SizeVector sizes = self.sizes;
  sizes[WrapDim(dim, self.dim())] = distinct;
  const Options positions = self.options(kLong);
  return {Empty(sizes, self.options()),
          Empty({return_inverse || !self.is_cuda() ? length : 0}, positions),
          Empty({return_counts || !self.is_cuda() ? distinct : 0}, positions)};
}

TensorTriple SortedUniqueSlices(const TensorMeta& self, int64_t dim,
                                Unused /*sorted*/, bool return_inverse,
                                bool return_counts) {
  return UniqueSlices(self, dim, return_inverse, return_counts);
}

TensorTriple UniqueRuns(const TensorMeta& self, bool return_inverse,
                        bool return_counts, std::optional<int64_t> dim) {
  if (!dim || (*dim == 0 && self.dim() == 1 && !self.is_cuda())) {
    return DistinctElements(self, return_inverse, return_counts);
  }
  return UniqueSlices(self, *dim, return_inverse, return_counts);
}

FAUX_RULES(rules) {
  rules.ReadsData("nonzero", Nonzero);
  rules.ReadsData("masked_select", MaskedSelect);
  rules.ReadsData("bincount", Bincount);
  rules.ReadsData("_unique", UniqueWithoutCounts);
  rules.ReadsData("_unique2", UniqueElements);
  rules.ReadsData("unique_dim", SortedUniqueSlices);
  rules.ReadsData("unique_consecutive", UniqueRuns);
  rules.ReadsData("unique_dim_consecutive", UniqueSlices);
}

}  // namespace
}  // namespace faux::internal
