// What a call costs: its arithmetic, and the memory that a CUDA kernel takes
// beside its results. Formulas see calls that a rule has accepted, with plain
// sizes.

#ifndef FAUX_META_KERNELS_COSTS_COSTS_H_
#define FAUX_META_KERNELS_COSTS_COSTS_H_

#include <cstddef>
#include <initializer_list>
#include <map>
#include <optional>
#include <string_view>

#include "meta_kernels/core/call.h"
#include "meta_kernels/core/signature.h"

namespace faux::internal {

struct FinishedCall {
  const TensorMeta& tensor(size_t index) const {
    return Parameter<TensorMeta>(call, index);
  }
  template <typename T>
  decltype(auto) get(size_t index) const {
    return Parameter<T>(call, index);
  }

  Call call;
  // Undefined ones keep their places.
  TensorList results;
};

// Empty if the cost depends on values.
using Formula = std::optional<double> (*)(const FinishedCall&);

class FormulaTable {
 public:
  void Add(Formula formula, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) formulas_[name] = formula;
  }
  Formula Find(std::string_view name) const {
    const auto found = formulas_.find(name);
    return found != formulas_.end() ? found->second : nullptr;
  }

 private:
  std::map<std::string_view, Formula> formulas_;
};

// Each takes a name with no overload, such as "addmm", and may return null.
Formula FlopsFormula(std::string_view name);
Formula TemporaryBytesFormula(std::string_view name);

// What cuBLAS and cuBLASLt keep from a thread's first call until the process
// ends.
struct BlasWorkspaces {
  int64_t blas = 0;
  int64_t blas_lt = 0;
};
bool CallsBlas(std::string_view name);
BlasWorkspaces WorkspacesOf(std::string_view name, const FinishedCall& call);

// Products of sizes may pass the range of an integer.
inline double Count(Sizes sizes) {
  double count = 1;
  for (const Size size : sizes) count *= static_cast<double>(size.value());
  return count;
}

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_COSTS_COSTS_H_
