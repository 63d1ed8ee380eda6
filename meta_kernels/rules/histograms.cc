// Histograms. Only histc has a CUDA kernel.

#include <cmath>
#include <cstddef>
#include <vector>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/dtype_checks.h"
#include "meta_kernels/rules/kernel_changes.h"

namespace faux::internal {
namespace {

using Range = std::optional<c10::ArrayRef<double>>;

void CheckBounds(double low, double high) {
  FAUX_CHECK(std::isfinite(low) && std::isfinite(high) && low <= high,
             "the range from ", low, " to ", high,
             " must be finite and ascending");
}

void CheckBinCount(Size bins) {
  FAUX_CHECK(bins > 0, "there must be at least one bin, not ", bins);
}

TensorMeta Histc(const TensorMeta& self, Size bins, const Scalar& min,
                 const Scalar& max) {
  CheckBinCount(bins);
  FAUX_CHECK(!self.is_cuda() || self.dtype != kHalf,
             "not implemented for float16 on CUDA");
  // Equal bounds stand for those of the values.
  if (min.toDouble() != max.toDouble() || self.empty()) {
    CheckBounds(min.toDouble(), max.toDouble());
  } else if (release::kAminmaxChecksFirst) {
    CheckReal("self", self.dtype);
  }
  CheckKernelDtype(self, {kFloating, kIntegers | kFullFloats});
  return Empty({bins}, self.options());
}

TensorMeta HistcOut(const TensorMeta& self, Size bins, const Scalar& min,
                    const Scalar& max, const TensorMeta& out) {
  // CUDA counts into a tensor of its own, and copies that.
  return WriteOut(
      out, Histc(self, bins, min, max),
      {.out_dtype = self.is_cuda() ? OutDtype::kAny : OutDtype::kSame});
}

// The last dimension of `points` holds their coordinates.
void CheckPoints(const TensorMeta& points, size_t axes) {
  CheckKernelDevice(points.device, c10::kCPU);
  CheckMinRank("self", points, 2);
  FAUX_CHECK(points.sizes.back() == static_cast<int64_t>(axes), "bins has ",
             axes, " entries but the points have ", points.sizes.back(),
             " coordinates");
}

std::vector<TensorMeta> BinEdges(const TensorMeta& self, Sizes bins,
                                 Range range) {
  CheckPoints(self, bins.size());
  if (range) {
    FAUX_CHECK(range->size() == 2 * bins.size(), "range must have ",
               2 * bins.size(), " numbers, not ", range->size());
    for (size_t i = 0; i < range->size(); i += 2) {
      CheckBounds((*range)[i], (*range)[i + 1]);
    }
  } else if (!self.empty()) {
    CheckKernelDtype(self, kFullFloats);
  }
  std::vector<TensorMeta> edges;
  for (const Size count : bins) {
    // linspace needs no kernel for a single edge.
    if (count > 0) CheckKernelDtype(self, kNumbers);
    edges.push_back(Empty({count + 1}, self.options()));
  }
  return edges;
}

TensorMeta FromEdges(const TensorMeta& self, TensorList bins,
                     OptionalTensor weight) {
  CheckPoints(self, bins.size());
  SizeVector sizes;
  for (const TensorMeta& edges : bins) {
    CheckSameDtype("bins", edges, "self", self);
    CheckRank("bins", edges, 1);
    sizes.push_back(edges.sizes[0] - 1);
    CheckBinCount(sizes.back());
  }
  if (weight != nullptr) {
    CheckSameDtype("weight", *weight, "self", self);
    if (weight->dim() > 0 || self.dim() > 2 || self.sizes[0] != 1) {
      CheckSizes("weight", *weight, self.sizes_but_last(1));
    }
  }
  CheckKernelDtype(self, kFloating);
  return Empty(sizes, self.options());
}

TensorMeta FromCounts(const TensorMeta& self, Sizes bins, Range range,
                      OptionalTensor weight) {
  return FromEdges(self, BinEdges(self, bins, range), weight);
}

TensorMeta AsPoints(const TensorMeta& self) {
  return Empty({self.numel(), 1}, self.options());
}

TensorPair HistogramOfEdges(const TensorMeta& self, const TensorMeta& bins,
                            OptionalTensor weight) {
  const TensorMeta flat = weight != nullptr
                              ? Empty({weight->numel()}, weight->options())
                              : TensorMeta();
  return {FromEdges(AsPoints(self), bins, weight != nullptr ? &flat : nullptr),
          Empty(bins.sizes, bins.options())};
}

TensorPair HistogramOfCount(const TensorMeta& self, Size bins, Range range,
                            OptionalTensor weight) {
  return HistogramOfEdges(self, BinEdges(AsPoints(self), bins, range).front(),
                          weight);
}

FAUX_RULES(rules) {
  rules.Add("histc", Histc);
  rules.Add("histc.out", HistcOut);
  rules.Add("histogram.bins_tensor", HistogramOfEdges);
  rules.Add("histogram.bin_ct", HistogramOfCount);
  rules.Add("_histogramdd_bin_edges", BinEdges);
  rules.Add("_histogramdd_from_bin_cts", FromCounts);
  rules.Add("_histogramdd_from_bin_tensors", FromEdges);
}

}  // namespace
}  // namespace faux::internal
