// Searching and counting.

#include <cmath>
#include <limits>

#include "c10/core/ScalarType.h"
#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/indexing.h"
#include "meta_kernels/rules/kernel_changes.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {
namespace {

TensorMeta NumberOn(const Scalar& value, Device device) {
  TensorMeta number = WrappedNumber(value);
  number.device = device;
  return number;
}

TensorMeta SearchSorted(const TensorMeta& sorted_sequence,
                        const TensorMeta& self, bool out_int32, bool right,
                        std::optional<std::string_view> side,
                        OptionalTensor sorter) {
  FAUX_CHECK(!side || *side == "right" || (*side == "left" && !right),
             "side must be right, or left if right is false, not ", *side);
  if (sorter != nullptr) {
    CheckSizes("sorter", *sorter, sorted_sequence.sizes);
    CheckDtype("sorter", *sorter, kLong);
  }
  CheckMinRank("sorted_sequence", sorted_sequence, 1);
  FAUX_CHECK(
      sorted_sequence.dim() == 1 ||
          (self.dim() > 0 &&
           self.sizes_but_last(1).equals(sorted_sequence.sizes_but_last(1))),
      "sorted_sequence with sizes ", Sizes(sorted_sequence.sizes),
      " must be a vector or have the leading sizes of ", Sizes(self.sizes));
  FAUX_CHECK(!out_int32 ||
                 sorted_sequence.size(-1) < std::numeric_limits<int32_t>::max(),
             "positions among ", sorted_sequence.size(-1),
             " elements do not fit in int32");
  if (!self.empty()) {
    CheckKernelDtype(self.options(ResultType({&sorted_sequence, &self})),
                     kReal);
  }
  return Empty(self.sizes, self.options(out_int32 ? kInt : kLong));
}

TensorMeta SearchSortedScalar(const TensorMeta& sorted_sequence,
                              const Scalar& self, bool out_int32, bool right,
                              std::optional<std::string_view> side,
                              OptionalTensor sorter) {
  return SearchSorted(sorted_sequence, NumberOn(self, sorted_sequence.device),
                      out_int32, right, side, sorter);
}

TensorMeta Bucketize(const TensorMeta& self, const TensorMeta& boundaries,
                     bool out_int32, bool right) {
  CheckRank("boundaries", boundaries, 1);
  return SearchSorted(boundaries, self, out_int32, right, std::nullopt,
                      nullptr);
}

TensorMeta BucketizeScalar(const Scalar& self, const TensorMeta& boundaries,
                           bool out_int32, bool right) {
  return Bucketize(NumberOn(self, boundaries.device), boundaries, out_int32,
                   right);
}

void CheckSortable(Dtype dtype) {
  FAUX_CHECK_WITH(release::kDtypeError, !(kBool | kComplex).has(dtype),
                  "cannot look for elements of ", DtypeName(dtype));
}

// Whether the kernel compares with each test element, rather than sorting.
bool ComparesWithEach(const TensorMeta& elements,
                      const TensorMeta& test_elements) {
  const auto count = static_cast<double>(elements.numel().value());
  return test_elements.numel() <
         static_cast<int64_t>(10.0 * std::pow(count, 0.145));
}

TensorMeta IsIn(const TensorMeta& elements, const TensorMeta& test_elements) {
  CheckSortable(elements.dtype);
  CheckSortable(test_elements.dtype);
  const Options common =
      elements.options(ResultType({&elements, &test_elements}));
  TensorMeta result = Empty(elements.sizes, elements.options(kBool));
  if (elements.empty()) return result;
  // Both ways take these, so the choice need not fix a size.
  if (kReal.has(elements.dtype) && kReal.has(test_elements.dtype) &&
      (test_elements.dim() == 1 || test_elements.is_contiguous()))
    return result;
  if (!ComparesWithEach(elements, test_elements)) {
    CheckKernelDtype(common, {/*cpu=*/kReal | kWideUnsigned, /*cuda=*/kReal});
  } else if (elements.is_cuda()) {
    // It compares views with dimensions, so both dtypes rank alike.
    View(test_elements, {test_elements.numel()});
    c10::promoteTypes(elements.dtype, test_elements.dtype);
  } else {
    View(ToDtype(test_elements, common.dtype), {test_elements.numel()});
    CheckKernelDtype(common, kReal);
  }
  return result;
}

TensorMeta IsInScalar(const TensorMeta& elements, const Scalar& test_element) {
  CheckSortable(elements.dtype);
  CheckSortable(test_element.type());
  return Empty(elements.sizes, elements.options(kBool));
}

TensorMeta ScalarIsIn(const Scalar& element, const TensorMeta& test_elements) {
  return IsIn(NumberOn(element, test_elements.device), test_elements);
}

TensorMeta NonzeroStatic(const TensorMeta& self, Size size) {
  FAUX_CHECK(size >= 0, "size must not be negative, but is ", size);
  if (self.is_cuda() || (size > 0 && self.dim() > 0)) {
    CheckKernelDtype(self, kIndexable | kComplexHalf);
  }
  const Options options = self.options(kLong);
  if (!self.is_cuda()) return Empty({size, self.dim()}, options);
  return EmptyStrided({size, self.dim()}, {1, Max(size, 1)}, options);
}

// CUDA gives an out that it must resize the transposed sizes.
TensorMeta NonzeroStaticOut(const TensorMeta& self, Size size,
                            Unused /*fill_value*/, const TensorMeta& out) {
  const TensorMeta result = NonzeroStatic(self, size);
  const bool transposed = self.is_cuda() && out.sizes != result.sizes;
  return WriteOut(out, transposed ? Transpose(result, 0, 1) : result,
                  kResizeOutputTraits);
}

TensorMeta RepeatInterleave(DynamicSizes unknown, const TensorMeta& repeats,
                            std::optional<Size> output_size) {
  CheckKernelDtype(repeats, AndOnCpu(kInt | kLong, release::kForRepeats));
  CheckRank("repeats", repeats, 1);
  if (repeats.empty()) return Empty({0}, repeats.options());
  return Empty({output_size ? *output_size : unknown.Between(0, std::nullopt)},
               repeats.options());
}

FAUX_RULES(rules) {
  rules.Add("searchsorted.Tensor", SearchSorted);
  rules.Add("searchsorted.Scalar", SearchSortedScalar);
  rules.Add("bucketize.Tensor", Bucketize);
  rules.Add("bucketize.Scalar", BucketizeScalar);
  rules.Add("isin.Tensor_Tensor", IsIn);
  rules.Add("isin.Tensor_Scalar", IsInScalar);
  rules.Add("isin.Scalar_Tensor", ScalarIsIn);
  rules.Add("nonzero_static", NonzeroStatic);
  rules.Add("nonzero_static.out", NonzeroStaticOut);
  rules.Add("repeat_interleave.Tensor", RepeatInterleave);
}

}  // namespace
}  // namespace faux::internal
