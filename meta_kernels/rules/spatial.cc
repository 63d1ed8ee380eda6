#include "meta_kernels/rules/spatial.h"

#include <utility>

#include "meta_kernels/core/rule.h"

namespace faux::internal {

void CheckValueCount(const char* name, Sizes values, int64_t count) {
  FAUX_CHECK(std::ssize(values) == count, name, " must have ", count,
             " values, but is ", values);
}

void CheckEachAtLeast(const char* name, Sizes values, int64_t least) {
  for (const Size value : values) {
    FAUX_CHECK(value >= least, name, " must be at least ", least,
               " everywhere, but is ", values);
  }
}

SizeVector PerDimension(const char* name, Sizes values, int64_t rank) {
  if (values.size() == 1) return SizeVector(rank, values[0]);
  FAUX_CHECK(std::ssize(values) == rank, name, " must have one value or ", rank,
             ", but is ", values);
  return SizeVector(values);
}

void CheckImages(const char* name, const TensorMeta& tensor, int64_t rank) {
  CheckRank(name, tensor, rank + 1, rank + 2);
  for (const Size size : tensor.last_sizes(rank + 1)) {
    FAUX_CHECK(size != 0, "only the batch of ", name,
               " may be empty, but it has sizes ", Sizes(tensor.sizes));
  }
}

void SlidingWindow::Check(int64_t rank) const {
  CheckValueCount("kernel_size", kernel, rank);
  CheckValueCount("stride", stride, rank);
  CheckValueCount("padding", padding, rank);
  CheckValueCount("dilation", dilation, rank);
  CheckEachAtLeast("kernel_size", kernel, 1);
  CheckEachAtLeast("dilation", dilation, 1);
  CheckEachAtLeast("stride", stride, 1);
  CheckEachAtLeast("padding", padding, 0);
}

SizeVector SlidingWindow::Positions(Sizes image) const {
  const int64_t rank = std::ssize(image);
  Check(rank);
  SizeVector positions;
  for (int64_t i = 0; i < rank; ++i) {
    const Size room =
        image[i] + 2 * padding[i] - KernelSpan(kernel[i], dilation[i]);
    Size steps = ceil_mode ? CeilDiv(room, stride[i]) : room / stride[i];
    // No window starts in the padding after the image.
    if (ceil_mode) steps = Min(steps, (image[i] + padding[i] - 1) / stride[i]);
    FAUX_CHECK(steps >= 0, "a kernel of ", kernel, " with dilation ", dilation,
               " does not fit an image of ", image, " with padding ", padding);
    positions.push_back(steps + 1);
  }
  return positions;
}

TensorMeta WriteResized(const TensorMeta& out, const TensorMeta& result,
                        bool restrides) {
  CheckSameDevice("out", out, result.device);
  if (!result.empty()) CheckDtype("out", out, result.dtype);
  TensorMeta resized = Resized(out, result.sizes);
  if (restrides) {
    resized.strides = result.strides;
    resized.storage.nbytes = Max(resized.storage.nbytes, SpannedBytes(resized));
  }
  return Itself(std::move(resized));
}

}  // namespace faux::internal
