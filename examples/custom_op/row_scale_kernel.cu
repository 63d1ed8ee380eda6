#include <algorithm>
#include <cstdint>

#include "c10/cuda/CUDAException.h"
#include "c10/cuda/CUDAStream.h"
#include "examples/custom_op/row_scale_kernel.h"

namespace example {

template <typename T>
__global__ void RowScaleKernel(const T* x, const T* scale, T* out,
                               int64_t count, int64_t columns) {
  const int64_t step = int64_t{blockDim.x} * gridDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count;
       i += step) {
    out[i] = x[i] * scale[i / columns];
  }
}

template <typename T>
void LaunchRowScale(const T* x, const T* scale, T* out, int64_t rows,
                    int64_t columns) {
  constexpr int kThreads = 256;
  const int64_t count = rows * columns;
  if (count == 0) return;
  const auto blocks =
      static_cast<int>(std::min<int64_t>((count - 1) / kThreads + 1, 4096));
  RowScaleKernel<<<blocks, kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(
      x, scale, out, count, columns);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

template void LaunchRowScale(const float*, const float*, float*, int64_t,
                             int64_t);
template void LaunchRowScale(const double*, const double*, double*, int64_t,
                             int64_t);

}  // namespace example
