// All that a file of rules needs. docs/contributing/rules.md explains how to
// add one.

#ifndef FAUX_META_KERNELS_CORE_RULE_H_
#define FAUX_META_KERNELS_CORE_RULE_H_

// IWYU pragma: begin_exports
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/check.h"
#include "meta_kernels/core/allocate.h"
#include "meta_kernels/core/context.h"
#include "meta_kernels/core/dims.h"
#include "meta_kernels/core/dtypes.h"
#include "meta_kernels/core/elementwise.h"
#include "meta_kernels/core/forms.h"
#include "meta_kernels/core/registry.h"
#include "meta_kernels/core/signature.h"
#include "meta_kernels/core/strides.h"
#include "meta_kernels/core/tensor_meta.h"
#include "meta_kernels/core/traits.h"
#include "meta_kernels/core/validate.h"
#include "symbolic/size.h"
// IWYU pragma: end_exports

namespace faux::internal {

using TensorPair = std::tuple<TensorMeta, TensorMeta>;
using TensorTriple = std::tuple<TensorMeta, TensorMeta, TensorMeta>;

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_CORE_RULE_H_
