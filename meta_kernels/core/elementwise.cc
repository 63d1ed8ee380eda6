#include "meta_kernels/core/elementwise.h"

#include <algorithm>

#include "c10/core/DefaultDtype.h"
#include "c10/core/ScalarType.h"
#include "c10/util/SmallVector.h"
#include "c10/util/typeid.h"
#include "meta_kernels/core/allocate.h"
#include "meta_kernels/core/dims.h"
#include "meta_kernels/core/dtypes.h"
#include "meta_kernels/core/strides.h"
#include "meta_kernels/core/tensor_meta.h"
#include "meta_kernels/core/validate.h"

namespace faux::internal {
namespace {

Dtype Promote(Dtype a, Dtype b) {
  if (a == Dtype::Undefined || a == b) return b;
  return b == Dtype::Undefined ? a : c10::promoteTypes(a, b);
}

// A lower-ranking operand counts only if it is of a higher kind of number.
Dtype PromoteAcrossRanks(Dtype high, Dtype low) {
  if (high == Dtype::Undefined) return low;
  if (low == Dtype::Undefined || c10::isComplexType(high)) return high;
  if (c10::isFloatingType(high)) {
    return c10::isComplexType(low) ? c10::toComplexType(high) : high;
  }
  if (c10::isComplexType(low)) return low;
  return high == kBool || c10::isFloatingType(low) ? Promote(high, low) : high;
}

Dtype NumberDtype(const TensorMeta& number) {
  if (number.is_complex()) {
    return c10::get_default_complex_dtype().toScalarType();
  }
  return number.is_floating() ? DefaultDtype() : number.dtype;
}

}  // namespace

TensorMeta WrappedNumber(const Scalar& value) {
  TensorMeta number = Empty({}, {value.type(), c10::kCPU});
  number.wrapped_number = true;
  return number;
}

Dtype ResultType(Operands operands) {
  Dtype tensors = Dtype::Undefined;
  Dtype zero_dim = Dtype::Undefined;
  Dtype numbers = Dtype::Undefined;
  for (const TensorMeta* operand : operands) {
    if (operand->dim() > 0) {
      tensors = Promote(tensors, operand->dtype);
    } else if (operand->wrapped_number) {
      numbers = Promote(numbers, NumberDtype(*operand));
    } else {
      zero_dim = Promote(zero_dim, operand->dtype);
    }
  }
  return PromoteAcrossRanks(tensors, PromoteAcrossRanks(zero_dim, numbers));
}

Device CommonDevice(Operands operands) {
  const TensorMeta* first = nullptr;
  for (const TensorMeta* operand : operands) {
    if (operand->is_cpu_scalar()) continue;
    if (first == nullptr) first = operand;
    CheckSameDevice("an operand", *operand, first->device);
  }
  return first == nullptr ? Device(c10::kCPU) : first->device;
}

[[gnu::flatten]] TensorMeta Elementwise(Operands operands, Dtype dtype) {
  TensorMeta result;
  result.sizes = operands.front()->sizes;
  result.device = CommonDevice(operands);
  result.dtype = dtype;
  for (const TensorMeta* operand : operands.slice(1)) {
    BroadcastWith(operand->sizes, result.sizes);
  }
  result.storage.nbytes = result.numel() * result.itemsize();
  result.strides = IteratorStrides(result.sizes, operands);
  return result;
}

TensorMeta Elementwise(Operands operands, Dtype common, Dtype dtype) {
  const auto copy_changes_layout = [&](const TensorMeta* operand) {
    return operand->dtype != common && !operand->is_cuda() &&
           !operand->is_non_overlapping_and_dense();
  };
  if (std::none_of(operands.begin(), operands.end(), copy_changes_layout)) {
    return Elementwise(operands, dtype);
  }
  c10::SmallVector<TensorMeta, 3> copies;
  c10::SmallVector<const TensorMeta*, 3> converted;
  for (const TensorMeta* operand : operands) {
    copies.push_back(ToDtype(*operand, common));
  }
  for (const TensorMeta& copy : copies) converted.push_back(&copy);
  return Elementwise(converted, dtype);
}

}  // namespace faux::internal
