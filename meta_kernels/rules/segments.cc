// Reductions over segments, which are given by lengths or offsets.

#include "meta_kernels/core/rule.h"

namespace faux::internal {
namespace {

// Returns the number of segments.
Size CheckSegments(const TensorMeta& data, std::string_view reduce,
                   OptionalTensor lengths, OptionalTensor offsets,
                   int64_t axis) {
  FAUX_CHECK(lengths != nullptr || offsets != nullptr,
             "lengths or offsets must be given");
  FAUX_CHECK(reduce == "sum" || reduce == "mean" || reduce == "prod" ||
                 reduce == "max" || reduce == "amax" || reduce == "min" ||
                 reduce == "amin",
             "reduce must be sum, mean, prod, max or min, not ", reduce);
  const TensorMeta& segments = offsets != nullptr ? *offsets : *lengths;
  FAUX_CHECK(segments.dim() == axis + 1 && segments.dim() <= data.dim(),
             "lengths or offsets with sizes ", Sizes(segments.sizes),
             " must end at axis ", axis, " of ", Sizes(data.sizes));
  CheckKernelDtype(segments, kInt | kLong);
  CheckKernelDtype(data, kFloating);
  return segments.sizes.back() - (offsets != nullptr ? 1 : 0);
}

TensorMeta SegmentReduce(const TensorMeta& data, std::string_view reduce,
                         OptionalTensor lengths, OptionalTensor indices,
                         OptionalTensor offsets, int64_t axis,
                         Unused /*unsafe*/,
                         const std::optional<Scalar>& initial) {
  axis = WrapDim(axis, data.dim());
  FAUX_CHECK(indices == nullptr, "segments cannot be given by indices");
  const Size count = CheckSegments(data, reduce, lengths, offsets, axis);
  SizeVector sizes = data.sizes;
  sizes[axis] = count;
  if (initial && Product(sizes) != 0)
    CheckScalarFits("initial", *initial, data.dtype);
  return Empty(sizes, data.options());
}

TensorMeta SegmentReduceBackward(const TensorMeta& grad,
                                 const TensorMeta& output,
                                 const TensorMeta& data,
                                 std::string_view reduce,
                                 OptionalTensor lengths, OptionalTensor offsets,
                                 int64_t axis) {
  CheckSegments(data, reduce, lengths, offsets, WrapDim(axis, data.dim()));
  CheckMinRank("output", output, WrapDim(axis, data.dim()) + 1,
               ThrowIndexError);
  CheckSameDtype("grad", grad, "data", data);
  CheckSameDtype("output", output, "data", data);
  return Empty(data.sizes, grad.options());
}

FAUX_RULES(rules) {
  rules.Add("segment_reduce", SegmentReduce);
  rules.Add("_segment_reduce_backward", SegmentReduceBackward);
}

}  // namespace
}  // namespace faux::internal
