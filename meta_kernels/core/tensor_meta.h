// TensorMeta is all that a rule knows of a tensor. A copy of an input is a view
// of it; allocate.h makes tensors with a storage of their own.
//
//   TensorMeta view = self;
//   std::swap(view.sizes[0], view.sizes[1]);
//   std::swap(view.strides[0], view.strides[1]);

#ifndef FAUX_META_KERNELS_CORE_TENSOR_META_H_
#define FAUX_META_KERNELS_CORE_TENSOR_META_H_

#include <cstdint>
#include <iosfwd>

#include "c10/core/Device.h"
#include "c10/core/Layout.h"
#include "c10/core/MemoryFormat.h"
#include "meta_kernels/core/dims.h"
#include "meta_kernels/core/dtypes.h"
#include "symbolic/size.h"

namespace faux::internal {

using Device = c10::Device;
using MemoryFormat = c10::MemoryFormat;

struct StorageMeta {
  // Identifies the storage of an input. Null for a new storage.
  const void* id = nullptr;
  Size nbytes;
  // New results of one call with the same nonzero group share a storage.
  uint8_t group = 0;
  bool pinned = false;
  bool resizable = true;
};

// Where a new tensor lives, and what it holds. Three bytes would be put
// together on the stack, and stall the load that follows.
struct alignas(4) Options {
  Dtype dtype;
  Device device;
};

struct TensorMeta {
  // A default-made TensorMeta stands for an undefined tensor, Python's None.
  bool defined() const { return dtype != Dtype::Undefined; }

  int64_t dim() const { return static_cast<int64_t>(sizes.size()); }
  // These take negative dimensions, and refuse those out of range.
  Size size(int64_t dim) const { return sizes[Index(dim)]; }
  Size stride(int64_t dim) const { return strides[Index(dim)]; }
  Size numel() const { return Product(sizes); }
  bool empty() const {
    for (const Size size : sizes) {
      if (size == 0) return true;
    }
    return false;
  }
  // The sizes before the last `count` dimensions, and of those dimensions.
  Sizes sizes_but_last(int64_t count) const {
    return Sizes(sizes).slice(0, sizes.size() - count);
  }
  Sizes last_sizes(int64_t count) const {
    return Sizes(sizes).slice(sizes.size() - count);
  }

  int64_t itemsize() const { return ItemSize(dtype); }
  Options options() const { return {dtype, device}; }
  Options options(Dtype other) const { return {other, device}; }
  bool is_cuda() const { return device.is_cuda(); }
  bool is_cpu_scalar() const { return sizes.empty() && device.is_cpu(); }
  bool is_complex() const { return c10::isComplexType(dtype); }
  bool is_floating() const { return c10::isFloatingType(dtype); }

  // These answer as their at::Tensor namesakes do.
  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  bool is_non_overlapping_and_dense() const;
  MemoryFormat suggest_memory_format(bool exact_match = false) const;

  SizeVector sizes;
  SizeVector strides;
  Size offset;
  StorageMeta storage;
  // Identifies the input that this is, or is a view of. Null for a new tensor.
  const void* origin = nullptr;
  Device device = c10::kCPU;
  Dtype dtype = Dtype::Undefined;
  // Only a precondition sees another layout, and then no strides or storage.
  c10::Layout layout = c10::kStrided;
  bool conj = false;
  bool neg = false;
  // A lazily all-zero tensor, as autograd makes them.
  bool zero = false;
  // A Python number in tensor form; it ranks lowest in type promotion.
  bool wrapped_number = false;
  // Of inputs only: autograd decides it for results.
  bool requires_grad = false;
  // Set by Itself().
  bool same_tensor = false;

 private:
  int64_t Index(int64_t index) const {
    if (index < -dim() || index >= dim()) ThrowDimOutOfRange(index, dim());
    return index < 0 ? index + dim() : index;
  }
};

// `Tensor?` in a schema. Null when absent or undefined.
using OptionalTensor = const TensorMeta*;
// `Tensor[]`, or `Tensor?[]` whose absent entries are not defined().
using TensorList = c10::ArrayRef<TensorMeta>;

// Marks a result as the very tensor that it came from, not a view of it. That
// input takes the result's metadata. Results that the schema annotates with
// `(a!)` need no mark.
inline TensorMeta Itself(TensorMeta input) {
  input.same_tensor = true;
  return input;
}

// Prints the notation of docs/reference/formats.md: float32[2, 3]{strides=[1,
// 2]}.
std::ostream& operator<<(std::ostream& out, const TensorMeta& tensor);

// The same, with `storage=N` where `storage_number` is not negative.
void PrintTensor(std::ostream& out, const TensorMeta& tensor,
                 int storage_number);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_CORE_TENSOR_META_H_
