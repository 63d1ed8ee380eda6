// The steps that factories share.

#ifndef FAUX_META_KERNELS_RULES_FACTORIES_H_
#define FAUX_META_KERNELS_RULES_FACTORIES_H_

#include "meta_kernels/core/rule.h"

namespace faux::internal {

TensorMeta PinIfAsked(TensorMeta tensor, const FactoryOptions& options);

// As `fill_` with a number.
TensorMeta Fill(const TensorMeta& self, const Scalar& value);

// Stands in for the value of a 0-dim tensor where only its kind matters.
Scalar AnyValueOf(const char* name, const TensorMeta& tensor);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_FACTORIES_H_
