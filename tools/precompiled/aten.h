// What most files that handle tensors include.

#ifndef FAUX_TOOLS_PRECOMPILED_ATEN_H_
#define FAUX_TOOLS_PRECOMPILED_ATEN_H_

#include "ATen/core/Tensor.h"
#include "ATen/core/dispatch/Dispatcher.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"

#endif  // FAUX_TOOLS_PRECOMPILED_ATEN_H_
