// What CheckModel does, for models that may return more than tensors.

#ifndef FAUX_CROSSREF_REWRITES_MODELS_H_
#define FAUX_CROSSREF_REWRITES_MODELS_H_

#include <string>
#include <vector>

#include "crossref/check_model.h"
#include "crossref/values/run.h"

namespace faux::internal {

// Findings call the inputs by their `names`, or else by their positions.
Report CompareModels(Callable reference, Callable candidate,
                     const std::vector<at::Tensor>& inputs,
                     const std::vector<std::string>& names,
                     const ModelOptions& options);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_REWRITES_MODELS_H_
