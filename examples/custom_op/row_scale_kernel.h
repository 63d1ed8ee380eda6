// The part of row_scale that nvcc compiles.

#ifndef FAUX_EXAMPLES_CUSTOM_OP_ROW_SCALE_KERNEL_H_
#define FAUX_EXAMPLES_CUSTOM_OP_ROW_SCALE_KERNEL_H_

#include <cstdint>

namespace example {

// On the current stream. `x` and `out` are contiguous. For float and double.
template <typename T>
void LaunchRowScale(const T* x, const T* scale, T* out, int64_t rows,
                    int64_t columns);

}  // namespace example

#endif  // FAUX_EXAMPLES_CUSTOM_OP_ROW_SCALE_KERNEL_H_
