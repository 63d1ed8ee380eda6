// Which fake tensors have values, and how to read them. A tensor has values if
// it derives only from constants, single random draws and small real tensors.

#ifndef FAUX_FAKE_VALUES_KNOWN_VALUES_H_
#define FAUX_FAKE_VALUES_KNOWN_VALUES_H_

#include <cstdint>
#include <memory>

#include "ATen/core/Tensor.h"
#include "fake/tensor/origin.h"
#include "fake/tensor/stack.h"
#include "fake/tensor/tensor.h"

namespace faux::internal {

class Operator;

// For a storage, and for a tensor that is expanded beyond its storage.
inline constexpr int64_t kMostKnownBytes = int64_t{8} << 20;

bool HasKnownValues(const c10::TensorImpl& tensor);

// Whether it has plain sizes, within the limit above.
bool CanHaveValues(const c10::TensorImpl& tensor);

// Whether it requires a gradient, and does not derive from a literal.
bool IsWeight(const c10::TensorImpl& tensor);

// Of a fake tensor with no values.
Origin OriginOf(const at::Tensor& tensor);

// A real CPU tensor, not to be written to. A real `tensor` is returned as it
// is.
at::Tensor ValuesOf(const at::Tensor& tensor);

// The real results of a call whose inputs are all known, and that writes none.
Stack CallOnValues(const Operator& op, Values arguments);

// Whether it is small enough for labels, lengths or a mask.
bool MayBeData(const at::Tensor& tensor);

// The values of a real tensor's storage, which follow later writes to it. Null
// unless that is small, or with `keeps_data` if it may be data.
std::shared_ptr<const Attachment> ContentsOfReal(const at::Tensor& real,
                                                 bool literal,
                                                 bool keeps_data = false);

}  // namespace faux::internal

#endif  // FAUX_FAKE_VALUES_KNOWN_VALUES_H_
