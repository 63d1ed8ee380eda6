// Compares eager code with compiled or rewritten code.
//
//   std::cout << faux::CheckModel(eager, compiled, {x, weight}) << "\n";

#ifndef FAUX_CROSSREF_CHECK_MODEL_H_
#define FAUX_CROSSREF_CHECK_MODEL_H_

#include <functional>
#include <optional>
#include <vector>

#include "ATen/core/Tensor.h"
#include "crossref/report.h"     // IWYU pragma: export
#include "crossref/tolerance.h"  // IWYU pragma: export

namespace faux {

using Model =
    std::function<std::vector<at::Tensor>(const std::vector<at::Tensor>&)>;

struct ModelOptions {
  bool check_strides = true;
  bool check_aliasing = true;
  // Of the inputs that require them, so pass a model's weights as inputs.
  bool check_gradients = true;
  // By default it follows the dtype.
  std::optional<Tolerance> tolerance;
  // Also compares with floating-point inputs cast to this, such as bfloat16.
  std::optional<c10::ScalarType> low_precision;
};

// Each runs on its own copies of `inputs`, with the same strides, aliasing and
// random state. It compares values, metadata, the inputs afterwards, and
// gradients. An error of `reference` passes through.
Report CheckModel(const Model& reference, const Model& candidate,
                  const std::vector<at::Tensor>& inputs,
                  const ModelOptions& options = {});

}  // namespace faux

#endif  // FAUX_CROSSREF_CHECK_MODEL_H_
